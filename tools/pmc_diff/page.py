"""The HTML report of a comparison.

include/pmc/detail/report/formats/html.hpp describes the page's data. Here a path has a row for each
run that has it, in place of one for each thread name.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator

from pmc_diff.bundle import page_around_data
from pmc_diff.cells import printable
from pmc_diff.compare import Comparison
from pmc_diff.report import Count, Path, Scope

NEW_RUN, OLD_RUN = 0, 1
NOT_COUNTED, EXACT, ESTIMATED, ESTIMATED_SELF = 1, 4, 5, 6
COLUMN_OF_MEASURE = {"total": "change", "self": "in self", "call": "per call", "item": "per item"}
DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


def packed(*numbers: int) -> str:
    text = ""
    for number in numbers:
        while number >= 32:
            text += DIGITS[32 + number % 32]
            number //= 32
        text += DIGITS[number]
    return text


def packed_count(count: Count | None) -> str:
    """Without the coverage and the distribution, which a comparison does not show."""
    if count is None:
        return packed(NOT_COUNTED)
    own = 0 if count.self is None else 1 if count.self == count.total else count.self + 2
    if count.estimated:
        return packed(ESTIMATED, count.total, 0, own, 0)
    return packed(ESTIMATED_SELF if count.self_estimated else EXACT, count.total, own, 0)


def packed_path(name: int, depth: int, rows: dict[int, Scope], events: list[str]) -> str:
    place = packed(name, depth, len(rows)) + "".join(
        packed(run, row.calls, row.calls - row.outer_calls, row.dropped, 0, row.items)
        for run, row in rows.items())
    counts = ["".join([packed_count(row.counts.get(event)) for row in rows.values()])
              for event in events]
    return " ".join([place, "", *counts])


def depth_first(paths: list[Path]) -> Iterator[Path]:
    """Each of the paths once, and any that lead to them."""
    children: dict[Path, dict[Path, None]] = defaultdict(dict)
    for path in paths:
        while path and path not in children[path[:-1]]:
            children[path[:-1]][path] = None
            path = path[:-1]
    waiting = list(reversed(children[()]))
    while waiting:
        path = waiting.pop()
        yield path
        waiting += reversed(children[path])


def distinct_names(names: list[str]) -> list[str]:
    shown: dict[str, None] = {}
    for name in names:
        wanted = candidate = printable(name) or "(unnamed)"
        uses = 1
        while candidate in shown:
            uses += 1
            candidate = f"{wanted} #{uses}"
        shown[candidate] = None
    return list(shown)


def as_page(comparison: Comparison, event: str, measure: str) -> str:
    """The page opens on `event`, sorted by `measure`."""
    runs = {NEW_RUN: comparison.new.scopes, OLD_RUN: comparison.old.scopes}
    events = list(comparison.events)
    names: dict[str, int] = {}
    paths = [packed_path(names.setdefault(path[-1], len(names)), len(path) - 1,
                         {run: scopes[path] for run, scopes in runs.items() if path in scopes},
                         events)
             for path in depth_first([*runs[NEW_RUN], *runs[OLD_RUN]])]
    missing = defaultdict(list)
    for described in comparison.events.values():
        if described.reason:
            missing[described.reason].append(described.name)
    data = {
        "comparison": {"old": printable(comparison.old.file),
                       "new": printable(comparison.new.file), "sort": COLUMN_OF_MEASURE[measure]},
        "lead": events.index(event),
        "events": [{"name": printable(described.name), "unit": "ns" if described.is_time else "",
                    "source": described.source, "reason": printable(described.reason),
                    "counted": comparison.old.has_counts(key) or comparison.new.has_counts(key)}
                   for key, described in comparison.events.items()],
        "sums": [{"key": "items", "noun": "item"}],
        "hasEstimates": any(count.estimated for scopes in runs.values() for scope in scopes.values()
                            for count in scope.counts.values()),
        "paths": paths,
        "threads": [],
        "names": distinct_names(list(names)),
        "warnings": [printable(warning) for warning in comparison.warnings()],
        "notes": [printable(f"Missing: {', '.join(affected)}. Cause: {reason}.")
                  for reason, affected in missing.items()],
    }
    before, after = page_around_data()
    # With no < in the data, no name can end the script element or start a comment.
    return before + json.dumps(data, separators=(",", ":")).replace("<", "\\u003c") + after
