"""What the table and Markdown both show: a few titled tables, and notes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pmc_diff.cells import amount, percentage, printable, readable
from pmc_diff.compare import MEASURES, Comparison, Pair, figure
from pmc_diff.report import Scope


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


@dataclass
class View:
    """One event, measured in one way."""

    event: str
    measure: str
    is_time: bool
    limit: int | None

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

    def size(self, pair: Pair) -> float:
        change = pair.change(self.event, self.measure)
        return abs(change.value) if change else 0

    def differs(self, pair: Pair) -> bool:
        changes = (pair.change(self.event, measure) for measure in MEASURES)
        return any(change and change.value for change in changes)

    def table(self, title: str, pairs: list[Pair], label: str = "path") -> Table:
        # Where a change passes up unaltered, the innermost path is where it was made.
        shown = sorted(pairs, key=lambda pair: (-self.size(pair), -len(pair.label)))[:self.limit]
        side = [measure for measure in MEASURES if measure != self.measure
                and any(self.side_cell(pair, measure) for pair in shown)]
        headings = [MEASURES[measure] if measure in ("call", "item") else measure for measure in side]
        rows = [[*self.main_cells(pair), *(self.side_cell(pair, measure) for measure in side),
                 calls_cell(pair), printable(pair.label)] for pair in shown]
        return Table(title, ["old", "new", "change", "%", *headings, "calls", label], rows,
                     omitted=len(pairs) - len(shown))


def calls_cell(pair: Pair) -> str:
    calls = dict.fromkeys(scope.calls for scope in (pair.old, pair.new) if scope)
    return " -> ".join(map(readable, calls))


def every_event(comparison: Comparison) -> Table:
    rows = []
    for event in comparison.common_events:
        view = View(event, "self", comparison.events[event].is_time, None)
        most = max(comparison.paths, key=view.size)
        view_of_run = View(event, "total", view.is_time, None)
        rows.append([*view_of_run.main_cells(comparison.whole),
                     printable(comparison.events[event].name),
                     printable(most.label) if view.size(most) else ""])
    return Table("All scopes together", ["old", "new", "change", "%", "event", "changed most in"],
                 rows, name_columns=2)


def explain_marks(tables: list[Table]) -> Iterator[str]:
    cells = {cell for table in tables for row in table.rows for cell in row[:-table.name_columns]}
    if any(cell.startswith("~") for cell in cells):
        yield "~ marks an estimate, scaled up from the part of a scope that was counted."
    if any(cell.rstrip("!") == "-" for cell in cells):
        yield "- stands for a figure that is missing, which is not the same as 0."
    if any(cell.endswith("!") for cell in cells):
        yield "! marks a figure that lacks the scope's dropped calls."
    if any(table.omitted for table in tables):
        yield "The rows that are left out changed least; --limit 0 shows them."


def summarise(comparison: Comparison, event: str, measure: str, limit: int | None) -> Summary:
    described = comparison.events[event]
    view = View(event, measure, described.is_time, limit)
    what = f"{printable(described.name)} {MEASURES[measure]}"

    both = [pair for pair in comparison.paths if pair.old and pair.new and pair.has(measure)]
    compared = [pair for pair in both if pair.change(event, measure)]
    changed = [pair for pair in compared if view.differs(pair)]
    names = [pair for pair in comparison.repeated_names() if pair.has(measure)
             and (view.differs(pair) or not pair.change(event, measure))]
    tables = [view.table(f"Paths that changed: {what}", changed),
              view.table("Paths that came", [pair for pair in comparison.paths if not pair.old]),
              view.table("Paths that went", [pair for pair in comparison.paths if not pair.new]),
              view.table("Paths that cannot be compared",
                         [pair for pair in both if not pair.change(event, measure)]),
              view.table("Names, over all their paths", names, "name"),
              every_event(comparison)]
    tables = [table for table in tables if table.rows]

    notes = list(explain_marks(tables))
    if len(changed) < len(compared):
        same = [pair.change(event, measure) for pair in compared if not view.differs(pair)]
        estimates = sum(1 for change in same if change and change.estimated)
        notes.insert(0, f"Paths with the same {printable(described.name)} in both: {len(same)}"
                     + (f", of which {estimates} by estimate." if estimates else "."))
    return Summary(printable(f"{comparison.old.file} -> {comparison.new.file}, by ") + what,
                   [printable(warning) for warning in comparison.warnings()], tables, notes)
