"""The page that pmc-diff writes, in a browser."""

import json
import re
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

from diff_noise_test import run_of as timed_run, timed
from html_page import PAGES, PageTest
from producer import report

PMC_DIFF = Path(__file__).resolve().parents[2] / "tools/pmc-diff"


def scope(path: str, total: int, own: int | None = None, *, calls: int = 10, items: int = 0,
          cycles: str = "exact") -> dict[str, Any]:
    """A row in which wall-time, and cycles if they were counted, are both `total`."""
    figures = {"total": total, "self": total if own is None else own}
    return {"path": path.split("/"), "calls": calls, "items": items, "counts": {
        "wall-time": {"quality": "exact", **figures},
        "cycles": {"quality": cycles, **(figures if cycles != "not_counted" else {})}}}


def run_of(*scopes: dict[str, Any], cpu: str = "One") -> str:
    return json.dumps({"format": 1, "machine": {"cpu": cpu}, "scopes": scopes, "events": [
        {"name": "cycles", "source": "read"}, {"name": "wall-time", "unit": "ns"}]})


def in_ms(run: str) -> str:
    """A change of some nanoseconds is always noise."""
    return re.sub(r'("total"|"self"): (\d+)', r"\1: \2e6", run)


OLD = run_of(scope("main", 1000, 100), scope("main/parse", 400, items=100),
             scope("main/sort", 300), scope("main/log", 100), scope("main/legacy", 100))
NEW = run_of(scope("main", 1300, 150), scope("main/parse", 800, calls=40, items=100),
             scope("main/sort", 200, cycles="scaled"), scope("main/log", 100, cycles="not_counted"),
             scope("main/cache", 50))


