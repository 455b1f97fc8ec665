"""Compares the functions that samples found in a scope, by what each is estimated to have cost."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from pmc_diff.compare import Comparison, Pair, figure
from pmc_diff.noise import Finding, is_beyond, runs_of
from pmc_diff.report import Sampling, Scope, event_key

DEVIATIONS = 3.5  # that a change must exceed, of the error that comes from taking samples
DRIFT = 1.3  # how much slower the same code can run in another run


class Cost(NamedTuple):
    samples: int  # in all runs
    runs: list[float]
    variance: float  # of the cost, from taking samples

    @property
    def cost(self) -> float:
        return sum(self.runs) / len(self.runs)


class FunctionChange(NamedTuple):
    pair: Pair
    change: float
    finding: Finding | None
    name: str
    old: Cost
    new: Cost
    is_time: bool
    verdict: str


def cost_of_sample(scope: Scope, sampling: Sampling) -> float | None:
    """The scope's own count, divided among its samples, since the kernel throttles them at times.

    A clock's period is better, as the scope's time may include the kernel's and its samples not.
    """
    event = "task-clock" if sampling.is_of_time else re.split("[:/]", event_key(sampling.event))[0]
    own = figure(scope, event_key(sampling.event), "self") or figure(scope, event, "self")
    if not own or (sampling.is_of_time and sampling.period):
        return sampling.period or None
    return own.value / max(1, sum((scope.samples or {}).values()))


def costs_in(scope: Scope | None, sampling: Sampling, names: set[str]) -> dict[str, Cost] | None:
    if scope is None:
        return dict.fromkeys(names, Cost(0, [0], 0))
    runs = [run.samples or {} for run in runs_of(scope)]
    weights = [weight for run in runs_of(scope)
               if (weight := cost_of_sample(run, sampling)) is not None]
    if len(weights) < len(runs):
        return None
    clumping = max(sum(samples.values()) / run.effective_samples if run.effective_samples else 1
                   for run, samples in zip(runs_of(scope), runs))
    costs = {}
    for name in names:
        samples = sum(run.get(name, 0) for run in runs)
        # The variance of a number of samples is about that number, and 0 samples may hide one.
        costs[name] = Cost(samples, [run.get(name, 0) * weight for run, weight in zip(runs, weights)],
                           max(clumping, samples) * clumping * (max(weights) / len(runs)) ** 2)
    return costs


def compare_functions(comparison: Comparison, pair: Pair) -> Iterator[FunctionChange]:
    before, after = comparison.old.sampling, comparison.new.sampling
    if not before or not after or (before.event, before.revision) != (after.event, after.revision):
        return
    names = {name for scope in (pair.old, pair.new) if scope for run in runs_of(scope)
             for name in run.samples or ()} - {"[not sampled]"}
    old_costs, new_costs = costs_in(pair.old, before, names), costs_in(pair.new, after, names)
    if not old_costs or not new_costs:
        return
    for name in sorted(names):
        old, new = old_costs[name], new_costs[name]
        change = new.cost - old.cost
        error = math.sqrt(old.variance + new.variance)
        is_resolved = abs(change) > DEVIATIONS * error
        is_real = is_resolved and is_beyond(old.runs, new.runs, DRIFT, 2 * error)
        is_vague = not is_resolved and DEVIATIONS * error > (DRIFT - 1) * min(old.cost, new.cost)
        yield FunctionChange(pair, change,
                             Finding("samples", old.cost, new.cost, change) if is_real else None,
                             name, old, new, after.is_of_time,
                             "samples" if is_real else "too few" if is_vague else "noise")
