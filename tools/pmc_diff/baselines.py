"""Reads and compares two baseline files, with the functions in the .details file beside each."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from pmc_diff.cells import amount, percentage, printable
from pmc_diff.compare import Figure
from pmc_diff.gate import FAILED, PASSED, UNDECIDED, Verdict
from pmc_diff.report import Refusal, event_key
from pmc_diff.summary import Summary, Table

FUNCTIONS_KEPT = 200  # for each entry; lighter ones are missing from the details
FUNCTIONS_SHOWN = 3  # that grew, and as many that shrank
TIMES = ("wall-time", "task-clock", "cpu-clock", "blocked-time", "preempted-time")
NUMBER = re.compile(r"(\d[\d'_]*)?\.?\d+([eE][-+]?\d\d?)?")


class Identity(NamedTuple):
    name: str
    event: str
    key: str


class Entry(NamedTuple):
    value: float
    details: list[str]


class Baseline(NamedTuple):
    file: str
    values: dict[Identity, float]
    details: dict[Identity, Entry]

    def costs(self, identity: Identity, of_parts: bool) -> dict[str, float] | None:
        """By function, or by part of estimated-cycles. None if the details lack the entry."""
        if self.values[identity] == 0:
            return {}
        entry = self.details.get(identity)
        if entry is None or entry.value != self.values[identity]:
            return None
        pattern = re.compile(("part " if of_parts else "") + r"([\d.]+) (.*)")
        found = filter(None, map(pattern.fullmatch, entry.details))
        return {cost[2]: float(cost[1]) for cost in found} or None


def is_baseline(content: bytes) -> bool:
    return re.match(rb"(\xef\xbb\xbf)?(\s|#[^\r\n]*[\r\n])*pmc-baseline\s", content, re.I) is not None


def read_entries(file: str, content: bytes, of_details: bool) -> dict[Identity, Entry]:
    lines = re.split(r"\r\n|\r|\n", content.decode("utf-8-sig", "backslashreplace"))
    if lines[-1].startswith("> "):
        lines.pop()  # a recording was killed as it wrote this
    entries: dict[Identity, Entry] = {}
    version: list[str] = []
    comments: list[str] = []  # the details have their fields there if they start as a baseline does
    for number, line in enumerate((line.strip() for line in lines), 1):
        if re.match(r"([<=>|])\1{6}", line):
            raise Refusal(f"{file}, line {number}: a merge conflict marker; resolve the conflict")
        if line.startswith("#"):
            comments.append(line[1:].strip())
        elif line and not version:
            version, comments = line.lower().split(), []
            if version[1:] != ["1"]:
                raise Refusal(f"{file} starts with '{line[:40]}'; this pmc-diff reads format 1")
        elif line:
            fields = line.removeprefix(">").split("|", 3)
            value, *details = fields[-1].strip().split(" | ")
            if len(fields) < 4 or not NUMBER.fullmatch(value):
                raise Refusal(f"{file}, line {number}: an entry has the form "
                              "'name | event | key | value'")
            event, key = (" ".join(field.lower().split()) for field in fields[1:3])
            identity = Identity(fields[0].strip(), event, key)
            entry = Entry(float(re.sub("['_]", "", value)), details or comments)
            if not of_details and line[0] != ">" and entries.get(identity, entry).value != entry.value:
                raise Refusal(f"{file}, line {number}: an earlier line gives this entry another value")
            entries[identity], comments = entry, []
    return entries


def read_baseline(file: str, content: bytes) -> Baseline:
    if content.strip() and not is_baseline(content):
        raise Refusal(f"{file} is not a baseline, and the other file is")
    try:
        with open(f"{file}.details", "rb") as stream:
            details = read_entries(f"{file}.details", stream.read(), True)
    except (OSError, Refusal):
        details = {}  # the summary says which entries it cannot explain
    entries = read_entries(file, content, False)
    return Baseline(file, {identity: entry.value for identity, entry in entries.items()}, details)


def percent_between(old: float, new: float) -> float:
    return 100 * (new - old) / old if old else math.inf


def change_cells(old: float | None, new: float | None, event: str) -> list[str]:
    def shown(value: float | None, signed: bool = False) -> str:
        is_time = event.split()[0].split(":")[0] in TIMES
        return "" if value is None else amount(Figure(value, False), is_time, signed)

    percent = ("new" if old is None else "gone" if new is None
               else percentage(Figure(percent_between(old, new), False)))
    return [shown(old), shown(new), shown((new or 0) - (old or 0), True), percent]


class BaselineComparison:
    def __init__(self, old: Baseline, new: Baseline, typed_event: str | None) -> None:
        self.old, self.new = old, new
        self.entries = sorted(
            identity for identity in {**old.values, **new.values} if typed_event is None
            or event_key(typed_event) in (identity.event, identity.event.split()[0]))
        if typed_event is not None and not self.entries:
            raise Refusal(f"cannot compare {typed_event}: neither baseline has it")
        self.common = [entry for entry in self.entries if entry in old.values and entry in new.values]
        self.changed = sorted((entry for entry in self.common if old.values[entry] != new.values[entry]),
                              key=lambda entry: -abs(self.percent(entry)))
        # One runner's keys differ only in how each event was counted.
        self.shows_keys = len({re.sub(r" (gated|stepped|counted|rev=\d+)", "", entry.key)
                               for entry in self.entries}) > 1

    def percent(self, entry: Identity) -> float:
        return percent_between(self.old.values[entry], self.new.values[entry])

    def labels(self, entry: Identity) -> list[str]:
        return [printable(field) for field in (entry if self.shows_keys else entry[:2])]

    def table(self, title: str, rows: list[list[str]], last: list[str], omitted: int = 0) -> Table:
        names = ["name", "event", *(["key"] if self.shows_keys else []), *last]
        return Table(title, ["old", "new", "change", "%", *names], rows, len(names), omitted)

    def entry_table(self, title: str, entries: list[Identity], limit: int | None) -> Table:
        rows = [[*change_cells(self.old.values.get(entry), self.new.values.get(entry), entry.event),
                 *self.labels(entry)] for entry in entries[:limit]]
        return self.table(title, rows, [], len(entries) - len(rows))

    def cost_rows(self, entry: Identity, of_parts: bool) -> Iterator[list[str]]:
        old, new = self.old.costs(entry, of_parts), self.new.costs(entry, of_parts)
        if old is None or new is None:
            return
        growth = {name: new.get(name, 0) - old.get(name, 0) for name in {**new, **old}}
        # Where a list was cut short, a function that it lacks may have had up to its least count.
        unsure = {name for name in growth for costs in (old, new) if name not in costs
                  and len(costs) >= FUNCTIONS_KEPT and abs(growth[name]) <= 2 * min(costs.values())}
        ranked = sorted(growth.keys() - unsure, key=lambda name: (-growth[name], name))
        grew = [name for name in ranked[:FUNCTIONS_SHOWN] if growth[name] > 0]
        shrank = [name for name in ranked[::-1][:FUNCTIONS_SHOWN] if growth[name] < 0]
        for name in grew + shrank if self.percent(entry) > 0 else shrank + grew:
            yield [*change_cells(old.get(name), new.get(name), entry.event), *self.labels(entry),
                   printable(name)]

    def summary(self, limit: int | None) -> Summary:
        shown = self.changed[:limit]
        came, went = ([entry for entry in self.entries if entry not in other.values]
                      for other in (self.old, self.new))
        tables = [self.entry_table("Entries that changed", self.changed, limit),
                  self.table("Parts of estimated-cycles that changed most",
                             [row for entry in shown for row in self.cost_rows(entry, True)], ["part"]),
                  self.table("Functions that changed most",
                             [row for entry in shown for row in self.cost_rows(entry, False)],
                             ["function"]),
                  self.entry_table("Entries that came", came, limit),
                  self.entry_table("Entries that went", went, limit)]
        warnings = [f"{side.file}.details lacks the functions of some entries."
                    for side in (self.old, self.new)
                    if any(" stepped" in entry.key and side.costs(entry, False) is None
                           for entry in shown)]
        if {entry[:2] for entry in came} & {entry[:2] for entry in went}:
            warnings.append("Some entries have other keys in the two files, and so cannot be compared.")
        notes = [f"Entries that are the same in both: {len(self.common) - len(self.changed)}."]
        if any(table.omitted for table in tables):
            notes.append("--limit 0 shows the rows that are omitted.")
        return Summary(printable(f"{self.old.file} -> {self.new.file}"),
                       [printable(warning) for warning in warnings],
                       [table for table in tables if table.rows], notes)

    def judge(self, threshold: float) -> Verdict:
        over = [entry for entry in self.changed if self.percent(entry) > threshold]
        if over:
            worst = over[0]
            old, new, _, percent = change_cells(self.old.values[worst], self.new.values[worst],
                                                worst.event)
            return Verdict(FAILED, printable(f"{worst.event} grew by more than {threshold:g}% in "
                                             f"{worst.name}: {old} -> {new} ({percent})")
                           + (f"; other entries past the threshold: {len(over) - 1}" if over[1:] else ""))
        compared = {entry[:2] for entry in self.common}
        in_old = {entry[:2] for entry in self.old.values}
        lost = [entry for entry in self.entries
                if entry in self.new.values and entry[:2] in in_old and entry[:2] not in compared]
        if lost or not compared:
            cause = f"{lost[0].name} has another key" if lost else "no entry is in both files"
            return Verdict(UNDECIDED, f"cannot apply the threshold: {printable(cause)}")
        return Verdict(PASSED, f"no entry grew by more than {threshold:g}%")
