"""The HTML report of a comparison.

include/pmc/detail/report/formats/html.hpp describes the page's data. Here a path has a row for each
run that has it, in place of one for each thread name. What pmc-diff has concluded is in
`comparison`, which web/comparison.js reads.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pmc_diff.bundle import page_around_data
from pmc_diff.cells import evidence, printable
from pmc_diff.compare import MEASURES, Pair
from pmc_diff.functions import compare_functions
from pmc_diff.noise import Noise
from pmc_diff.report import Count, Path, Scope
from pmc_diff.summary import latencies_of, ranked, repeated_names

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


def packed_details(row: Scope) -> str:
    """Of the six lists, only that of open calls is filled."""
    running = (1, row.open_calls, row.oldest_open) if row.open_calls else (0,)
    return packed(0, 0, *running, 0, 0, 0)


def packed_path(name: int, depth: int, rows: dict[int, Scope], events: list[str]) -> str:
    place = packed(name, depth, len(rows)) + "".join(
        packed(run, row.calls, row.calls - row.outer_calls, row.dropped, 0, row.items,
               row.estimated_calls)
        for run, row in rows.items())
    has_open = any(row.open_calls for row in rows.values())
    details = "".join(map(packed_details, rows.values())) if has_open else ""
    counts = ["".join([packed_count(row.counts.get(event)) for row in rows.values()])
              for event in events]
    return " ".join([place, details, *counts])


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


def conclusions(noise: Noise, pair: Pair, parts: list[Pair] | None = None) -> dict[str, Any]:
    """The changes that are borne out, by event and measure, and those of latency and functions."""
    if not pair.old or not pair.new:
        found: dict[str, Any] = {}
    else:
        found = {"findings": {
            f"{index} {measure}": [evidence(finding), finding.amount]
            for index, event in enumerate(noise.comparison.events)
            if pair.old.counts.get(event) != pair.new.counts.get(event)
            or pair.old.calls != pair.new.calls or pair.old.items != pair.new.items
            for measure in MEASURES if (finding := noise.finding(pair, event, measure, parts))}}
    found["latency"] = [[wait.what, wait.old, wait.new, wait.finding and wait.finding.amount]
                        for wait in latencies_of(noise, pair)]
    found["functions"] = [
        [printable(change.name), change.old.cost, change.new.cost, change.verdict]
        for change in ranked(list(compare_functions(noise.comparison, pair)), False, None)]
    return {key: value for key, value in found.items() if value}


def comparison_data(noise: Noise, listed: list[Path], shown_names: dict[str, str]) -> dict[str, Any]:
    comparison = noise.comparison
    ids = {path: at + 1 for at, path in enumerate(listed)}
    paths = {0: conclusions(noise, comparison.whole, comparison.outermost())}
    for pair in comparison.paths:
        paths[ids[pair.new_path or pair.old_path]] = found = conclusions(noise, pair)
        if pair.has_moved:
            found["movedFrom"] = ids[pair.old_path]
            paths[ids[pair.old_path]] = {"movedTo": ids[pair.new_path]}
    sampling = comparison.new.sampling
    return {"old": printable(comparison.old.file), "new": printable(comparison.new.file),
            "sampled": sampling and {"name": printable(sampling.event),
                                     "unit": "ns" if sampling.is_of_time else ""},
            "paths": {at: found for at, found in paths.items() if found},
            "names": [[shown_names[name],
                       conclusions(noise, comparison.name_total(name), comparison.outermost(name))]
                      for name in repeated_names(comparison)]}


def as_page(noise: Noise, event: str, measure: str, by_growth: bool) -> str:
    """The page opens on `event`, sorted by `measure` or by growth."""
    comparison = noise.comparison
    runs = {NEW_RUN: comparison.new.scopes, OLD_RUN: comparison.old.scopes}
    events = list(comparison.events)
    names: dict[str, int] = {}
    listed = list(depth_first([*runs[NEW_RUN], *runs[OLD_RUN]]))
    paths = [packed_path(names.setdefault(path[-1], len(names)), len(path) - 1,
                         {run: scopes[path] for run, scopes in runs.items() if path in scopes},
                         events)
             for path in listed]
    shown_names = distinct_names(list(names))
    missing = defaultdict(list)
    for described in comparison.events.values():
        if described.reason:
            missing[described.reason].append(described.name)
    data = {
        "comparison": {**comparison_data(noise, listed, dict(zip(names, shown_names))),
                       "measure": measure, "column": COLUMN_OF_MEASURE[measure],
                       "sort": "growth" if by_growth else COLUMN_OF_MEASURE[measure]},
        "lead": events.index(event),
        "events": [{"name": printable(described.name), "unit": "ns" if described.is_time else "",
                    "source": described.source, "reason": printable(described.reason),
                    "counted": comparison.old.has_counts(key) or comparison.new.has_counts(key)}
                   for key, described in comparison.events.items()],
        "sums": [{"key": "items", "noun": "item"},
                 {"key": "estimated_calls", "noun": "estimated call"}],
        "hasEstimates": any(count.estimated for scopes in runs.values() for scope in scopes.values()
                            for count in scope.counts.values()),
        "paths": paths,
        "threads": [],
        "names": shown_names,
        "warnings": [printable(warning) for warning in noise.warnings()],
        "notes": [printable(f"Missing: {', '.join(affected)}. Cause: {reason}.")
                  for reason, affected in missing.items()],
    }
    before, after = page_around_data()
    # With no < in the data, no name can end the script element or start a comment.
    return before + json.dumps(data, separators=(",", ":")).replace("<", "\\u003c") + after
