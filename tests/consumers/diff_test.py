"""Runs pmc-diff as a user does, on reports whose every figure is known."""

import json
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import producer

HERE = Path(__file__).resolve().parent
PMC_DIFF = HERE.parents[1] / "tools" / "pmc-diff"


def scope(path, total, own=None, calls=1, quality="exact", **keys):
    count = {"quality": quality}
    if total is not None:
        count.update(total=total, self=total if own is None else own)
    return {"path": path.split("/") if isinstance(path, str) else path, "calls": calls,
            "recursive_calls": 0, "dropped": 0, "threads": 1, "counts": {"page-faults": count},
            **keys}


def report(*scopes, **keys):
    return {"format": 1, "machine": {"cpu": "A", "arch": "x86_64", "kernel": "6.1"}, "pid": 1,
            "events": [{"name": "page-faults", "type": 1, "config": 2, "source": "ring"}],
            "scopes": scopes, "by_thread": [], "unrecorded": {}, "notes": [], **keys}


def diff(old, new, *options):
    with tempfile.TemporaryDirectory() as directory:
        for name, content in (("old.json", old), ("new.json", new)):
            text = json.dumps(content) if isinstance(content, dict) else content
            Path(directory, name).write_bytes(text.encode() if isinstance(text, str) else text)
        return subprocess.run([sys.executable, PMC_DIFF, "old.json", "new.json", *options],
                              cwd=directory, capture_output=True, encoding="utf-8", check=False)


def rows(result, title):
    """The rows of the table with that title, with single spaces between their cells."""
    for block in result.stdout.split("\n\n"):
        if block.startswith(title):
            return [" ".join(line.split()) for line in block.splitlines()[2:]]
    return []


class Changes(unittest.TestCase):
    OLD = report(scope("main", 1000, 100), scope("main/parse", 400, calls=4, items=100),
                 scope("main/same", 300), scope("main/cache", 200))
    NEW = report(scope("main", 1550, 100), scope("main/parse", 1000, calls=5, items=500),
                 scope("main/same", 300), scope("main/log", 150))

    def test_paths_are_listed_by_their_change_in_total_per_call_and_per_item(self):
        result = diff(self.OLD, self.NEW)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(rows(result, "Paths that changed"),
                         ["400 1000 +600 +150% +600 +100% -50.0% 4 -> 5 total +150% main/parse",
                          "1000 1550 +550 +55.0% 0 +55.0% 1 total +55.0% main"])
        self.assertEqual(rows(result, "Paths that came"), ["150 +150 new +150 1 main/log"])
        self.assertEqual(rows(result, "Paths that went"), ["200 -200 gone -200 1 main/cache"])
        self.assertEqual(rows(result, "All scopes"),
                         ["1000 1550 +550 +55.0% total +55.0% page-faults main/parse"])
        self.assertIn("the same page-faults in both: 1.", result.stdout)

    def test_each_measure_has_its_own_figures(self):
        for measure, first in (("call", "1000 1550 +550 +55.0% "), ("item", "4 2 -2 -50.0% "),
                               ("SELF", "400 1000 +600 +150% ")):
            listed = rows(diff(self.OLD, self.NEW, "--by", measure), "Paths that changed")
            self.assertTrue(listed[0].startswith(first), listed)

    def test_a_limit_says_how_many_rows_it_left_out(self):
        self.assertEqual(rows(diff(self.OLD, self.NEW, "-n", "1"), "Paths that changed")[1:],
                         ["... and 1 more"])

    def test_names_are_added_up_with_nothing_counted_twice(self):
        old = report(scope("a", 100, 40), scope("a/b", 60, 30), scope("a/b/a", 30))
        new = report(scope("main", None, calls=0, quality="not_counted"), scope("main/a", 70, 50),
                     scope("main/a/a", 20), scope("main/b", 90, 10), scope("main/b/a", 80))
        self.assertEqual(rows(diff(old, new), "Names"),
                         ["100 150 +50 +50.0% +80 -25.0% 2 -> 3 total +50.0% a"])

    def test_all_scopes_include_what_ended_inside_a_running_call(self):
        old, new = (report(scope("a", 10, 1, open={"calls": 1}), scope("a/b", n)) for n in (99, 199))
        self.assertTrue(rows(diff(old, new), "All scopes")[0].startswith("100 200 "))

    def test_a_scope_that_moved_is_compared_with_itself(self):
        old = report(scope("a", 500, 0), scope("a/x", 100), scope("a/y", 400, 0), scope("a/y/x", 400))
        new = report(scope("b", 700, 0), scope("b/x", 300), scope("b/y", 400, 0), scope("b/y/x", 400))
        self.assertEqual(rows(diff(old, new), "Paths that moved"), [
            "100 300 +200 +200% +200 1 total +200% a/x -> b/x", "400 400 0 0% 0 1 a/y/x -> b/y/x",
            "400 400 0 0% 0 1 a/y -> b/y"])

    def test_a_report_from_the_first_release_is_read(self):
        old = (HERE / "format_1_report.json").read_text(encoding="utf-8")
        new = json.loads(old)
        new["scopes"][1]["counts"]["page-faults"].update(total=300, self=300)
        self.assertEqual(rows(diff(old, new, "-e", " Page_Faults"), "Paths that changed"),
                         ["200 300 +100 +50.0% +100 2 total +50.0% request/parse"])


