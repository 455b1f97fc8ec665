"""What pmc-diff takes for real and what for noise, on reports made from lists of calls."""

import json
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from diff_test import PMC_DIFF, diff, rows

EVENTS = [{"name": name, "unit": "ns", "source": "ring"}
          for name in ("task-clock", "blocked-time", "preempted-time", "wall-time")]


def count(values):
    ordered = sorted(map(round, values))
    return {"quality": "exact", "total": sum(ordered), "self": sum(ordered), "min": ordered[0],
            "p50": ordered[len(ordered) // 2], "p99": ordered[len(ordered) * 99 // 100],
            "max": ordered[-1]}


def timed(path, each=100_000, calls=1000, blocked=(), preempted=(), **keys):
    """Calls of `each` to 5% more on the CPU. The first few also wait for the times given."""
    busy = [each * (1 + 0.05 * call / calls) for call in range(calls)]
    waits = [[*times, *[0] * (calls - len(times))] for times in (blocked, preempted)]
    wall = list(map(sum, zip(busy, *waits)))
    return {"path": path.split("/"), "calls": calls, **keys, "counts": {
        event["name"]: count(values) for event, values in zip(EVENTS, [busy, *waits, wall])}}


def run_of(*scopes, **keys):
    return {"format": 1, "events": EVENTS, "scopes": scopes, **keys}


def evidence(result, title="Paths that changed"):
    """For each row in order, its name or names, and its evidence."""
    found = {}
    for block in result.stdout.split("\n\n"):
        if block.startswith(title):
            heading, *lines = block.splitlines()[1:]
            end = heading.index("evidence") + len("evidence")
            found = {" ".join(line[end:].split()): line[:end].rpartition("  ")[2] for line in lines}
    return found


class Noise(unittest.TestCase):
    OLD = run_of(timed("a"), timed("b"), timed("c"))

    def test_one_slow_call_is_noise_and_ranks_below_a_tenth_more_in_each(self):
        for wait in ("blocked", "preempted"):
            new = run_of(timed("a", **{wait: [20e9]}), timed("b", 110_000), timed("c"))
            for kind in ("table", "markdown"):
                self.assertRegex(diff(self.OLD, new, "-f", kind).stdout,
                                 r"(?s)min \+10\.0%.*\+19\d\d\d%[^\n]* noise")

    def test_a_slower_machine_is_noise_but_not_twice_the_cost(self):
        for each, expected in ((110_000, "noise"), (200_000, "+100%")):
            found = evidence(diff(self.OLD, run_of(*(timed(name, each) for name in "abc"))))
            self.assertEqual([text.split()[-1] for text in found.values()], [expected] * 3)

    def test_a_faster_machine_hides_no_change_and_makes_none(self):
        found = evidence(diff(self.OLD, run_of(timed("a", 103_000), timed("b", 93_000),
                                               timed("c", 93_000))))
        self.assertEqual(found["a"], "min +3.0%")
        found = evidence(diff(self.OLD, run_of(timed("a", 100_500), timed("b", 120_000),
                                               timed("c", 120_000))))
        self.assertEqual([found[name] for name in "abc"], ["noise", "min +20.0%", "min +20.0%"])

    def test_each_kind_of_real_change_has_its_evidence(self):
        for scope, expected in ((timed("a", calls=2000), "calls +100%"),
                                (timed("a", blocked=[3e6] * 700), "p50 +2"),
                                (timed("a", blocked=[50e6] * 30), "mean +14"),
                                (timed("a", 120_000, preempted=[9e6] * 1000), "CPU min +20.0%")):
            with self.subTest(expected):
                found = evidence(diff(self.OLD, run_of(scope, timed("b"), timed("c"))))
                self.assertTrue(found["a"].startswith(expected), found)

    def test_a_single_call_needs_a_large_change(self):
        for old, new, is_real in ((200e3, 900e3, False), (3e6, 7e6, False), (3e6, 12e6, True),
                                  (1e9, 1.2e9, False), (1e9, 1.6e9, True)):
            found = evidence(diff(run_of(timed("a", old, 1)), run_of(timed("a", new, 1))))
            self.assertEqual(found["a"] != "noise", is_real, (old, new))

    def test_one_cheap_call_is_noise(self):
        lucky = timed("a")
        for event in ("task-clock", "wall-time"):
            lucky["counts"][event].update(min=80_000, total=lucky["counts"][event]["total"] - 20_000)
        self.assertEqual(evidence(diff(self.OLD, run_of(lucky, timed("b"), timed("c")))),
                         {"a": "noise"})

    def test_scopes_that_disagree_do_not_stand_for_the_machine(self):
        new = run_of(timed("a", 110_000), timed("b", 109_000), timed("c", 185_000))
        self.assertEqual(evidence(diff(self.OLD, new))["a"], "min +10.0%")

    def test_a_short_wait_of_one_call_is_noise_even_without_percentiles(self):
        for wait, is_real in ((130e3, False), (5e6, False), (200e6, True)):
            estimated = timed("a", 2e6, 1)
            estimated["counts"]["blocked-time"] = {"quality": "scaled", "total": 0, "self": 0}
            for old in (estimated, timed("a", 2e6, 1)):
                found = evidence(diff(run_of(old), run_of(timed("a", 2e6, 1, blocked=[wait]))), "Latency")
                self.assertEqual(found["blocked-time a"] != "noise", is_real, wait)

    def test_page_faults_vary_more_among_threads(self):
        for threads, faults, is_real in ((1, 750, True), (3, 750, False), (3, 900, True)):
            old, new = (run_of({"path": ["a"], "calls": 1, "threads": threads,
                                "counts": {"page-faults": count([value])}},
                               events=[{"name": "page-faults"}]) for value in (640, faults))
            self.assertEqual(evidence(diff(old, new, "-e", "page-faults"))["a"] != "noise", is_real)

    def test_growth_can_come_first(self):
        new = run_of(timed("a", 10_000), timed("b", 150_000), timed("c"))
        self.assertEqual(list(evidence(diff(self.OLD, new))), ["a", "b"])
        self.assertEqual(list(evidence(diff(self.OLD, new, "--order", "growth"))), ["b", "a"])

    def test_a_threshold_neither_fails_nor_passes_on_noise(self):
        for scope, status in ((timed("a", 150_000), 1), (timed("a", blocked=[1e9]), 2),
                              (timed("a", preempted=[1e9]), 2), (timed("a", 101_000), 0)):
            result = diff(self.OLD, run_of(scope, timed("b"), timed("c")), "-t", "5")
            self.assertEqual(result.returncode, status, result.stderr)

    def test_growth_from_waiting_for_a_cpu_names_the_event_that_can_be_judged(self):
        old, new = run_of(timed("a")), run_of(timed("a", preempted=[2e5] * 1000))
        self.assertIn("-e task-clock", diff(old, new, "-t", "25").stderr)
        self.assertEqual(diff(old, new, "-t", "25", "-e", "task-clock").returncode, 0)

    def test_a_change_inside_a_running_call_is_one_of_all_scopes(self):
        old, new = (run_of(timed("serve", 1e6, 1, open={"calls": 1, "longest": 9}),
                           timed("serve/step", 0, 20, blocked=[wait] * 20)) for wait in (3e6, 30e6))
        self.assertRegex(rows(diff(old, new), "All scopes")[-1], "its paths wall-time serve/step$")

    def test_noise_in_the_old_run_does_not_hide_growth(self):
        result = diff(run_of(timed("a", preempted=[1e9])), run_of(timed("a", 200_000)), "-t", "5")
        self.assertEqual(result.returncode, 2)
        self.assertIn("may hide growth in a", result.stderr)


class SeveralReports(unittest.TestCase):
    def compare(self, old, new, *arguments):
        with tempfile.TemporaryDirectory() as directory:
            for side, runs in (("old", old), ("new", new)):
                Path(directory, side).mkdir()
                for at, run in enumerate(runs):
                    Path(directory, side, f"{at}.json").write_text(json.dumps(run))
            return subprocess.run([sys.executable, PMC_DIFF, *(arguments or ("old", "new"))],
                                  cwd=directory, capture_output=True, text=True, check=False)

    def runs(self, each, spread):
        chance = random.Random(each)
        return [run_of(timed("a", each * chance.uniform(1 - spread, 1 + spread), 100))
                for _ in range(8)]

    def test_their_spread_decides(self):
        self.assertEqual(evidence(self.compare(self.runs(1e5, 0)[:1], self.runs(1.1e5, 0)[:1])),
                         {"a": "noise"})
        self.assertRegex(evidence(self.compare(self.runs(1e5, 0.01), self.runs(1.1e5, 0.01)))["a"],
                         r"\+(9|10)\.\d%")
        self.assertEqual(evidence(self.compare(self.runs(1e5, 0.5), self.runs(1.3e5, 0.5))),
                         {"a": "noise"})

    def test_figures_are_medians(self):
        old = [run_of(timed("a", each, 1)) for each in (1e6, 2e6, 900e6)]
        result = self.compare(old, old[:1], "old/0.json", "old/1.json", "old/2.json", "--vs",
                              "new/0.json")
        self.assertIn("old/0.json and 2 more -> new/0.json", result.stdout)
        self.assertTrue(rows(result, "Paths that changed")[0].startswith("2.00ms 1.00ms"))

    def test_a_path_costs_nothing_in_the_runs_that_lack_it(self):
        def side(having):
            return [run_of(timed("a", 1e6, 1), *[timed("rebuild", 1e9, 1)] * (at < having))
                    for at in range(5)]

        self.assertTrue(rows(self.compare(side(1), side(5)), "All scopes")[-1]
                        .startswith("1.00ms 1.00s"))
        for old, new, status in ((1, 5, 1), (3, 5, 2), (0, 2, 2), (2, 0, 0), (5, 5, 0)):
            result = self.compare(side(old), side(new), "old", "new", "-t", "10")
            self.assertEqual(result.returncode, status, (old, new, result.stderr))

    def test_runs_that_agree_prove_a_tail_of_few_calls(self):
        old, new = ([run_of(timed("a", calls=50, latency={"p50": 1e6, "p99": p99}))] * 5
                    for p99 in (1.2e6, 50e6))
        for runs, status in ((5, 1), (1, 2)):
            result = self.compare(old[:runs], new[:runs], "old", "new", "-t", "50")
            self.assertEqual(result.returncode, status, result.stderr)

    def test_a_side_of_unlike_reports_or_of_none_is_refused(self):
        run = run_of(timed("a"))
        for old, cause in (([run, dict(run, events=EVENTS[:1])], "other events"), ([], "no .json")):
            result = self.compare(old, [run])
            self.assertEqual(result.returncode, 2)
            self.assertIn(cause, result.stderr)


class Waiting(unittest.TestCase):
    def test_latency_is_compared_and_judged(self):
        old, new = (run_of(timed("request", latency={"p50": p50, "p99": 30e6, "max": 40e6}))
                    for p50 in (1.8e6, 24e6))
        result = diff(old, new, "-t", "20")
        self.assertEqual(rows(result, "Latency"),
                         ["1.80ms 24.0ms +22.2ms +1233% p50 +1233% latency p50 request"])
        self.assertEqual(result.returncode, 1)
        self.assertIn("latency p50 grew", result.stderr)

    def test_no_growth_of_latency_passes(self):
        def run(name, p50):
            return run_of(timed(name, 20e3, 100, latency={"p50": p50, "p99": p50}), timed("w", 1e6))

        for new, options, status in ((run("a", 15e6), "", 2), (run("a", 10.5e6), "", 0),
                                     (run("b", 200e6), "", 2), (run("b", 10e6), "", 0),
                                     (run("a", 200e6), "--min-share 5", 1),
                                     (run_of(timed("a", 20e3, 100), timed("w", 1e6)), "", 2)):
            result = diff(run("a", 10e6), new, "-t", "10", *options.split())
            self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn("200ms new latency p50 b", rows(diff(run("a", 10e6), run("b", 200e6)), "Latency"))

    def test_the_kind_of_waiting_is_named(self):
        new = run_of(timed("lock", blocked=[8e6] * 1000), timed("spin", preempted=[1e6] * 100))
        result = diff(run_of(timed("lock"), timed("spin")), new)
        self.assertEqual(evidence(result, "Latency"),
                         {"blocked-time lock": "min from 0", "preempted-time spin": "noise"})


class Functions(unittest.TestCase):
    def sampled(self, period=1_000_000, event="cpu-clock", **samples):
        functions = [{"name": name, "samples": number} for name, number in samples.items()]
        return run_of(timed("a", functions=functions), sampling={"event": event, "period": period})

    def test_they_are_compared_by_cost_unless_samples_are_too_few(self):
        result = diff(self.sampled(grew=39, rare=2, same=1000),
                      self.sampled(grew=233, rare=9, same=1050))
        self.assertEqual(rows(result, "Functions"), [
            "~39.0ms ~233ms ~+194ms ~+497% 39 -> 233 samples a grew",
            "~1.00s ~1.05s ~+50.0ms ~+5.0% 1000 -> 1050 noise a same",
            "~2.00ms ~9.00ms ~+7.00ms ~+350% 2 -> 9 too few a rare"])

    def test_what_has_changed_its_meaning_is_not_judged(self):
        old, new = self.sampled(work=100), self.sampled(work=900)
        new["sampling"]["revision"] = 2
        self.assertEqual(rows(diff(old, new), "Functions"), [])
        self.assertIn("sampling has changed its meaning", diff(old, new).stdout)
        new["events"] = [dict(event, revision=2) for event in EVENTS]
        self.assertEqual(diff(new, new, "-t", "5").returncode, 0)
        self.assertEqual(diff(old, new, "-t", "5").returncode, 2)
        self.assertIn("record the older again", diff(old, new, "-t", "5").stderr)

    def test_another_period_is_no_change_and_another_event_no_comparison(self):
        old = self.sampled(work=100)
        self.assertEqual(rows(diff(old, self.sampled(100_000, work=1000)), "Functions"), [])
        self.assertIn("cpu-clock against cycles", diff(old, self.sampled(event="cycles")).stdout)
