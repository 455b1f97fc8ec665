"""Decides whether anything grew past a threshold. What was not measured never passes."""

from __future__ import annotations

from typing import NamedTuple

from pmc_diff.cells import amount, percentage, printable
from pmc_diff.compare import MEASURES, Comparison, Pair, figure

PASSED, FAILED, UNDECIDED = 0, 1, 2  # exit statuses


class Verdict(NamedTuple):
    status: int
    message: str


def is_minor(pair: Pair, whole: Pair, event: str, percent: float) -> bool:
    """Whether a path is known to be under that share of all scopes in both reports."""
    for scope, run in ((pair.old, whole.old), (pair.new, whole.new)):
        part, total = figure(scope, event, "total"), figure(run, event, "total")
        if not part or not total or 100 * part.value >= percent * total.value:
            return False
    return True


def judge(comparison: Comparison, event: str, measure: str, threshold: float,
          least_share: float) -> Verdict:
    described = comparison.events[event]
    what = f"{printable(described.name)} {MEASURES[measure]}"
    pairs = [pair for pair in comparison.paths
             if not is_minor(pair, comparison.whole, event, least_share)]
    if measure in ("total", "self"):
        pairs.append(comparison.whole)  # no other path would show the cost of a new root
    pairs = [pair for pair in pairs if pair.old and pair.new and pair.has(measure)]

    changes = [(pair.percent(event, measure), pair) for pair in pairs]
    measured = [(change, pair) for change, pair in changes if change]
    over = [(change, pair) for change, pair in measured if change.value > threshold]
    if over:
        change, worst = max(over, key=lambda entry: (entry[0].value, entry[1] != comparison.whole))
        old, new = (amount(figure(scope, event, measure), described.is_time)
                    for scope in (worst.old, worst.new))
        others = sum(pair not in (worst, comparison.whole) for _, pair in over)
        return Verdict(FAILED, f"{what} grew by more than {threshold:g}% in "
                       f"{printable(worst.label)}: {old} -> {new} ({percentage(change)})"
                       + (f"; other paths past the threshold: {others}" if others else ""))

    lacking = [pair for change, pair in changes if not change]
    if lacking:
        return Verdict(UNDECIDED, f"cannot apply the threshold: a report lacks {what} for "
                       f"{printable(lacking[0].label)}")
    dropping = [pair for pair in comparison.paths if pair.new and pair.new.dropped]
    if dropping:
        return Verdict(UNDECIDED, f"cannot apply the threshold: {printable(dropping[0].label)} has "
                       f"dropped calls in {printable(comparison.new.file)}, which are in no count")
    if not measured:
        return Verdict(UNDECIDED, f"cannot apply the threshold: no path has {what} in both reports")
    doubts = ", by estimate" if any(change.estimated for change, _ in measured) else ""
    return Verdict(PASSED, f"{what} grew by no more than {threshold:g}%{doubts}")