class Doubts(unittest.TestCase):
    def test_an_estimate_is_marked_in_every_figure_that_rests_on_it(self):
        result = diff(report(scope("a", 100)), report(scope("a", 200, quality="scaled")), "-t", "500")
        self.assertEqual(rows(result, "Paths that changed"),
                         ["100 ~200 ~+100 ~+100% ~+100 1 mean +100% a"])
        self.assertIn("~ marks an estimate", result.stdout)
        self.assertIn("by estimate", result.stderr)

    def test_an_estimated_number_of_calls_is_marked(self):
        result = diff(report(scope("a", 1, calls=100)),
                      report(scope("a", 2, calls=200, estimated_calls=198)))
        self.assertIn(" 100 -> ~200 ", result.stdout)

    def test_a_missing_count_is_not_zero_and_passes_no_threshold(self):
        result = diff(report(scope("a", 100), scope("b", 5)),
                      report(scope("a", None, quality="not_counted"), scope("b", 5)), "-t", "10")
        self.assertEqual(rows(result, "Paths that cannot"), ["100 - - - - 1 a"])
        self.assertEqual(rows(result, "All scopes"), ["105 - - - page-faults"])
        self.assertEqual(result.returncode, 2)

    def test_an_event_that_one_report_lacks_is_named_with_the_cause(self):
        old, new = producer.report("troubled", "json"), producer.report("no-pmu", "json")
        self.assertRegex(diff(old, new).stdout, r"Warning: cycles, instructions, .* cannot be compared")
        result = diff(old, new, "-e", "cycles", "-t", "5")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn("new.json has no such count (no PMU", result.stderr)

    def test_a_report_that_names_no_machine_is_not_from_another(self):
        for machine in ({}, {"cpu": "", "arch": "x86_64"}):
            self.assertNotIn("Warning", diff(report(scope("a", 1)),
                                             report(scope("a", 1), machine=machine)).stdout)

    def test_whatever_else_makes_the_reports_unlike_is_said(self):
        event = report()["events"][0]
        for keys, warning in (({"machine": {"cpu": "B"}}, "different machines: cpu A against B"),
                              ({"events": [dict(event, config=5)]}, "a different event"),
                              ({"events": [dict(event, source="rusage")]}, "ring against rusage"),
                              ({"events": [dict(event, distorted=True)]}, "not the program's own"),
                              ({"unrecorded": {"over_path_limit": 7}}, "were not recorded"),
                              ({"notes": ["Memory ran out."]}, "new.json says: Memory ran out."),
                              ({"scopes": [scope("a", 1, dropped=3)]}, "dropped calls"),
                              ({"scopes": []}, "new.json has no scopes")):
            for kind in ("table", "markdown"):
                with self.subTest(warning, format=kind):
                    text = diff(report(scope("a", 1)), report(scope("a", 1), **keys), "-f", kind)
                    self.assertIn(warning, " ".join(text.stdout.split()))


