"""The page that pmc-diff writes, in headless Chromium."""

import json
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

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


OLD = run_of(scope("main", 1000, 100), scope("main/parse", 400, items=100),
             scope("main/sort", 300), scope("main/log", 100), scope("main/legacy", 100))
NEW = run_of(scope("main", 1250, 100), scope("main/parse", 800, calls=40, items=100),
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
        self.compare(OLD, NEW)
        self.assertEqual(self.page.texts("#summary span"),
                         ["old.json → new.json", "6 paths", "1 new", "1 gone"])
        self.assertEqual(self.page.evaluate(
            "all('.frame').map(frame => [frame.ariaLabel, frame.classList[1]])"), [
                ["all  +250 ns (+25.0%)", "rose"], ["main  +250 ns (+25.0%)", "rose"],
                ["parse  +400 ns (+100.0%)", "rose"], ["sort  −100 ns (−33.3%)", "fell"],
                ["log  0 ns (0.0%)", "plain"], ["legacy  −100 ns (gone)", "fell"],
                ["cache  +50 ns (new)", "rose"]])
        self.assertEqual(self.text("#warnings"), "")

    def test_the_table_leads_with_the_largest_change(self) -> None:
        self.compare(OLD, NEW)
        self.assertEqual(self.names(), ["main", "parse", "sort", "legacy", "cache", "log"])
        self.assertEqual(self.selected(), "parse")
        self.assertIn("largest change in self wall-time", self.text("#status"))
        self.assertEqual(self.line("parse"), {
            "old": "400 ns", "new": "800 ns", "change": "+400 ns", "relative": "+100.0%",
            "in self": "+400 ns", "per call": "−50.0%", "per item": "+100.0%"})
        self.assertIn(["wall-time", "40 ns", "20 ns", "−50.0%"], self.detail_rows())
        self.page.click("#layouts button", "By name")
        self.assertEqual(self.line("legacy")["change"], "−100 ns")

    def test_the_page_is_sorted_as_asked(self) -> None:
        self.compare(OLD, NEW, "--by", "call")
        self.assertEqual(self.text("[aria-sort]"), "per call")

    def test_an_open_scope_is_compared_only_with_an_open_one(self) -> None:
        still_open = {"path": ["main"], "calls": 0, "counts": {}}
        old = run_of(still_open, scope("main/parse", 400))
        self.compare(old, run_of(still_open, scope("main/parse", 500)))
        self.assertEqual(self.frames()[1], "main  +100 ns inside (+25.0%)")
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
