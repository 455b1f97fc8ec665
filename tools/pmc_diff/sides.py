"""One side of a comparison: a report, or the median of several runs of one program."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from statistics import median_low

from pmc_diff.report import (Count, Path, Percentiles, Refusal, Report, Scope, read_json,
                             read_report)


def files_in(names: list[str]) -> list[str]:
    """A directory stands for the JSON files in it."""
    files = []
    for name in names:
        try:
            inside = sorted(file for file in os.listdir(name) if file.lower().endswith(".json"))
        except OSError:
            files.append(name)  # reading it tells what is wrong, if anything is
            continue
        if not inside:
            raise Refusal(f"{name} is a directory with no .json file in it")
        files += [os.path.join(name, file) for file in inside]
    return files


def median_percentiles(runs: list[Percentiles | None]) -> Percentiles | None:
    known = [run for run in runs if run]
    if len(known) < len(runs):
        return None
    return Percentiles._make(median_low(values) for values in zip(*known))


def median_with_zeros(values: Iterable[int], absences: int) -> int:
    return median_low([*values, *[0] * absences])


def median_count(runs: list[Count], absences: int) -> Count:
    own = [run.self for run in runs if run.self is not None]
    return Count(median_with_zeros((run.total for run in runs), absences),
                 median_with_zeros(own, absences) if len(own) == len(runs) else None,
                 any(run.estimated for run in runs), any(run.self_estimated for run in runs),
                 median_percentiles([run.per_call for run in runs]))


def median_scope(runs: list[Scope], absences: int = 0) -> Scope:
    """It has only the counts that every run has. It cost nothing in the runs that lack it."""
    counts = {event: median_count([run.counts[event] for run in runs], absences)
              for event in runs[0].counts if all(event in run.counts for run in runs)}
    calls, outer_calls, items = (median_with_zeros(values, absences) for values in zip(
        *((run.calls, run.outer_calls, run.items) for run in runs)))
    return Scope(calls, outer_calls, max(run.dropped for run in runs), items, counts,
                 median_percentiles([run.latency for run in runs]),
                 open_calls=max(run.open_calls for run in runs),
                 oldest_open=max(run.oldest_open for run in runs),
                 threads=max(run.threads for run in runs),
                 estimated_calls=min(calls, max(run.estimated_calls for run in runs)),
                 runs=tuple(runs))


def read_side(files: list[str], contents: list[bytes]) -> Report:
    first, *others = reports = [read_report(file, read_json(file, content))
                                for file, content in zip(files, contents)]
    if not others:
        return first
    for other in others:
        if other.events.keys() != first.events.keys() or other.sampling != first.sampling:
            raise Refusal(f"{first.file} and {other.file} are on one side, but were made with other "
                          "events or sampling")
    runs: dict[Path, list[Scope]] = defaultdict(list)
    for report in reports:
        for path, scope in report.scopes.items():
            runs[path].append(scope)
    machine = {key: " and ".join(dict.fromkeys(report.machine.get(key, value) for report in reports))
               for key, value in first.machine.items()}
    return Report(f"{first.file} and {len(others)} more", machine, first.events,
                  {path: median_scope(scopes, len(reports) - len(scopes))
                   for path, scopes in runs.items() if 2 * len(scopes) > len(reports)},
                  max(report.unrecorded_calls for report in reports),
                  list(dict.fromkeys(note for report in reports for note in report.notes)),
                  first.sampling,
                  {path: median_scope(scopes) for path, scopes in runs.items()
                   if len(scopes) < len(reports)})