class Threshold(unittest.TestCase):
    def test_dropped_calls_do_not_pass(self):
        result = diff(report(scope("a", 1000)), report(scope("a", 10, dropped=99)), "-t", "2%")
        self.assertEqual(result.returncode, 2)
        self.assertIn("a has dropped calls", result.stderr)

    def test_a_new_name_lets_nothing_through(self):
        old = report(scope("a", 9000, 8900), scope("a/x", 100), scope("other", 50))
        for scopes, status in (([scope("b", 9200, 8900), scope("b/x", 300)], 1),
                               ([scope("b", 9000, 8900), scope("b/x", 100)], 0),
                               ([scope("a", 9200, 8900), scope("a/y", 300)], 2),
                               ([scope("b", 27000, 26900), scope("b/x", 100)], 2),
                               ([*old["scopes"][:2], scope("new_root", 500)], 2)):
            with self.subTest(scopes=scopes):
                result = diff(old, report(*scopes, scope("other", 50)), "-t", "10", "--by", "call")
                self.assertEqual(result.returncode, status, result.stderr)

    def test_other_paths_that_came_or_went_hide_nothing(self):
        def ten(path, each, own=None):
            return scope(path, 10 * each, None if own is None else 10 * own, calls=10)

        for old, new, measure, status in (
                ([ten("a", 100)], [ten("b", 300), scope("log", 100, calls=100)], "call", 2),
                ([ten("a", 100), ten("init", 5000)], [ten("b", 300)], "call", 2),
                ([ten("a", 900, 800), ten("a/x", 100)], [ten("b", 900, 600), ten("b/y", 300)], "call", 2),
                ([ten("a", 9, 0), ten("a/x", 9)], [ten("a", 9, 0), ten("a/y", 9)], "call", 0),
                ([ten("a", 9, 0), ten("a/x", 9)], [ten("a", 9, 0), ten("a/y", 9), ten("c", 9)], "call", 2),
                ([ten("a", 9)], [ten("b", 9), scope("c", 9000, calls=1000)], "call", 2),
                ([ten("a", 10)], [ten("a", 300, 0), ten("a/x", 300)], "self", 1),
                ([ten("a", 10)], [ten("b", 300, 0), ten("b/x", 300)], "self", 2),
                ([ten("a", 10)], [ten("a", 10, 2), ten("a/x", 8)], "self", 0)):
            with self.subTest(measure, new=new):
                result = diff(report(*old, ten("big", 50000)), report(*new, ten("big", 50000)),
                              "-t", "10", "--by", measure)
                self.assertEqual(result.returncode, status, result.stderr)

    def test_more_calls_that_never_end_do_not_pass(self):
        def stuck(calls, ended=10):
            return report(scope("big", 10**6), scope("a", ended or None, calls=ended,
                                                     quality="exact" if ended else "not_counted",
                                                     open={"calls": calls, "longest": 9}))

        for old, new, status in ((report(scope("big", 10**6)), stuck(1, 0), 2),
                                 (stuck(1, 0), stuck(2, 0), 2), (stuck(1), stuck(3), 2),
                                 (stuck(1, 0), stuck(1, 0), 0), (stuck(3), stuck(1), 0)):
            result = diff(old, new, "-t", "10", "--min-share", "5")
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertEqual("never ended" in result.stdout, status == 2)
        self.assertIn("10+1 open -> 10+3 open", diff(stuck(1), stuck(3)).stdout)

    def test_what_a_report_left_out_cannot_be_judged(self):
        whole = report(scope("a", 1000))
        distorted = [dict(whole["events"][0], distorted=True)]
        for old, new in ((report(scope("a", 10, dropped=99)), whole),
                         (whole, report(scope("a", 10), unrecorded={"over_path_limit": 5})),
                         (whole, report(scope("a", 10, open={"calls": 1, "longest": 9}))),
                         (whole, report(scope("a", 10), events=distorted))):
            self.assertEqual(diff(old, new, "-t", "10").returncode, 2)

    def test_only_growth_past_it_fails(self):
        old = report(scope("a", 1000, calls=10, items=100), scope("tiny", 0))
        for scopes, options, status in (
                ([scope("a", 1050)], "-t 5%", 0), ([scope("a", 1051)], "-t 5%", 1),
                ([scope("a", 10)], "-t 0", 0),
                ([scope("a", 2000, calls=20)], "-t 0 --by call", 0),
                ([scope("a", 2000, items=200)], "-t 0 --by item", 0),
                ([scope("a", 1000, items=50)], "-t 99 --by item", 1),
                ([scope("a", 1000)], "-t 5 --by item", 2),
                ([scope("a", 1000), scope("new_root", 100)], "-t 5", 1),
                ([scope("a", 1000), scope("tiny", 1)], "-t 5", 1),
                ([scope("a", 1000), scope("tiny", 1)], "-t 5 --min-share 1", 0),
                ([scope("a", 900), scope("tiny", 100)], "-t 5 --min-share 1", 1),
                ([], "-t 5", 2)):
            with self.subTest(options, scopes=scopes):
                result = diff(old, report(*scopes), *options.split())
                self.assertEqual(result.returncode, status, result.stderr)
                self.assertEqual(len(result.stderr.splitlines()), 1)


