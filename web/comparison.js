// The change between two runs, for the page that pmc-diff writes.
import {outerCalls, paths, root, selfOf, totalOf, totalOrInside} from './model.js';
import {divided, figure, missing, percent, readable, tilde} from './numbers.js';
import {report} from './packed.js';

export const comparing = report.comparison !== undefined;
export const newRun = 0;
export const oldRun = 1;
export const chosenMeasure = report.comparison?.measure; // by pmc-diff --by

// What can be compared: each gives a scope's amount of an event in one run.
export const measures = {
  total: totalOrInside,
  self: selfOf,
  call: (scope, event, run) => divided(totalOf(scope, event, run), outerCalls(scope.row(run))),
  item: (scope, event, run) => divided(totalOf(scope, event, run), scope.row(run)?.items),
};

const conclusionsByName = new Map(report.comparison?.names);

// What tools/pmc_diff/page.py has concluded about a path or a name.
export function conclusionsOn(scope) {
  if (!scope.paths) return report.comparison?.paths[scope.id] ?? {};
  const only = scope.paths.find(path => path.row(newRun)) ?? scope.paths[0];
  return conclusionsByName.get(scope.name) ?? conclusionsOn(only);
}

// The same scope in the other run, if it has moved.
export function counterpartOf(scope) {
  const {movedFrom, movedTo} = scope.paths ? {} : conclusionsOn(scope);
  return paths[(movedFrom ?? movedTo) - 1];
}

const isIn = (scope, run) => scope === root || scope.row(run) !== undefined;

export function fateOf(scope) {
  if (!comparing) return undefined;
  if (counterpartOf(scope)) return isIn(scope, newRun) ? 'moved' : 'moved away';
  if (isIn(scope, oldRun) === isIn(scope, newRun)) return undefined;
  return isIn(scope, newRun) ? 'new' : 'gone';
}

// Where a path has moved, its old figures go with it.
export const scopeIn = (scope, run) =>
  run === oldRun && fateOf(scope) === 'moved' ? counterpartOf(scope) : scope;

// What bears out a change, and how much of it. Undefined if it may be noise.
function findingOn(scope, event, measure, isInside) {
  const [evidence, amount] = conclusionsOn(scope).findings?.[`${event.index} ${measure}`] ?? [];
  if (!isInside || scope === root) return {evidence, amount};
  const sum = scope.children.reduce((all, child) => all + (changeOf(child, event).amount ?? 0), 0);
  return sum === 0 ? {} : {evidence: 'its paths', amount: sum};
}

// `value` is the difference, and is undefined unless both sides are known, whole and alike.
// `amount` is the part of it that is not noise.
export function changeOf(scope, event, measure = 'total') {
  const fate = fateOf(scope);
  const [before, after] = [oldRun, newRun].map(run => isIn(scopeIn(scope, run), run)
    ? measures[measure](scopeIn(scope, run), event, run) : {absent: true});
  if (before.absent || after.absent) {
    const present = before.absent ? after : before;
    // A scope that did not run cost nothing, if the run counted this event at all.
    const isKnown = ['total', 'self'].includes(measure) && fate !== 'moved away' &&
      present.value !== undefined && !present.partial &&
      root.amount(event, before.absent ? oldRun : newRun).value !== undefined;
    const value = isKnown ? (after.value ?? 0) - (before.value ?? 0) : undefined;
    return {before, after, value, amount: value, fate};
  }
  const isKnown = [before, after].every(side => side.value !== undefined && !side.partial) &&
    before.inside === after.inside;
  if (!isKnown) return {before, after};
  const value = after.value - before.value;
  return {before, after, value, ratio: value && value / before.value,
          ...findingOn(scope, event, measure, after.inside)};
}

// A change between two figures that pmc-diff has judged.
export const changeBetween = (before, after, isReal, estimated) => ({
  before: {value: before, estimated},
  after: {value: after, estimated},
  value: after - before,
  ratio: after - before && (after - before) / before,
  amount: isReal ? after - before : undefined,
});

// For each percentile of a task's latency. `overAllCalls` is the part that is not noise, summed.
export const latencyChanges = scope => (conclusionsOn(scope).latency ?? []).map(
  ([label, before, after, overAllCalls]) => before === null || after === null
    ? {label, fate: before === null ? 'new' : 'gone',
       before: {value: before ?? undefined, absent: true},
       after: {value: after ?? undefined, absent: true}}
    : {label, overAllCalls, ...changeBetween(before, after, overAllCalls !== null)});

// One side of a change. A scope that is still running has cost at least what ended inside it.
export const sideFigure = (amount, event) =>
  figure({...amount, partial: amount.partial || amount.inside}, event);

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

export const isNoise = change => Boolean(change.value) && change.amount === undefined;

// The class that colours a change.
export function trend(change) {
  if (change.fate) return 'one-sided';
  if (isNoise(change)) return 'noise';
  return change.amount > 0 ? 'rose' : change.amount < 0 ? 'fell' : '';
}
