"""Tells a change from noise.

A total is a poor witness, since one call that was preempted can multiply it. So a change is real only
if some figure has moved further than it does between runs of one program: the cheapest call, the
median, the tail, the mean or the number of calls. The margins are what `bench/run noise` needs on a
busy virtual machine. With several reports on a side, their spread can show a smaller change.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from pmc_diff.compare import Comparison, Pair, figure, has_half_open_scope
from pmc_diff.report import Count, Percentiles, Scope

WAITS = ("blocked-time", "preempted-time")
# Counts that the same work repeats almost exactly.
STEADY = ("instructions", "branches", "branch-instructions", "page-faults", "minor-faults", "faults")
# Counts that other programs decide.
OF_LOAD = ("preempted-time", "cpu-migrations", "migrations")
SWITCHES = ("context-switches", "cs")
TIME_SLICE = 4e6  # nanoseconds that a thread may wait for each other one that wants its CPU
MOST_DRIFT = 1.3  # in the machine's speed between two runs
SHARED_CORE = 2.6  # how much a neighbour on the core or its cache can slow each of a few calls
PERCENTILES = ("p50", "p99")  # of a task's latency
FEW_CALLS = 10
CALLS_FOR_TAIL = 500  # so that p99 rests on five


class Finding(NamedTuple):
    """A figure that has moved beyond noise."""

    figure: str
    old: float
    new: float
    amount: float  # how much of a change in the measure that stands for


class Test(NamedTuple):
    """A figure of a call, which is noise up to `factor` times the smaller side, plus `slack`."""

    figure: str
    of: Callable[[Count, int], float]  # from a count and its calls
    factor: float
    slack: float
    share: float = 1  # of the calls that it speaks for
    slowness: float | None = None  # of the machine, to be divided out


def runs_of(scope: Scope) -> tuple[Scope, ...]:
    return scope.runs or (scope,)


def is_beyond(old: Sequence[float], new: Sequence[float], factor: float, slack: float) -> bool:
    """Whether a figure differs by more than noise, given its value in each run."""
    if len(old) == len(new) == 1:
        return max(old[0], new[0]) > min(old[0], new[0]) * factor + slack
    lower, higher = sorted((old, new), key=median)
    if min(higher) > max(lower) * factor ** 0.25 and median(higher) > median(lower) * factor + slack:
        return True
    freedom = len(old) + len(new) - 2
    if freedom < 4 or median(higher) <= median(lower) * 1.03 + slack / freedom:
        return False
    # Student's test on logarithms, strict enough for the many figures of a report.
    logs = [[math.log(value + slack / freedom + 1e-9) for value in side] for side in (lower, higher)]
    means = [sum(side) / len(side) for side in logs]
    variance = sum((value - mean) ** 2 for side, mean in zip(logs, means) for value in side) / freedom
    # A few runs can agree by luck, as when their percentiles fall in one bucket.
    variance += min(math.log(factor), 1) ** 2 / (4 * freedom)
    error = math.sqrt(variance * (1 / len(old) + 1 / len(new)))
    return means[1] - means[0] > (3.5 + 20 / freedom) * error


def spread(count: Count) -> Percentiles:
    assert count.per_call
    return count.per_call


def width(count: Count) -> float:
    """How far the median call is from the cheapest. Where that is far, the cheapest says little."""
    return math.log((spread(count).p50 + 1) / (spread(count).min + 1))


def least_of(scope: Scope, event: str) -> int:
    """The cheapest call of any run."""
    return min(spread(run.counts[event]).min for run in runs_of(scope))


def mean(count: Count, calls: int) -> float:
    return count.total / calls


def mean_of_others(count: Count, calls: int) -> float:
    """Without the dearest call."""
    return max(0, count.total - spread(count).max) / max(1, calls - 1)


def scatter(count: Count, calls: int) -> float:
    """How far the other calls are from the cheapest, on average."""
    return math.log((mean_of_others(count, calls) + 1) / (spread(count).min + 1))


def others_follow(old: Scope, new: Scope, event: str) -> bool:
    """Whether the other calls moved with the cheapest. If not, that one only had a quiet moment."""
    before, after = old.counts[event], new.counts[event]
    cheapest = math.log((spread(after).min + 1) / (spread(before).min + 1))
    others = cheapest + scatter(after, new.outer_calls) - scatter(before, old.outer_calls)
    return min(old.outer_calls, new.outer_calls) < 2 or others * cheapest >= cheapest ** 2 / 5


def largest(findings: list[Finding | None]) -> Finding | None:
    found = [finding for finding in findings if finding]
    return max(found, key=lambda finding: abs(finding.amount)) if found else None


class Noise:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.cpu_time = next((event for event in ("task-clock", "cpu-clock")
                              if event in comparison.common_events), None)
        self.crowding = max(map(self._crowding, (comparison.whole.old, comparison.whole.new)))
        self._has_same_work = all(pair.old.calls == pair.new.calls
                                  for pair in comparison.outermost() if pair.old and pair.new)
        self._has_threads = any(pair.new and pair.new.threads > 1 for pair in comparison.paths)
        self._has_half_open_scope = any(map(has_half_open_scope, (comparison.old, comparison.new)))
        self._parents = {path[:-1] for pair in comparison.paths
                         for path in (pair.old_path, pair.new_path)}
        self._controls: dict[str, list[tuple[float, Pair]]] = {}
        self._call_findings: dict[tuple[int, str], Finding | None] = {}

    def _crowding(self, run: Scope | None) -> float:
        """How many times longer work took for want of a CPU. Waits for that work stretch with it."""
        busy = figure(run, self.cpu_time or "", "total")
        preempted, wall = figure(run, "preempted-time", "total"), figure(run, "wall-time", "total")
        if busy and preempted:
            return 1 + min(preempted.value / max(busy.value, 1), 9)
        # All time off the CPU may be of that kind.
        return min(max(1, wall.value / max(busy.value, 1)), 3) if busy and wall else 1

    def warnings(self) -> Iterator[str]:
        yield from self.comparison.warnings()
        whole = self.comparison.whole
        for report, run in ((self.comparison.old, whole.old), (self.comparison.new, whole.new)):
            preempted, wall = figure(run, "preempted-time", "total"), figure(run, "wall-time", "total")
            if preempted and wall and preempted.value > wall.value / 5:
                yield (f"The scopes of {report.file} waited for a CPU for "
                       f"{preempted.value / max(wall.value, 1):.0%} of their wall-time.")

    def is_steady(self, event: str) -> bool:
        described = self.comparison.events[event]
        return event.split(":")[0] in STEADY or described.source == "step"

    def _controls_of(self, event: str) -> list[tuple[float, Pair]]:
        """Innermost scopes of many like calls, in order of how their cheapest call changed."""
        if event not in self._controls:
            self._controls[event] = sorted(
                ((least_of(pair.new, event) / max(1, least_of(pair.old, event)), pair)
                 for pair in self.comparison.paths
                 if pair.old and pair.new and pair.new_path not in self._parents
                 and min(pair.old.calls, pair.new.calls) >= 30
                 and (old := pair.old.counts.get(event)) and (new := pair.new.counts.get(event))
                 and all(side.per_call and side.per_call.min > 2000 and width(side) < 0.8
                         for side in (old, new))), key=lambda control: control[0])
        return self._controls[event]

    def _slowness(self, pair: Pair, event: str) -> float | None:
        """How many times slower the machine was for the new side. None if no other scopes tell.

        The machine's speed moves the cheapest calls of all scopes alike, so they must agree.
        """
        controls = self._controls_of(event)
        middle = len(controls) // 2
        ratios = [ratio for ratio, other in controls[max(0, middle - 2):middle + 3]
                  if other is not pair]
        if not ratios or ratios[-1] > 1.1 * ratios[0]:
            return None
        return median(ratios) if 1 / MOST_DRIFT < median(ratios) < MOST_DRIFT else None

    def _hiccup(self, event: str) -> float:
        """What cold caches or an interrupt can add to one call."""
        if self.comparison.events[event].is_time or "cycles" in event:
            return 1e6
        return 20 if event.split(":")[0] in (*SWITCHES, *OF_LOAD) else 1e4

    def _tests(self, pair: Pair, event: str, old: Count, new: Count, calls: int) -> Iterator[Test]:
        name = event.split(":")[0]
        hiccup = self._hiccup(event)
        if name in OF_LOAD:
            if all(side and len(side.runs) >= 5 for side in (pair.old, pair.new)):
                yield Test("mean", mean, math.inf, hiccup / calls)
            return
        if self.is_steady(event):
            yield Test("mean", mean, 1.1, 0)
            return
        waits = name in ("wall-time", "blocked-time", *SWITCHES)
        stretch = self.crowding if waits else 1
        turn = (stretch - 1) * (2 if name in SWITCHES else TIME_SLICE)
        if name == "blocked-time":  # a lock's holder may be preempted, also where there is no crowd
            turn += 2 * TIME_SLICE / calls
        if not old.per_call or not new.per_call:
            yield Test("mean", mean, 1.25 * stretch ** 2, hiccup / calls + turn)
            return
        # On a crowded machine even CPU time varies, unless many calls even it out.
        few = math.sqrt((min(self.crowding, 3) if calls < 100 else 1) / calls)
        cold = hiccup / calls ** 2
        wide = max(width(old), width(new))
        slowness = self._slowness(pair, event)
        drift = 0.035 if slowness else 0.045
        # Only calls that are alike can show a small change.
        unlike = (max(0, wide - (0.15 if calls < 300 else 0.3))
                  + min(max(0.11, scatter(old, calls), scatter(new, calls)) - 0.11, 0.3))
        least = SHARED_CORE if calls < FEW_CALLS else 1
        floor = max(least, math.exp(drift + (0.55 + min(wide, 1)) * few + unlike))
        # Among many short calls, some escape preemption.
        escapes = calls >= 30 and name not in SWITCHES and old.per_call.min < TIME_SLICE / 8
        yield Test("min", lambda count, _: spread(count).min, floor * (1 if escapes else stretch ** 2),
                   cold + hiccup / 5e4 + (0 if escapes else turn), slowness=slowness)
        yield Test("p50", lambda count, _: spread(count).p50, 2.1 * math.exp(few) * stretch,
                   cold + hiccup / 500 + turn)
        if calls >= CALLS_FOR_TAIL:
            yield Test("p99", lambda count, _: spread(count).p99, 3 * stretch,
                       hiccup / 10 + 4 * turn, share=0.01)
        yield Test("mean", mean_of_others, max(least, 2.2) * stretch ** 2,
                   (3 * hiccup + 20 * turn) / calls)
        if not waits or calls < 3:
            yield Test("mean", mean, 1.35 * stretch ** 2, 100 * hiccup / calls)

    def _of_distribution(self, pair: Pair, event: str) -> Finding | None:
        old, new = pair.old, pair.new
        if not old or not new or event not in old.counts or event not in new.counts:
            return None
        calls = max(1, min(old.outer_calls, new.outer_calls))
        one, other = old.counts[event].per_call, new.counts[event].per_call
        # Most paths of a large report are within the least slack of any test.
        if one and other and not (old.runs or new.runs or self.is_steady(event)) and (
                max(one.max, other.max) <= self._hiccup(event) / calls ** 2):
            return None
        runs = [[(run.counts[event], max(1, run.outer_calls)) for run in runs_of(side)]
                for side in (old, new)]
        findings: list[Finding | None] = []
        for test in self._tests(pair, event, old.counts[event], new.counts[event], calls):
            before, after = [[test.of(*run) for run in side] for side in runs]
            was, now = median(before), median(after)
            if test.slowness:
                after = [value / test.slowness for value in after]
                # Where the others changed and this did not, it was not the machine.
                if (now - was) * (median(after) - was) <= 0 or abs(now - was) < was / 50:
                    continue
            if test.figure == "min" and not others_follow(old, new, event):
                continue
            if is_beyond(before, after, test.factor, test.slack):
                findings.append(Finding(test.figure, was, now, (now - was) * test.share))
        return largest(findings)

    def _of_call(self, pair: Pair, event: str) -> Finding | None:
        """Its amount is that of one call."""
        key = (id(pair), event)
        if key not in self._call_findings:
            is_wall_time = event == "wall-time"
            is_usually_preempted = is_wall_time and any(
                count.per_call and count.per_call.p50 for side in (pair.old, pair.new)
                if side and (count := side.counts.get("preempted-time")))
            found = None if is_usually_preempted else self._of_distribution(pair, event)
            if is_wall_time and not found:
                parts = {"CPU": self.cpu_time, "blocked": WAITS[0], "preempted": WAITS[1]}
                found = largest([part._replace(figure=f"{label} {part.figure}")
                                 for label, name in parts.items()
                                 if name and (part := self._of_call(pair, name))])
            self._call_findings[key] = found
        return self._call_findings[key]

    def _of_figure(self, pair: Pair, event: str, measure: str, factor: float,
                   slack: float) -> Finding | None:
        """From the measure itself, for want of a distribution."""
        before, after = [[found.value for run in runs_of(side)
                          if (found := figure(run, event, measure))]
                         for side in (pair.old, pair.new) if side]
        if not before or not after or not is_beyond(before, after, factor, slack):
            return None
        was, now = median(before), median(after)
        return Finding({"call": "mean", "item": "per item"}.get(measure, measure), was, now, now - was)

    def _of_steady_count(self, pair: Pair, event: str, measure: str) -> Finding | None:
        assert pair.new
        divisor = {"call": pair.new.outer_calls, "item": pair.new.items}.get(measure, 1)
        factor, slack = 1.001, 0.0
        if "faults" in event:  # the layout of memory varies, and more so among threads
            factor, slack = 1.25 if self._has_threads else 1.08, 16 / divisor
        if not self._has_same_work:
            factor = max(factor, 1.2 * self.crowding if divisor == 1 else 1.08)
        return self._of_figure(pair, event, measure, factor, slack)

    def _of_sum(self, pair: Pair, event: str, measure: str) -> Finding | None:
        """For a total or a self count. Only a large change in work or in blocking stands out."""
        if event.split(":")[0] in (*OF_LOAD, *SWITCHES, "blocked-time"):
            return None
        work = self.cpu_time if event == "wall-time" else event
        found = work and self._of_figure(pair, work, measure, 2.2, 50 * self._hiccup(work))
        if not found:
            return None
        return found if work == event else found._replace(figure=f"CPU {found.figure}")

    def _of_work(self, old: Scope, new: Scope, event: str, measure: str) -> Finding | None:
        """A change in how many calls there were or, per item, in how many items a call has."""
        def work(run: Scope) -> float:
            return run.items / max(1, run.outer_calls) if measure == "item" else run.outer_calls

        if work(old) == work(new):
            return None
        before, after = [list(map(work, runs_of(side))) for side in (old, new)]
        # A program that runs for a fixed time makes fewer calls on a busy machine.
        factor = 1.05 if self._has_same_work else 1.2 * self.crowding ** 2
        cost = figure(old, event, measure)
        if not cost or not cost.value or not is_beyond(before, after, factor, 0):
            return None
        was, now = median(before), median(after)
        if not was or not now:
            return None
        return Finding("items" if measure == "item" else "calls", was, now,
                       cost.value * ((was / now if measure == "item" else now / was) - 1))

    def finding(self, pair: Pair, event: str, measure: str,
                parts: list[Pair] | None = None) -> Finding | None:
        """What bears out a change, if anything does. `parts` are the paths that a sum is made of."""
        change = pair.change(event, measure)
        old, new = pair.old, pair.new
        if change is None:
            return None
        if not old or not new:
            return Finding("new" if new else "gone", 0, 0, change.value)
        if self.is_steady(event) and not change.estimated:
            return self._of_steady_count(pair, event, measure)
        if parts is not None:
            return self._of_parts(pair, event, measure, parts)

        found = self._of_call(pair, event)
        if measure == "call":
            return found
        if found:
            scale = new.outer_calls / new.items if measure == "item" else new.outer_calls
            found = found._replace(amount=found.amount * scale)
        work = self._of_work(old, new, event, measure)
        if found and work and found.amount * work.amount < 0:
            # Fewer but dearer calls: only the measure tells which weighs more.
            found = self._of_figure(pair, event, measure, 1.35, 0)
        else:
            found = largest([found, work])
        if measure == "self" and pair.new_path in self._parents:
            total = pair.change(event, "total")
            is_here = found and total and change.value * found.amount > 0 and (
                abs(change.value) >= abs(total.value) / 2)
            return found if is_here else self._of_sum(pair, event, measure)
        return found

    def _of_parts(self, pair: Pair, event: str, measure: str, parts: list[Pair]) -> Finding | None:
        summed = "self" if measure == "self" else "total"
        before = figure(pair.old, event, summed)
        change = pair.change(event, measure)
        if not before or not change:
            return None
        if measure == summed:
            of_part = measure
            if pair is self.comparison.whole and self._has_half_open_scope:
                # What ended inside a running call is in no outermost total.
                parts, of_part = self.comparison.paths, "self"
            amounts = [(found.amount, bool(part.old and part.new)) for part in parts
                       if (found := self.finding(part, event, of_part))]
            # What came is often what went under another name, with the noise of both.
            swapped = [amount for amount, is_in_both in amounts if not is_in_both]
            amount = sum(amount for amount, is_in_both in amounts if is_in_both)
            if abs(sum(swapped)) > 0.25 * sum(abs(part) for part in swapped):
                amount += sum(swapped)
        else:
            share = [found.amount / was.value * weight.value for part in parts
                     if part.new and (found := self.finding(part, event, measure))
                     and (was := figure(part.old, event, measure)) and was.value
                     and (weight := figure(part.old, event, "total"))]
            amount = sum(share)
        if abs(amount) <= 0.02 * before.value:
            return self._of_sum(pair, event, measure) if measure == summed else None
        now = max(0, before.value + amount)
        return Finding("paths", before.value, now,
                       amount if measure == summed else math.copysign(change.value, amount))

    def latency_finding(self, pair: Pair, percentile: str) -> Finding | None:
        """For p50 or p99 of a task in both reports."""
        old, new = pair.old, pair.new
        assert old and new and old.latency and new.latency
        calls = max(1, min(old.calls, new.calls))
        before, after = [[getattr(run.latency, percentile) for run in runs_of(side)]
                         for side in (old, new)]
        turn = min(self.crowding - 1, 2) * TIME_SLICE
        if percentile == "p50":
            is_real = is_beyond(before, after, 1.5 * math.exp(1 / math.sqrt(calls)),
                                1e6 / calls + 1e5 + turn)
        else:
            # However few its calls, each run has a slowest one for p99 to rest on.
            witnessed = max(calls, 100) * min(len(before), len(after))
            is_real = witnessed >= CALLS_FOR_TAIL and is_beyond(before, after, 3 * self.crowding,
                                                                TIME_SLICE + 8 * turn)
        was, now = median(before), median(after)
        share = 1 if percentile == "p50" else 0.01
        return Finding(percentile, was, now, (now - was) * new.calls * share) if is_real else None
