// The change between two runs, for the page that pmc-diff writes.
import {outerCalls, root, selfOf, totalOf, totalOrInside} from './model.js';
import {divided, missing, percent, readable, tilde} from './numbers.js';
import {report} from './packed.js';

export const comparing = report.comparison !== undefined;
export const newRun = 0;
export const oldRun = 1;

// What can be compared: each gives a scope's amount of an event in one run.
export const measures = {
  total: totalOrInside,
  self: selfOf,
  perCall: (scope, event, run) => divided(totalOf(scope, event, run), outerCalls(scope.row(run))),
  perItem: (scope, event, run) => divided(totalOf(scope, event, run), scope.row(run)?.items),
};

const isIn = (scope, run) => scope === root || scope.row(run) !== undefined;

// `value` is the difference, and is undefined unless both sides are known, whole and alike.
export function changeOf(scope, event, measure = measures.total) {
  const isSum = measure === measures.total || measure === measures.self;
  const [before, after] = [oldRun, newRun].map(run => {
    if (isIn(scope, run)) return measure(scope, event, run);
    // A scope that did not run cost nothing, if the run counted this event at all.
    return isSum && root.amount(event, run).value !== undefined ? {value: 0} : {};
  });
  const fate = !isIn(scope, oldRun) ? 'new' : !isIn(scope, newRun) ? 'gone' : undefined;
  const known = [before, after].every(side => side.value !== undefined && !side.partial) &&
    (fate || before.inside === after.inside);
  const value = known ? after.value - before.value : undefined;
  return {before, after, value, ratio: value && value / before.value, fate};
}

const signed = ({before, after, value}, text) =>
  tilde(before, after) + (value > 0 ? '+' : value < 0 ? '−' : '') + text;

export const difference = (change, event) =>
  change.value === undefined ? missing : signed(change, readable(Math.abs(change.value), event));

export function relativeChange(change) {
  if (change.fate) return change.fate;
  if (change.value === undefined) return missing;
  if (change.ratio === Infinity) return 'from 0';
  if (change.ratio >= 9)
    return `${tilde(change.before, change.after)}×${readable(change.ratio + 1)}`;
  return signed(change, percent(Math.abs(change.ratio)));
}

// The class that colours a change.
export const trend = change => change.value > 0 ? 'rose' : change.value < 0 ? 'fell' : '';