class Input(unittest.TestCase):
    GOOD = json.dumps(Changes.OLD, indent=1)

    def test_what_is_not_a_report_gets_one_line(self):
        for content, cause in (("", "is empty"), (self.GOOD[:300], "cut short"),
                               (self.GOOD + "\npmc: a message", "other text after the report"),
                               (report(format=2), "newer pmc"), (b"\xff\x00\x01", "not a JSON report"),
                               ("[" * 100000, "not a JSON report"),
                               (producer.report("troubled", "trace"), "not a JSON report"),
                               (producer.report("troubled", "table"), "not a JSON report"),
                               (report(scope("a", -1, 0)), "cannot read a total")):
            with self.subTest(cause):
                result = diff(self.GOOD, content)
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertRegex(result.stderr, rf"\Apmc-diff: new\.json .*{cause}.*\n\Z")

    def test_no_wrong_value_gives_a_traceback(self):
        chance = random.Random(1)
        values = list(re.finditer(r'(?<=: )("[^"]*"|\d+|\[\]|\{\})', self.GOOD))
        for found in chance.sample(values, 12):
            wrong = chance.choice(["null", "[[]]", '{"a": []}', "1e999", '"x"', "0"])
            result = diff(self.GOOD, self.GOOD[:found.start()] + wrong + self.GOOD[found.end():])
            self.assertNotIn("Traceback", result.stderr)

    def test_a_report_that_an_editor_saved_reads_the_same(self):
        expected = diff(self.GOOD, Changes.NEW).stdout
        for encoding in ("utf-8-sig", "utf-16"):
            saved = self.GOOD.replace("\n", "\r\n").encode(encoding)
            self.assertEqual(diff(saved, Changes.NEW).stdout, expected)

    def test_the_order_of_keys_does_not_matter(self):
        self.assertEqual(diff(json.dumps(Changes.OLD, indent=1, sort_keys=True), Changes.NEW).stdout,
                         diff(self.GOOD, Changes.NEW).stdout)

    def test_names_stay_text(self):
        awkward = producer.report("awkward", "json")
        table = diff(report(), awkward, "-n", "0")
        self.assertEqual(len(rows(table, "Paths that came")), len(json.loads(awkward)["scopes"]))
        self.assertNotRegex(table.stdout, r"[\0-\t\v-\x1f]")
        markdown = diff(report(), report(scope(["a|b"], 2), scope(["`<b>` @all"], 1),
                                         notes=["<b>*"]), "-f", "markdown").stdout
        for text in ("| `a\\|b` |", "| `` `<b>` @all `` |", "says: \\<b>\\*"):
            self.assertIn(text, markdown)

    def test_a_report_is_not_overwritten(self):
        self.assertEqual(diff(self.GOOD, self.GOOD, "-o", "./new.json").returncode, 2)
