"""Decides whether anything grew past a threshold. What cannot be judged never passes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pmc_diff.cells import amount, evidence, growth, percentage, printable
from pmc_diff.compare import (CHANGED_MEANING, MEASURES, Comparison, Figure, Pair, figure, label_of,
                              some_of)
from pmc_diff.noise import PERCENTILES, Noise
from pmc_diff.report import Path, Scope

PASSED, FAILED, UNDECIDED = 0, 1, 2  # exit statuses
MAY_BE_NOISE = "but that may be noise; give several reports for each side"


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
        if not scope:
            continue
        part, total = figure(scope, event, "total"), figure(run, event, "total")
        if not part or not total or scope.open_calls:
            return False
        # A report has no sum of a task's latency, so this is the most that it can be.
        waited = scope.calls * scope.latency.max if scope.latency and event == "wall-time" else 0
        if 100 * max(part.value, waited) >= percent * total.value:
            return False
    return True


class Place(NamedTuple):
    """Paths of which any that came may be one that went, under a new name."""

    went: list[Pair]
    came: list[Pair]


def places(comparison: Comparison, came: list[Pair]) -> list[Place]:
    """Paths share one if they are equally deep under the nearest scope that both reports have."""
    kept = [pair for pair in comparison.paths if pair.old and pair.new]
    old_kept = {pair.old_path: pair for pair in kept}
    new_kept = {pair.new_path: pair for pair in kept}
    found: dict[tuple[Path, int], Place] = defaultdict(lambda: Place([], []))

    def place_of(path: Path, anchors: dict[Path, Pair]) -> Place:
        depth = next((depth for depth in range(len(path) - 1, 0, -1) if path[:depth] in anchors), 0)
        return found[anchors[path[:depth]].new_path if depth else (), len(path) - depth]

    for pair in came:
        place_of(pair.new_path, new_kept).came.append(pair)
    for pair in comparison.paths:
        if not pair.new:
            place_of(pair.old_path, old_kept).went.append(pair)
    return [place for place in found.values() if place.came]


def latency(task: Scope | None, percentile: str) -> int:
    assert task and task.latency
    return int(getattr(task.latency, percentile))


def renaming(went: Pair, came: Pair) -> Pair:
    return Pair(f"{came.label}, which came where {went.label} went", went.old, came.new)


def occasional_paths(comparison: Comparison) -> Iterator[Pair]:
    """The paths of the new side that some runs lack. A median cannot tell if they run more often."""
    old, new = comparison.old, comparison.new
    for path in {**old.occasional, **new.occasional}:
        if after := new.occasional.get(path) or new.scopes.get(path):
            yield Pair(label_of(path), old.occasional.get(path) or old.scopes.get(path), after)


def flaws(comparison: Comparison, event: str) -> Iterator[str]:
    """What makes every figure unfit to judge."""
    before, after = comparison.old.events[event], comparison.new.events[event]
    if before.distorted or after.distorted:
        yield f"{after.name} is not the program's own with PMC_READ=step"
    if before.encoding != after.encoding:
        yield f"{after.name} stands for a different event in each report"
    if before.revision != after.revision:
        yield f"{after.name} {CHANGED_MEANING}"


class Gate:
    """Sorts paths into those that grew past the threshold and those that cannot be judged."""

    def __init__(self, noise: Noise, event: str, measure: str, threshold: float) -> None:
        self.noise, self.event, self.measure, self.threshold = noise, event, measure, threshold
        self.described = noise.comparison.events[event]
        self.excesses: list[Excess] = []
        self.doubts: list[str] = []
        self.changes: list[Figure] = []

    def what(self, measure: str) -> str:
        return f"{self.described.name} {MEASURES[measure]}"

    def is_preemption(self, pair: Pair, measure: str) -> bool:
        """Whether the growth of wall-time is within the threshold once that is taken out."""
        own = [wall.value - preempted.value for scope in (pair.old, pair.new)
               if (wall := figure(scope, self.event, measure))
               and (preempted := figure(scope, "preempted-time", measure))]
        return self.event == "wall-time" and len(own) == 2 and growth(*own) <= self.threshold

    def check(self, pair: Pair, measure: str, parts: list[Pair] | None = None) -> None:
        event, what = self.event, self.what(measure)
        if not pair.old or not pair.new or not pair.has(measure):
            return
        percent, before = pair.percent(event, measure), figure(pair.old, event, measure)
        if not percent or not before:
            self.doubts.append(f"a report lacks {what} for {pair.label}")
            return
        self.changes.append(percent)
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
            self.excesses.append(Excess(percent, pair.label, what, old, new))
        elif is_borne_out and not is_past:
            self.doubts.append(f"noise may hide growth in {pair.label}: {evidence(finding)}")
        elif is_past and not pair.old.dropped:
            cause = ("as it waited for a CPU, which its own threads or other programs had; "
                     "-e task-clock leaves that out" if self.is_preemption(pair, measure)
                     else MAY_BE_NOISE)
            self.doubts.append(f"{what} grew in {pair.label} ({percentage(percent)}), {cause}")

    def check_latency(self, pair: Pair) -> None:
        old, new = pair.old, pair.new
        if self.event != "wall-time" or not old or not new or not (old.latency or new.latency):
            return
        if not old.latency or not new.latency:
            self.doubts.append(f"a report lacks the latency of {pair.label}")
            return
        for percentile in PERCENTILES:
            before, after = latency(old, percentile), latency(new, percentile)
            percent, what = Figure(growth(before, after), False), f"latency {percentile}"
            if percent.value <= self.threshold:
                continue
            if self.noise.latency_finding(pair, percentile):
                self.excesses.append(Excess(percent, pair.label, what, *(
                    amount(Figure(value, False), True) for value in (before, after))))
            else:
                self.doubts.append(f"{what} grew in {pair.label} ({percentage(percent)}), "
                                   + MAY_BE_NOISE)

    def check_renaming(self, place: Place, measure: str) -> None:
        """The worst that can be: the cheapest that went is now the dearest that came."""
        def cost(pair: Pair, if_missing: float) -> float:
            found = figure(pair.old or pair.new, self.event, measure)
            return found.value if found else if_missing if pair.has(measure) else -if_missing

        if not place.went:
            return
        pair = renaming(min(place.went, key=lambda pair: cost(pair, -math.inf)),
                        max(place.came, key=lambda pair: cost(pair, math.inf)))
        percent = pair.percent(self.event, measure)
        if pair.has(measure) and (not percent or percent.value > self.threshold):
            self.doubts.append(f"{self.what(measure)} is {percentage(percent)} in {pair.label}")

    def check_renamed_task(self, place: Place) -> None:
        went = [pair for pair in place.went if pair.old and pair.old.latency]
        came = [pair for pair in place.came if pair.new and pair.new.latency]
        if self.event != "wall-time" or not went or not came:
            return
        for percentile in PERCENTILES:
            pair = renaming(min(went, key=lambda pair: latency(pair.old, percentile)),
                            max(came, key=lambda pair: latency(pair.new, percentile)))
            percent = growth(latency(pair.old, percentile), latency(pair.new, percentile))
            if percent > self.threshold:
                self.doubts.append(f"latency {percentile} is {percentage(Figure(percent, False))} "
                                   f"in {pair.label}")

    def check_new_paths(self, came: list[Pair]) -> None:
        """A scope that came is judged by its name, what it replaced and the scope around it."""
        comparison, measure = self.noise.comparison, self.measure
        for name in dict.fromkeys(pair.new_path[-1] for pair in came if pair.has(measure)):
            namesakes = comparison.paths_by_name[name]
            if went := [pair for pair in namesakes if not pair.new]:
                self.check(comparison.name_total(name), measure, comparison.outermost(name))
                self.check_renamed_task(Place(went, [pair for pair in namesakes if not pair.old]))
        by_path = {pair.new_path: pair for pair in comparison.paths if pair.new}

        def around(pair: Pair, wanted: str) -> list[Pair]:
            """The scopes whose figures include its cost, innermost first."""
            outer = (by_path.get(pair.new_path[:depth])
                     for depth in range(len(pair.new_path) - 1, 0, -1))
            return [pair for pair in outer
                    if pair and pair.new and pair.has(wanted) and not pair.new.open_calls]

        for place in places(comparison, came):
            self.check_renaming(place, measure)
            self.check_renamed_task(place)
            if measure == "self":  # which leaves out a new child
                self.check_renaming(place, "total")
                for parent in [pair for pair in around(place.came[0], "total") if pair.old][:1]:
                    self.check(parent, "total")
            elif measure != "total":  # there is no such figure for all scopes together
                bare = [pair for pair in place.came
                        if pair.has(measure) and not around(pair, measure)]
                if len(bare) > sum(pair.has(measure) for pair in place.went):
                    self.doubts.append(f"{some_of([pair.label for pair in bare])} came, and no scope "
                                       "around has the cost")


def judge(noise: Noise, event: str, measure: str, threshold: float, least_share: float) -> Verdict:
    comparison = noise.comparison
    gate = Gate(noise, event, measure, threshold)
    pairs = [pair for pair in comparison.paths
             if not is_minor(pair, comparison.whole, event, least_share)]
    for pair in pairs:
        if pair.has_more_open:
            gate.doubts.append(f"{pair.label} has calls that never ended, which are in no count")
        gate.check(pair, measure)
        gate.check_latency(pair)
    gate.check_new_paths([pair for pair in pairs if not pair.old])
    if measure in ("total", "self") and not gate.excesses:
        gate.check(comparison.whole, measure, comparison.outermost())  # for the cost of a new root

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
    unfit += [f"{pair.label} ran in only some of the runs" for pair in occasional_paths(comparison)
              if not is_minor(pair, comparison.whole, event, least_share)]
    unfit += gate.doubts
    if not gate.changes:
        unfit.append(f"no path has {gate.what(measure)} in both reports")
    if unfit:
        return Verdict(UNDECIDED, printable(f"cannot apply the threshold: {unfit[0]}"))
    doubts = ", by estimate" if any(change.estimated for change in gate.changes) else ""
    return Verdict(PASSED,
                   printable(f"{gate.what(measure)} grew by no more than {threshold:g}%{doubts}"))
