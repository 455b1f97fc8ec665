"""Pairs the paths of two reports, and says what makes them hard to compare."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pmc_diff.report import Count, Path, Report, Scope

# Each way to measure a path, and the words that follow an event's name for it.
MEASURES = {"total": "in total", "self": "without inner scopes", "call": "per call",
            "item": "per item"}


class Figure(NamedTuple):
    value: float
    estimated: bool


def figure(scope: Scope | None, event: str, measure: str) -> Figure | None:
    """None if the scope has no such figure."""
    count = scope.counts.get(event) if scope else None
    if scope is None or count is None:
        return None
    if measure == "total":
        return Figure(count.total, count.estimated)
    if measure == "self":
        return None if count.self is None else Figure(count.self, count.self_estimated)
    divisor = scope.outer_calls if measure == "call" else scope.items
    return Figure(count.total / divisor, count.estimated) if divisor else None


class Pair(NamedTuple):
    """A path, a name or the whole run, in each report that has it."""

    label: str
    old: Scope | None
    new: Scope | None

    def change(self, event: str, measure: str) -> Figure | None:
        old, new = figure(self.old, event, measure), figure(self.new, event, measure)
        if old and new:
            return Figure(new.value - old.value, old.estimated or new.estimated)
        if old and self.new is None:
            return Figure(-old.value, old.estimated)
        return new if self.old is None else None

    def percent(self, event: str, measure: str) -> Figure | None:
        """The change as a percentage of the old figure. Growth from 0 is infinite."""
        old, change = figure(self.old, event, measure), self.change(event, measure)
        if not old or not change or self.new is None:
            return None
        if old.value == 0:
            return Figure(math.inf if change.value else 0, change.estimated)
        return Figure(100 * change.value / old.value, change.estimated)

    def has(self, measure: str) -> bool:
        """Whether there should be a figure: in either report a call ended, with items if need be."""
        return any(scope.items if measure == "item" else scope.calls
                   for scope in (self.old, self.new) if scope)


def add_up(outermost: list[Scope], every: list[Scope]) -> Scope:
    """One scope for several. Totals come from the outermost alone, as they include the others.

    A sum that lacks a part is no count at all.
    """
    ended = [scope for scope in every if scope.calls]
    counts = {}
    for event in outermost[0].counts if outermost else ():
        totals = [scope.counts[event] for scope in outermost if event in scope.counts]
        if len(totals) < len(outermost):
            continue
        parts = [scope.counts[event] for scope in ended if event in scope.counts]
        own = [part.self for part in parts if part.self is not None]
        counts[event] = Count(sum(count.total for count in totals),
                              sum(own) if len(own) == len(ended) else None,
                              any(part.estimated for part in parts),
                              any(part.self_estimated for part in parts))
    return Scope(sum(scope.calls for scope in every), sum(scope.outer_calls for scope in outermost),
                 sum(scope.dropped for scope in every), sum(scope.items for scope in every), counts)


def is_inside(report: Report, path: Path, name: str | None = None) -> bool:
    """Whether the total of another path includes this one; with a name, of a path that ends in it.

    A scope none of whose calls has ended has no total.
    """
    for depth in range(1, len(path)):
        if name is None or path[depth - 1] == name:
            outer = report.scopes.get(path[:depth])
            if outer and outer.calls:
                return True
    return False


def whole_run(report: Report) -> Scope:
    outermost = [scope for path, scope in report.scopes.items()
                 if scope.calls and not is_inside(report, path)]
    return add_up(outermost, list(report.scopes.values()))


def name_total(report: Report, name: str, paths: list[Path]) -> Scope | None:
    every = {path: report.scopes[path] for path in paths if path in report.scopes}
    outermost = [scope for path, scope in every.items()
                 if scope.calls and not is_inside(report, path, name)]
    return add_up(outermost, list(every.values())) if every else None


class Comparison:
    def __init__(self, old: Report, new: Report) -> None:
        self.old, self.new = old, new
        self.events = {**old.events, **new.events}
        self.common_events = [event for event in self.events
                              if old.has_counts(event) and new.has_counts(event)]
        self._paths = list({**new.scopes, **old.scopes})
        self.paths = [Pair("/".join(name or "(unnamed)" for name in path), old.scopes.get(path),
                           new.scopes.get(path)) for path in self._paths]
        self.whole = Pair("(all scopes)", whole_run(old), whole_run(new))

    def repeated_names(self) -> list[Pair]:
        """The totals of each name that ends more than one path, in either report or between them."""
        paths_of = defaultdict(list)
        for path in self._paths:
            paths_of[path[-1]].append(path)
        return [Pair(name or "(unnamed)", name_total(self.old, name, paths),
                     name_total(self.new, name, paths))
                for name, paths in paths_of.items() if len(paths) > 1]

    def why_missing(self, event: str) -> str:
        """For an event that is not among common_events."""
        report = self.new if self.old.has_counts(event) else self.old
        if event not in report.events:
            return f"{report.file} was made with other events"
        reason = report.events[event].reason
        return f"{report.file} has no such count" + (f" ({reason})" if reason else "")

    def warnings(self) -> Iterator[str]:
        old, new = self.old, self.new
        differences = [f"{key} {value} against {new.machine[key]}"
                       for key, value in old.machine.items() if value != new.machine[key]]
        if differences:
            yield f"The reports come from different machines: {'; '.join(differences)}."
        for event in self.common_events:
            yield from differences_in(event, old, new)
        one_sided = defaultdict(list)
        for event, described in self.events.items():
            if old.scopes and new.scopes and old.has_counts(event) != new.has_counts(event):
                one_sided[self.why_missing(event)].append(described.name)
        for cause, names in one_sided.items():
            yield f"{', '.join(names)} cannot be compared: {cause}."
        for report, run in ((old, self.whole.old), (new, self.whole.new)):
            if not report.scopes:
                yield f"{report.file} has no scopes."
            if run and run.dropped:
                yield f"{report.file} has dropped calls, which are in no count: {run.dropped}."
            if report.unrecorded_calls:
                yield (f"{report.file} lacks calls that were not recorded, so a path may be missing "
                       f"or look too cheap: at least {report.unrecorded_calls}.")
            yield from (f"{report.file} says: {note}" for note in report.notes)


def differences_in(event: str, old: Report, new: Report) -> Iterator[str]:
    before, after = old.events[event], new.events[event]
    for report in (old, new):
        if report.events[event].distorted:
            yield (f"{after.name} in {report.file} is not the program's own, which ran with "
                   "PMC_READ=step.")
    if before.encoding != after.encoding:
        yield f"{after.name} stands for a different event in each report: its type or config differs."
    sources = {before.source, after.source}
    if len(sources) > 1 and not sources <= {"user-page", "ring", "read"}:  # one counter, three ways
        yield (f"{after.name} comes from different sources, which may not count alike: "
               f"{before.source} against {after.source}.")
