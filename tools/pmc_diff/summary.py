"""What the table and Markdown both show: a few titled tables, and notes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pmc_diff.cells import amount, evidence, growth, percentage, printable, readable
from pmc_diff.compare import MEASURES, Comparison, Figure, Pair, figure, label_of
from pmc_diff.functions import FunctionChange, compare_functions
from pmc_diff.noise import PERCENTILES, WAITS, Finding, Noise
from pmc_diff.report import Scope

NOISE_SHOWN = 5  # rows of a table, unless all are asked for
FIGURES = ["old", "new", "change", "%"]


@dataclass
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    name_columns: int = 1  # the last columns hold users' text, and the others figures
    omitted: int = 0


@dataclass
class Summary:
    title: str
    warnings: list[str]
    tables: list[Table]
    notes: list[str]


class Row(NamedTuple):
    """A change, before it is ranked. Only the rows that are shown get their cells."""

    pair: Pair
    change: float
    finding: Finding | None


class Wait(NamedTuple):
    pair: Pair
    change: float  # over all calls
    finding: Finding | None
    what: str
    old: float | None  # a task may be in only one report
    new: float | None


Ranked = TypeVar("Ranked", Row, Wait, FunctionChange)


def ranked(rows: list[Ranked], by_growth: bool, limit: int | None) -> list[Ranked]:
    """What is borne out, and then the noise."""
    def rank(row: Ranked) -> tuple[bool, float, int]:
        size = row.finding.amount if row.finding else row.change
        # Where a change passes up unaltered, the innermost path is where it was made.
        return not row.finding, -size if by_growth else -abs(size), -len(row.pair.label)

    others = sum(1 for row in rows if row.finding or row.pair.has_moved or not row.change)
    return sorted(rows, key=rank)[:limit and min(limit, others + NOISE_SHOWN)]


@dataclass
class View:
    """One event, measured in one way."""

    noise: Noise
    event: str
    measure: str
    by_growth: bool = False
    limit: int | None = None

    @property
    def is_time(self) -> bool:
        return self.noise.comparison.events[self.event].is_time

    def value(self, scope: Scope | None) -> str:
        if scope is None:
            return ""
        if not scope.calls and not scope.dropped:
            return "open"
        mark = "!" if scope.dropped else ""
        return amount(figure(scope, self.event, self.measure), self.is_time) + mark

    def main_cells(self, pair: Pair) -> list[str]:
        percent = percentage(pair.percent(self.event, self.measure))
        return [self.value(pair.old), self.value(pair.new),
                amount(pair.change(self.event, self.measure), self.is_time, signed=True),
                "new" if pair.old is None else "gone" if pair.new is None else percent]

    def side_cell(self, pair: Pair, measure: str) -> str:
        if measure == "self":
            return amount(pair.change(self.event, measure), self.is_time, signed=True)
        if pair.old is None or pair.new is None or not pair.has(measure):
            return ""
        return percentage(pair.percent(self.event, measure))

    def differs(self, pair: Pair) -> bool:
        changes = (pair.change(self.event, measure) for measure in MEASURES)
        return any(change and change.value for change in changes)

    def row(self, pair: Pair, parts: list[Pair] | None = None) -> Row:
        change = pair.change(self.event, self.measure)
        return Row(pair, change.value if change else 0,
                   self.noise.finding(pair, self.event, self.measure, parts))

    def table(self, title: str, rows: list[Row], label: str = "path") -> Table:
        shown = ranked(rows, self.by_growth, self.limit)
        side = [measure for measure in MEASURES if measure != self.measure
                and any(self.side_cell(row.pair, measure) for row in shown)
                # With as many calls as before, this would repeat the percentage.
                and not (measure == "call" and self.measure == "total"
                         and all(" -> " not in calls_cell(row.pair) for row in shown))]
        headings = [MEASURES[measure] if measure in ("call", "item") else measure for measure in side]
        is_judged = any(evidence_cell(row) for row in shown)
        lines = [[*self.main_cells(row.pair), *(self.side_cell(row.pair, measure) for measure in side),
                  calls_cell(row.pair), *[evidence_cell(row)] * is_judged, path_cell(row.pair)]
                 for row in shown]
        return Table(title, [*FIGURES, *headings, "calls", *["evidence"] * is_judged, label], lines,
                     omitted=len(rows) - len(shown))


def evidence_cell(row: Row) -> str:
    is_compared = row.pair.old and row.pair.new and (row.change or row.finding)
    return evidence(row.finding) if is_compared else ""


def calls_cell(pair: Pair) -> str:
    return " -> ".join(dict.fromkeys(
        amount(Figure(scope.calls, scope.estimated_calls > 0), False)
        + (f"+{readable(scope.open_calls)} open" if scope.open_calls else "")
        for scope in (pair.old, pair.new) if scope))


def path_cell(pair: Pair) -> str:
    return printable(f"{label_of(pair.old_path)} -> {pair.label}" if pair.has_moved else pair.label)


def change_cells(old: float, new: float, is_time: bool, estimated: bool = False) -> list[str]:
    return [amount(Figure(old, estimated), is_time), amount(Figure(new, estimated), is_time),
            amount(Figure(new - old, estimated), is_time, signed=True),
            percentage(Figure(growth(old, new), estimated))]


def latencies_of(noise: Noise, pair: Pair) -> Iterator[Wait]:
    tasks = [scope if scope and scope.latency else None for scope in (pair.old, pair.new)]
    if task := tasks[1] or tasks[0]:
        for name in PERCENTILES:
            old, new = (getattr(side.latency, name) if side else None for side in tasks)
            change = ((new or 0) - (old or 0)) * task.calls
            finding = (noise.latency_finding(pair, name) if all(tasks)
                       else Finding("gone" if new is None else "new", 0, 0, change))
            yield Wait(pair, change, finding, f"latency {name}", old, new)


def wait_cells(wait: Wait) -> list[str]:
    if wait.old is not None and wait.new is not None:
        return [*change_cells(wait.old, wait.new, True), evidence(wait.finding)]
    return [*("" if value is None else readable(value, True) for value in (wait.old, wait.new)), "",
            "gone" if wait.new is None else "new", ""]


def waits_of(noise: Noise, pair: Pair, shown_event: str) -> Iterator[Wait]:
    yield from latencies_of(noise, pair)
    for event in WAITS:
        if event != shown_event and event in noise.comparison.common_events:
            before, after = figure(pair.old, event, "self"), figure(pair.new, event, "self")
            if before and after and before != after:
                yield Wait(pair, after.value - before.value, noise.finding(pair, event, "self"),
                           event, before.value, after.value)


def waiting_table(view: View) -> Table:
    waits = [wait for pair in view.noise.comparison.paths
             for wait in waits_of(view.noise, pair, view.event) if wait.change]
    rows = [[*wait_cells(wait), wait.what, printable(wait.pair.label)]
            for wait in ranked(waits, view.by_growth, view.limit)]
    return Table("Latency, and waiting without inner scopes",
                 [*FIGURES, "evidence", "figure", "path"], rows, 2, len(waits) - len(rows))


def functions_table(view: View) -> Table:
    comparison = view.noise.comparison
    changes = [change for pair in comparison.paths for change in compare_functions(comparison, pair)
               if change.change]
    rows = [[*change_cells(change.old.cost, change.new.cost, change.is_time, estimated=True),
             f"{readable(change.old.samples)} -> {readable(change.new.samples)}", change.verdict,
             printable(change.pair.label), printable(change.name)]
            for change in ranked(changes, view.by_growth, view.limit)]
    sampled = printable(comparison.new.sampling.event) if comparison.new.sampling else ""
    return Table(f"Functions: {sampled}, estimated from samples",
                 [*FIGURES, "samples", "evidence", "path", "function"], rows, 2,
                 len(changes) - len(rows))


def every_event(noise: Noise) -> Table:
    comparison = noise.comparison
    outermost = comparison.outermost()
    rows = []
    for event in comparison.common_events:
        view = View(noise, event, "total")
        whole = view.row(comparison.whole, outermost)
        if event in WAITS and all(figure(run, event, "total") == (0, False)
                                  for run in (comparison.whole.old, comparison.whole.new)):
            continue
        place = ""
        if whole.finding:
            [most] = ranked(list(map(View(noise, event, "self").row, comparison.paths)), False, 1)
            place = printable(most.pair.label) if most.change else ""
        rows.append([*view.main_cells(comparison.whole), evidence_cell(whole),
                     printable(comparison.events[event].name), place])
    return Table("All scopes together", [*FIGURES, "evidence", "event", "changed most in"], rows, 2)


def explain_marks(tables: list[Table]) -> Iterator[str]:
    cells = {cell for table in tables for row in table.rows for cell in row[:-table.name_columns]}
    if "noise" in cells:
        yield "noise marks a change that two runs of one program could show."
    if any("~" in cell for cell in cells):
        yield "~ marks an estimate, from samples or from the part of a scope that was counted."
    if any(cell.rstrip("!") == "-" for cell in cells):
        yield "- stands for a figure that is missing, which is not the same as 0."
    if any(cell.endswith("!") for cell in cells):
        yield "! marks a figure that lacks the scope's dropped calls."
    if any(" open" in cell for cell in cells):
        yield "Open calls are in no figure of their scope, though what ended inside them is listed."
    if any(table.omitted for table in tables):
        yield "--limit 0 shows the rows that are omitted."


def repeated_names(comparison: Comparison) -> list[str]:
    return [name for name, pairs in comparison.paths_by_name.items() if len(pairs) > 1]


def summarise(noise: Noise, event: str, measure: str, by_growth: bool, limit: int | None) -> Summary:
    comparison = noise.comparison
    name = printable(comparison.events[event].name)
    view = View(noise, event, measure, by_growth, limit)
    what = f"{name} {MEASURES[measure]}"

    changed, moved, lacking, same = [], [], [], []
    for pair in comparison.paths:
        if pair.has_moved:
            moved.append(view.row(pair))
        elif pair.old and pair.new and pair.has(measure):
            change = pair.change(event, measure)
            if not change:
                lacking.append(view.row(pair))
            elif change.value or view.differs(pair) or pair.has_more_open:
                changed.append(view.row(pair))
            else:
                same.append(change)
    names = [view.row(total, comparison.outermost(repeated))
             for repeated in repeated_names(comparison)
             if (total := comparison.name_total(repeated)).has(measure)
             and (view.differs(total) or not total.change(event, measure))]
    came, went = ([view.row(pair) for pair in comparison.paths if not getattr(pair, side)]
                  for side in ("old", "new"))
    tables = [view.table(f"Paths that changed: {what}", changed),
              view.table("Paths that moved", moved), view.table("Paths that came", came),
              view.table("Paths that went", went),
              view.table("Paths that cannot be compared", lacking),
              waiting_table(view), functions_table(view),
              view.table("Names, over all their paths", names, "name"), every_event(noise)]
    tables = [table for table in tables if table.rows]

    notes = list(explain_marks(tables))
    if same:
        estimates = sum(change.estimated for change in same)
        notes.insert(0, f"Paths with the same {name} in both: {len(same)}"
                     + (f", of which {estimates} by estimate." if estimates else "."))
    return Summary(printable(f"{comparison.old.file} -> {comparison.new.file}, by ") + what,
                   [printable(warning) for warning in noise.warnings()], tables, notes)
