"""Pairs the paths of two reports, and says what makes them hard to compare."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from pmc_diff.report import Count, Path, Report, Scope

# Each way to measure a path, and the words that follow an event's name for it.
MEASURES = {"total": "in total", "self": "without inner scopes", "call": "per call",
            "item": "per item"}
CHANGED_MEANING = "has changed its meaning between the reports' releases; record the older again"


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
    old_path: Path = ()  # both are empty unless this is a path; they differ if it has moved
    new_path: Path = ()

    @property
    def has_moved(self) -> bool:
        return bool(self.old_path and self.new_path and self.old_path != self.new_path)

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

    @property
    def has_more_open(self) -> bool:
        """Whether more calls were left running, on average over the runs."""
        def running(scope: Scope | None) -> float:
            # The first release does not count them, but a path without calls is one.
            return fmean(run.open_calls or not (run.calls or run.dropped)
                         for run in scope.runs or [scope]) if scope else 0

        new = self.new
        return bool(new and (new.open_calls or not new.calls)) and running(new) > running(self.old)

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
                              any(count.estimated for count in totals),
                              any(part.self_estimated for part in parts))
    return Scope(sum(scope.calls for scope in every), sum(scope.outer_calls for scope in outermost),
                 sum(scope.dropped for scope in every), sum(scope.items for scope in every), counts,
                 open_calls=sum(scope.open_calls for scope in every),
                 estimated_calls=sum(scope.estimated_calls for scope in every))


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


def outermost_paths(report: Report, paths: Iterable[Path], name: str | None = None) -> list[Path]:
    return [path for path in paths
            if report.scopes[path].calls and not is_inside(report, path, name)]


def total_of(report: Report, paths: list[Path], name: str | None = None) -> Scope:
    return add_up([report.scopes[path] for path in outermost_paths(report, paths, name)],
                  [report.scopes[path] for path in paths])


def has_half_open_scope(report: Report) -> bool:
    return any(scope.open_calls and scope.calls for scope in report.scopes.values())


def whole_run(report: Report) -> Scope:
    """Calls that ended inside a running one are in no outermost total, but have their self counts."""
    run = total_of(report, list(report.scopes))
    if has_half_open_scope(report):
        for event, count in run.counts.items():
            if count.self is not None and count.self > count.total:
                run.counts[event] = count._replace(total=count.self, estimated=count.self_estimated)
    return run


def label_of(path: Path) -> str:
    return "/".join([name or "(unnamed)" for name in path])


def some_of(labels: list[str]) -> str:
    return ", ".join(labels[:3]) + (f" and {len(labels) - 3} more" if len(labels) > 3 else "")


def pair_by_ending(went: list[Path], came: list[Path]) -> dict[Path, Path]:
    """The old path of each new one that is alone in ending as it does, by the fewest names."""
    moves = {}
    length = 0
    while went and came:
        length += 1
        endings: dict[Path, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate((went, came)):
            for path in paths:
                endings[path[-length:]][side].append(path)
        went, came = [], []
        for old, new in endings.values():
            if len(old) == len(new) == 1:
                moves[new[0]] = old[0]
            elif old and new:
                went += old
                came += new
    return moves


def find_moves(went: list[Path], came: list[Path]) -> dict[Path, Path]:
    """Each round can leave others alone in their endings."""
    moves: dict[Path, Path] = {}
    while found := pair_by_ending(went, came):
        moves.update(found)
        taken = set(found.values())
        went = [path for path in went if path not in taken]
        came = [path for path in came if path not in found]
    return moves


class Comparison:
    def __init__(self, old: Report, new: Report) -> None:
        self.old, self.new = old, new
        self.events = {**old.events, **new.events}
        self.common_events = [event for event in self.events
                              if old.has_counts(event) and new.has_counts(event)]
        went = [path for path in old.scopes if path not in new.scopes]
        moves = find_moves(went, [path for path in new.scopes if path not in old.scopes])
        self.paths = []
        for path, scope in new.scopes.items():
            before = path if path in old.scopes else moves.get(path, ())
            self.paths.append(Pair(label_of(path), old.scopes.get(before), scope, before, path))
        moved = set(moves.values())
        self.paths += [Pair(label_of(path), old.scopes[path], None, path) for path in went
                       if path not in moved]
        self.whole = Pair("(all scopes)", whole_run(old), whole_run(new))

    @cached_property
    def paths_by_name(self) -> dict[str, list[Pair]]:
        found = defaultdict(list)
        for pair in self.paths:
            found[(pair.new_path or pair.old_path)[-1]].append(pair)
        return found

    def name_total(self, name: str) -> Pair:
        old = [pair.old_path for pair in self.paths_by_name[name] if pair.old]
        new = [pair.new_path for pair in self.paths_by_name[name] if pair.new]
        return Pair(name or "(unnamed)", total_of(self.old, old, name) if old else None,
                    total_of(self.new, new, name) if new else None)

    def outermost(self, name: str | None = None) -> list[Pair]:
        """The paths whose totals add up to that of the name, or of the whole run."""
        return [pair for pair in (self.paths if name is None else self.paths_by_name[name])
                if not (is_inside(self.new, pair.new_path, name) if pair.new
                        else is_inside(self.old, pair.old_path, name))]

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
                       for key, value in old.machine.items()
                       if value != new.machine.get(key, value)]
        if differences:
            yield f"The reports come from different machines: {'; '.join(differences)}."
        for event in self.common_events:
            yield from differences_in(event, old, new)
        if old.sampling and new.sampling and old.sampling.event != new.sampling.event:
            yield (f"Functions cannot be compared: the samples are of {old.sampling.event} against "
                   f"{new.sampling.event}.")
        elif old.sampling and new.sampling and old.sampling.revision != new.sampling.revision:
            yield f"Functions cannot be compared: sampling {CHANGED_MEANING}."
        elif bool(old.sampling) != bool(new.sampling):
            yield f"Functions cannot be compared: {(new if old.sampling else old).file} has no samples."
        one_sided = defaultdict(list)
        for event, described in self.events.items():
            if old.scopes and new.scopes and old.has_counts(event) != new.has_counts(event):
                one_sided[self.why_missing(event)].append(described.name)
        for cause, names in one_sided.items():
            yield f"{', '.join(names)} cannot be compared: {cause}."
        if stuck := [pair.label for pair in self.paths if pair.has_more_open]:
            yield (f"{new.file} has more calls that never ended, which are in no count: "
                   f"{some_of(stuck)}.")
        for report, run in ((old, self.whole.old), (new, self.whole.new)):
            if not report.scopes:
                yield f"{report.file} has no scopes."
            if report.occasional:
                counted = [f"{label_of(path)} (in {len(scope.runs)})"
                           for path, scope in report.occasional.items()]
                yield (f"Paths are in only some of {report.file}, and count as 0 in the others: "
                       f"{some_of(counted)}.")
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
    if before.revision != after.revision:
        yield f"{after.name} {CHANGED_MEANING}."
    sources = {before.source, after.source}
    if len(sources) > 1 and not sources <= {"user-page", "ring", "read"}:  # one counter, three ways
        yield (f"{after.name} comes from different sources, which may not count alike: "
               f"{before.source} against {after.source}.")
