"""Decides whether anything grew past a threshold. What cannot be judged never passes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pmc_diff.cells import amount, evidence, growth, percentage, printable
from pmc_diff.compare import MEASURES, Comparison, Figure, Pair, add_up, figure
from pmc_diff.noise import Noise
from pmc_diff.report import Path

PASSED, FAILED, UNDECIDED = 0, 1, 2  # exit statuses


class Verdict(NamedTuple):
    status: int
    message: str


class Excess(NamedTuple):
    percent: Figure
    label: str
    what: str
    old: str
    new: str


def is_minor(pair: Pair, whole: Pair, event: str, percent: float) -> bool:
    """Whether a path is known to be under that share of all scopes in each report that has it."""
    for scope, run in ((pair.old, whole.old), (pair.new, whole.new)):
        part, total = figure(scope, event, "total"), figure(run, event, "total")
        if scope and (not part or not total or 100 * part.value >= percent * total.value):
            return False
    return True


def replacements(comparison: Comparison, pairs: list[Pair]) -> Iterator[Pair]:
    """Under each scope, those that came against those that went, as they may have been renamed."""
    renamed = {pair.old_path: pair.new_path for pair in comparison.paths if pair.has_moved}
    siblings: dict[Path, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if not pair.new:
            siblings[renamed.get(pair.old_path[:-1], pair.old_path[:-1])].append(pair)
        elif not pair.old:
            siblings[pair.new_path[:-1]].append(pair)
    for group in siblings.values():
        went, came = [pair.old for pair in group if pair.old], [pair.new for pair in group if pair.new]
        if went and came:
            yield Pair(f"{group[0].label}, which came where {group[-1].label} went",
                       add_up(went, went), add_up(came, came))


def flaws(comparison: Comparison, event: str) -> Iterator[str]:
    """What makes every figure unfit to judge."""
    before, after = comparison.old.events[event], comparison.new.events[event]
    if before.distorted or after.distorted:
        yield f"{after.name} is not the program's own with PMC_READ=step"
    if before.encoding != after.encoding:
        yield f"{after.name} stands for a different event in each report"


class Gate:
    """Sorts paths into those that grew past the threshold and those that cannot be judged."""

    def __init__(self, noise: Noise, event: str, measure: str, threshold: float) -> None:
        self.noise, self.event, self.measure, self.threshold = noise, event, measure, threshold
        self.described = noise.comparison.events[event]
        self.what = f"{self.described.name} {MEASURES[measure]}"
        self.excesses: list[Excess] = []
        self.doubts: list[str] = []
        self.changes: list[Figure] = []

    def is_preemption(self, pair: Pair) -> bool:
        """Whether the growth of wall-time is within the threshold once that is taken out."""
        own = [wall.value - preempted.value for scope in (pair.old, pair.new)
               if (wall := figure(scope, self.event, self.measure))
               and (preempted := figure(scope, "preempted-time", self.measure))]
        return self.event == "wall-time" and len(own) == 2 and growth(*own) <= self.threshold

    def check(self, pair: Pair, parts: list[Pair] | None = None) -> None:
        event, measure = self.event, self.measure
        if not pair.old or not pair.new or not pair.has(measure):
            return
        percent, before = pair.percent(event, measure), figure(pair.old, event, measure)
        if not percent or not before:
            self.doubts.append(f"a report lacks {self.what} for {pair.label}")
            return
        self.changes.append(percent)
        if pair.new.is_open and not pair.old.is_open:
            self.doubts.append(f"{pair.label} has calls that never ended, which are in no count")
        is_past = percent.value > self.threshold
        if self.noise.is_steady(event):
            finding, is_borne_out = None, is_past
        else:
            finding = self.noise.finding(pair, event, measure, parts)
            is_borne_out = finding is not None and finding.amount > 0 and (
                growth(finding.old, finding.new) > self.threshold
                or growth(before.value, before.value + finding.amount) > self.threshold)
        if is_past and is_borne_out and not pair.old.dropped:
            old, new = (amount(figure(scope, event, measure), self.described.is_time)
                        for scope in (pair.old, pair.new))
            self.excesses.append(Excess(percent, pair.label, self.what, old, new))
        elif is_borne_out and not is_past:
            self.doubts.append(f"noise may hide growth in {pair.label}: {evidence(finding)}")
        elif is_past and not pair.old.dropped and not self.is_preemption(pair):
            self.doubts.append(f"{self.what} grew in {pair.label} ({percentage(percent)}), but that "
                               "may be noise; give several reports for each side")

    def check_latency(self, pair: Pair) -> None:
        if not pair.old or not pair.new or not pair.old.latency or not pair.new.latency:
            return
        for percentile in ("p50", "p99"):
            found = self.noise.latency_finding(pair, percentile)
            if found and growth(found.old, found.new) > self.threshold:
                old, new = (amount(Figure(value, False), True) for value in (found.old, found.new))
                self.excesses.append(Excess(Figure(growth(found.old, found.new), False), pair.label,
                                            f"latency {percentile}", old, new))

    def check_one_sided(self, pairs: list[Pair]) -> None:
        """A scope that came is judged by its name, by what it replaced, or by the scope around it."""
        comparison = self.noise.comparison
        came = [pair for pair in pairs if not pair.old and pair.has(self.measure)]
        for name in dict.fromkeys(pair.new_path[-1] for pair in came):
            if any(not pair.new for pair in comparison.paths_by_name[name]):
                self.check(comparison.name_total(name), comparison.outermost(name))
        is_replacing = False
        for pair in replacements(comparison, pairs):
            is_replacing = True
            percent = pair.percent(self.event, self.measure)
            if pair.has(self.measure) and (not percent or percent.value > self.threshold):
                self.doubts.append(f"{self.what} is {percentage(percent)} in {pair.label}")
        if self.measure in ("call", "item") and not is_replacing:
            outermost = {pair.new_path for pair in comparison.outermost()}
            self.doubts += [f"{pair.label} is new, and no scope around it has its cost"
                            for pair in came if pair.new_path in outermost]


def judge(noise: Noise, event: str, measure: str, threshold: float, least_share: float) -> Verdict:
    comparison = noise.comparison
    gate = Gate(noise, event, measure, threshold)
    pairs = [pair for pair in comparison.paths
             if not is_minor(pair, comparison.whole, event, least_share)]
    for pair in pairs:
        gate.check(pair)
        if event == "wall-time":
            gate.check_latency(pair)
    gate.check_one_sided(pairs)
    if measure in ("total", "self") and not gate.excesses:
        gate.check(comparison.whole, comparison.outermost())  # for the cost of a new root

    unfit = list(flaws(comparison, event))
    if gate.excesses and not unfit:
        worst = max(gate.excesses, key=lambda excess: excess.percent.value)
        others = len({excess.label for excess in gate.excesses}) - 1
        return Verdict(FAILED, printable(
            f"{worst.what} grew by more than {threshold:g}% in {worst.label}: {worst.old} -> "
            f"{worst.new} ({percentage(worst.percent)})"
            + (f"; other paths past the threshold: {others}" if others else "")))

    for report in (comparison.new, comparison.old):
        unfit += [f"{pair.label} has dropped calls in {report.file}, which are in no count"
                  for pair in comparison.paths
                  if (scope := pair.new if report is comparison.new else pair.old) and scope.dropped
                  and (report is comparison.new or pair.new)]
    if comparison.new.unrecorded_calls:
        unfit.append(f"{comparison.new.file} lacks calls that were not recorded")
    unfit += gate.doubts
    if not gate.changes:
        unfit.append(f"no path has {gate.what} in both reports")
    if unfit:
        return Verdict(UNDECIDED, printable(f"cannot apply the threshold: {unfit[0]}"))
    doubts = ", by estimate" if any(change.estimated for change in gate.changes) else ""
    return Verdict(PASSED, printable(f"{gate.what} grew by no more than {threshold:g}%{doubts}"))