class Comparison(PageTest):
    def compare(self, old: str, new: str, *options: str) -> None:
        Path(PAGES.name, "old.json").write_text(old, encoding="utf-8")
        Path(PAGES.name, "new.json").write_text(new, encoding="utf-8")
        page = Path(PAGES.name, f"{self.id()}.html")
        subprocess.run([sys.executable, "-B", PMC_DIFF, "old.json", "new.json", "-o", page,
                        *options], cwd=PAGES.name, check=True)
        self.leave()
        self.page.open(page.as_uri())

    def test_the_graph_shows_what_rose_fell_came_and_went(self) -> None:
        self.compare(in_ms(OLD), in_ms(NEW))
        self.assertEqual(self.page.texts("#summary > span"),
                         ["old.json → new.json", "6 paths", "1 new", "1 gone"])
        self.assertEqual(self.page.evaluate(
            "all('.frame').map(frame => [frame.ariaLabel, frame.classList[1]])"), [
                ["all  +300 ms (+30.0%)", "rose"], ["main  +300 ms (+30.0%)", "rose"],
                ["parse  +400 ms (+100.0%)", "rose"], ["sort  −100 ms (−33.3%)", "fell"],
                ["log  0 ns (0.0%)", "plain"], ["legacy  −100 ms (gone)", "one-sided"],
                ["cache  +50.0 ms (new)", "one-sided"]])
        self.assertEqual(self.text("#warnings"), "")

    def test_the_table_leads_with_the_largest_change(self) -> None:
        self.page.set_screen(1700, 800)
        self.compare(in_ms(OLD), in_ms(NEW))
        self.assertEqual(self.names(), ["main", "parse", "sort", "legacy", "cache", "log"])
        self.assertEqual(self.selected(), "parse")
        self.assertIn("where wall-time grew most", self.text("#status"))
        self.assertEqual(self.line("parse"), {
            "calls": "10 → 40", "old": "400 ms", "new": "800 ms", "change": "+400 ms",
            "relative": "+100.0%", "growth": "total +100%",
            "in self": "+400 ms", "per call": "−50.0%", "per item": "+100.0%"})
        self.assertIn(["wall-time", "40.0 ms", "20.0 ms", "−50.0%"], self.detail_rows())
        self.page.click("#layouts button", "By name")
        self.assertEqual(self.line("legacy")["change"], "−100 ms")

    def test_noise_is_grey_and_last_and_the_page_opens_on_what_grew(self) -> None:
        self.compare(json.dumps(timed_run(timed("a"), timed("b"), timed("c"))),
                     json.dumps(timed_run(timed("a", preempted=[20e9]), timed("b", 110_000),
                                          timed("c", 10_000))))
        self.assertEqual((self.names(), self.selected()), (["c", "b", "a"], "b"))
        self.assertEqual([self.line(name)["growth"] for name in "ab"], ["noise", "min +10.0%"])
        self.assertRegex(self.text(".frame.noise"), r"^a  \+20.0 s \(×196, noise\)$")
        self.assertEqual(self.text("#line-2 .rose"), "")
        self.page.click("#headings button", "growth")
        self.assertEqual(self.names(), ["b", "a", "c"])

    def test_what_came_went_or_moved_is_marked_and_can_be_found(self) -> None:
        dropping = dict(scope("b/x", 900), dropped=3)
        self.compare(run_of(scope("a", 300, 0), scope("a/x", 300)),
                     run_of(scope("b", 900, 0), dropping))
        self.assertEqual([self.line("b")[key] for key in ("old", "new", "relative")],
                         ["", "900 ns", "new"])
        self.page.click("#summary button", "1 moved")
        self.assertEqual((self.names(), self.text("#lines .badge")), (["x"], "moved\n!"))
        self.assertEqual([self.line("x")[key] for key in ("old", "new", "change")],
                         ["300 ns", "900 ns!", "+600 ns"])
        self.assertEqual(self.text("#detail .link"), "a / x")
        self.page.click("#summary button", "1 gone")
        self.assertEqual(self.names(), ["a"])

    def test_latency_and_functions_are_compared(self) -> None:
        def run(p50: float, samples: int) -> str:
            functions = [{"name": "scan()", "samples": samples},
                         {"name": "rare()", "samples": samples // 39}]
            return json.dumps(timed_run(
                timed("request", latency={"p50": p50, "p99": 30e6}, functions=functions),
                sampling={"event": "cpu-clock", "period": 1e6}))

        self.compare(run(1.8e6, 39), run(24e6, 233))
        self.assertEqual(self.line("request")["latency"], "p50 ×13.3")
        for row in (["latency p50", "1.80 ms", "24.0 ms", "×13.3"],
                    ["scan()", "~39.0 ms", "~233 ms", "~+497.4%"],
                    ["rare()", "~1.00 ms", "~5.00 ms", "~+400.0%, too few"]):
            self.assertIn(row, self.detail_rows())

    def test_the_page_opens_on_a_tail_of_latency_and_keeps_its_main_columns(self) -> None:
        self.compare(*(json.dumps(timed_run(timed("w"), timed("req", latency={"p50": 1e6, "p99": p99})))
                       for p99 in (3e6, 60e6)))
        self.assertEqual(self.selected(), "req")
        self.assertIn("where latency grew most", self.text("#status"))
        self.assertEqual(self.line("req")["latency"], "p99 ×20")
        self.assertLessEqual({"calls", "old", "new", "change"}, set(self.line("req")))

    def test_a_renamed_task_shows_its_latency(self) -> None:
        self.compare(*(json.dumps(timed_run(timed(name, latency={"p50": 1e6}))) for name in "ab"))
        self.page.click("#lines .name", "b")
        self.assertIn(["latency p50", "", "1.00 ms", "new"], self.detail_rows())

    def test_the_page_does_not_open_on_what_was_only_renamed(self) -> None:
        self.compare(*(in_ms(run_of(scope(name, 900, 0), scope(f"{name}/in_{name}", 900),
                                    scope("calc", 100 * calls, calls=calls)))
                       for name, calls in (("index", 1), ("index2", 3))))
        self.assertEqual(self.selected(), "calc")

    def test_the_page_opens_on_the_measure_that_was_asked_for(self) -> None:
        self.compare(json.dumps(timed_run(timed("a"), timed("b", calls=100))),
                     json.dumps(timed_run(timed("a", calls=3000), timed("b", 200_000, 100))),
                     "--by", "call", "--order", "growth")
        self.assertEqual((self.names(), self.selected()), (["b", "a"], "b"))
        self.assertEqual(self.line("b")["per call"], "+100.0%")

    def test_a_scope_with_a_running_call_is_marked(self) -> None:
        self.compare(*(json.dumps(timed_run(
            timed("serve", 1e6, 1, open={"calls": running, "longest": 9}), timed("serve/step", each)))
            for running, each in ((1, 1e5), (3, 1e6))))
        self.assertEqual(self.text("#lines .badge"), "1 → 3 open")
        self.assertEqual([self.line("serve")[key] for key in ("old", "new", "growth")],
                         ["≥102 ms", "≥1.02 s", "its paths"])
        self.assertNotIn("noise", self.text("#events [aria-pressed=true]"))

    def test_a_phone_shows_dropped_calls_and_does_not_scroll_sideways(self) -> None:
        self.page.set_screen(390, 800)
        self.compare(run_of(scope("a", 100)), run_of(dict(scope("a", 10), dropped=3)))
        self.assertEqual(self.text("#lines .badge"), "!")
        self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), 390)

    def test_an_estimated_number_of_calls_is_marked(self) -> None:
        self.compare(run_of(scope("a", 100)), run_of(dict(scope("a", 100), estimated_calls=9)))
        self.assertEqual(self.line("a")["calls"], "10 → ~10")
        self.assertIn("~10 calls", self.text("#detail"))

    def test_the_page_is_sorted_as_asked(self) -> None:
        self.compare(OLD, NEW, "--by", "call")
        self.assertEqual(self.text("[aria-sort]"), "per call")

    def test_an_open_scope_is_compared_only_with_an_open_one(self) -> None:
        still_open = {"path": ["main"], "calls": 0, "counts": {}}
        old = run_of(still_open, scope("main/parse", 400))
        self.compare(in_ms(old), in_ms(run_of(still_open, scope("main/parse", 600))))
        self.assertEqual(self.frames()[1], "main  +200 ms inside (+50.0%)")
        self.compare(old, NEW)
        self.assertEqual(self.frames()[1], "main  not comparable")

    def test_estimates_and_missing_counts_are_marked(self) -> None:
        self.compare(OLD, NEW, "--event", "cycles")
        self.assertEqual([self.line("sort")[key] for key in ("old", "new", "change", "relative")],
                         ["300", "~200", "~−100", "~−33.3%"])
        self.assertEqual([self.line("log")[key] for key in ("old", "new", "change", "relative")],
                         ["100", "–", "–", "–"])
        self.assertIn("log  not comparable", self.frames())
        self.assertIn("~ marks an estimate", self.text("#legend"))

    def test_a_partial_total_and_another_machine_are_not_compared_in_silence(self) -> None:
        self.compare(run_of(scope("a", 100), scope("b", 100)),
                     run_of(scope("a", 100), scope("b", 100, cycles="not_counted"), cpu="Two"),
                     "--event", "cycles")
        self.assertEqual(self.frames()[0], "all  not comparable")
        self.assertEqual(self.text("#events [aria-pressed=true]"), "cycles–partial")
        self.assertIn("different machines", self.text("#warnings"))
        self.assertTrue(self.is_in_sight("#warnings"))

    def test_an_event_of_one_run_has_no_change(self) -> None:
        self.compare(report("no-pmu", "json"), report("troubled", "json"))
        self.page.click("#events button", "cycles")
        self.assertEqual(self.text("#events [aria-pressed=true]"), "cycles–in one run only")
        self.assertEqual([self.line("parse")[key] for key in ("old", "new", "change")],
                         ["–", "15.2 M", "–"])

    def test_names_stay_text(self) -> None:
        self.compare(report("awkward", "json"), report("awkward", "json"))
        self.filter_by("broken")
        self.assertEqual(len(self.names()), 2)
        self.assertEqual(self.page.evaluate("[all('img, i').length, document.title]"),
                         [0, "pmc comparison"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
