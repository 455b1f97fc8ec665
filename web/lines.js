// Which scopes the table lists, in what order, and which of them is selected.
import {sortColumn} from './columns.js';
import {changeOf, chosenMeasure, comparing, counterpartOf, fateOf, latencyChanges, newRun, oldRun}
  from './comparison.js';
import {closestMatches, isFiltering, matches} from './filter.js';
import {nameTotals, outerCalls, paths, root, selfOf} from './model.js';
import {openingView, view} from './view.js';

const mostPathsUnfolded = 200; // in a larger tree, light branches start folded

export const isInView = scope => comparing || scope.row(view.tree) !== undefined;

// How wide a path is in the flame graph. Both runs count in a comparison, so that scopes which came
// and scopes which went are both seen.
export function weightOf(path) {
  const weightIn = tree => path.amount(view.event, tree).value ?? 0;
  return comparing ? weightIn(oldRun) + weightIn(newRun) : weightIn(view.tree);
}

// Scopes without the figure go last, in either order.
function sorter() {
  const {key} = sortColumn();
  const sign = view.descending ? -1 : 1;
  const compare = ([left], [right]) => (left === undefined) - (right === undefined) ||
    (left < right ? -sign : left > right ? sign : 0);
  return scopes => scopes.map(scope => [key(scope), scope]).sort(compare).map(([, scope]) => scope);
}

function largestOf(scopes, sizeOf) {
  let best;
  let largest = 0;
  for (const scope of scopes) {
    const size = sizeOf(scope);
    if (size > largest) [best, largest] = [scope, size];
  }
  return best;
}

// Gives how much a scope grew, or with a `sign` of -1 fell, beyond noise. One that came may be one
// that went, renamed, so it counts only for what it has over the largest that went from its parent.
function sizer(sign) {
  const [ownFate, otherFate] = sign > 0 ? ['new', 'gone'] : ['gone', 'new'];
  const amountOf = scope => sign * (changeOf(scope, view.event, chosenMeasure).amount ?? 0);
  const replaced = new Map();
  const largestReplacedIn = parent => [...parent.children, ...counterpartOf(parent)?.children ?? []]
    .filter(path => fateOf(path) === otherFate)
    .reduce((most, path) => Math.max(most, -amountOf(path)), 0);
  const sizeOf = scope => {
    if (fateOf(scope) !== ownFate) return amountOf(scope);
    const {parent} = scope.paths?.[0] ?? scope;
    if (!replaced.has(parent)) replaced.set(parent, largestReplacedIn(parent));
    const size = amountOf(scope) - replaced.get(parent);
    return fateOf(parent) === ownFate ? Math.min(size, sizeOf(parent)) : size;
  };
  return sizeOf;
}

// The same for a task's latency, on the scale of the chosen measure of wall-time.
function latencySize(scope, sign) {
  if (view.event.name !== 'wall-time') return 0;
  const row = scope.row(newRun);
  const divisor = {call: outerCalls(row), item: row?.items}[chosenMeasure] || 1;
  return Math.max(0, ...latencyChanges(scope).map(change => sign * change.overAllCalls || 0)) /
    divisor;
}

// The smallest subtree that has most of the largest growth or, if none, of the largest fall.
function mostChanged(candidates) {
  const what = view.event.name +
    {total: '', self: ' in self', call: ' per call', item: ' per item'}[chosenMeasure];
  for (const [sign, verb] of [[1, 'grew'], [-1, 'fell']]) {
    const countSize = sizer(sign);
    const sizeOf = scope => Math.max(countSize(scope), latencySize(scope, sign));
    let selected = largestOf(candidates, sizeOf);
    if (!selected) continue;
    const enough = sizeOf(selected) * 2 / 3;
    for (let inner = selected; inner && sizeOf(inner) >= enough;) {
      selected = inner;
      inner = chosenMeasure !== 'self' && largestOf(inner.children.filter(matches), sizeOf);
    }
    const changed = countSize(selected) >= enough ? what : 'latency';
    return {selected, reason: `The selected row is where ${changed} ${verb} most.`};
  }
  return {selected: candidates[0], reason: `No change in ${what} is more than noise.`};
}

// The scope that most deserves a look, with the reason.
function choiceAmong(candidates) {
  if (comparing) return mostChanged(candidates);
  const selected = largestOf(candidates, scope => selfOf(scope, view.event, view.tree).value);
  return selected ? {selected, reason: `The selected row has the largest self ${view.event.name}.`}
                  : {selected: candidates[0]};
}

const isAboveOrBelowMatch = path => path.ancestry.some(matches) || path.descendants.some(matches);

// What the reader selected, if the filter leaves it in the table, or else the page's choice.
function selectionAmong(matching) {
  const {selected, layout} = view;
  const namesakes = matching.filter(scope => scope.name === selected?.name);
  if (selected && !selected.paths && layout !== 'names') {
    if (!isFiltering() || matches(selected) || (layout === 'tree' && isAboveOrBelowMatch(selected)))
      return {selected};
  } else if (namesakes.length > 0) {
    return {selected: choiceAmong(namesakes).selected};
  }
  const closest = closestMatches(matching);
  if (closest.length === 1 && isFiltering()) return {selected: closest[0]};
  if (layout !== 'tree' && view.sort !== openingView().sort)
    return {selected: sorter()(closest)[0]};
  return closest === matching ? choiceAmong(matching) : {selected: choiceAmong(closest).selected};
}

// The matches, the scopes around them and the scopes inside them, without what is folded away.
function treeLines(matching, selected) {
  const aroundMatch = new Set();
  if (isFiltering())
    for (const match of matching)
      for (let path = match; path && !aroundMatch.has(path); path = path.parent)
        aroundMatch.add(path);
  const aroundSelected = new Set(selected?.parent.ancestry);
  const heavy = paths.length > mostPathsUnfolded ? weightOf(root) / 10 || Infinity : 0;
  const isOpen = path => aroundSelected.has(path) ||
    (view.folds.get(path) ?? (aroundMatch.has(path) || weightOf(path) >= heavy));

  const sorted = sorter();
  const lines = [];
  const childrenOf = (path, insideMatch) =>
    path.children.filter(child => isInView(child) && (insideMatch || aroundMatch.has(child)));
  const list = (siblings, insideMatch) => {
    for (const path of sorted(siblings)) {
      const children = childrenOf(path, insideMatch || matches(path));
      const open = children.length > 0 ? isOpen(path) : undefined;
      lines.push({scope: path, open});
      if (open) list(children, insideMatch || matches(path));
    }
  };
  list(childrenOf(root, !isFiltering()), !isFiltering());
  return lines;
}

// A line is {scope, open}, where `open` is undefined if there is nothing to fold.
export function listLines() {
  const scopes = view.layout === 'names' ? [...nameTotals.values()] : paths;
  const matching = scopes.filter(scope => isInView(scope) && matches(scope));
  const {selected, reason} = selectionAmong(matching);
  const lines = view.layout === 'tree' ? treeLines(matching, selected)
                                       : sorter()(matching).map(scope => ({scope}));
  return {lines, selected, reason, matchCount: matching.length};
}
