// Which scopes the table lists, in what order, and which of them is selected.
import {sortColumn} from './columns.js';
import {changeOf, comparing, measures, newRun, oldRun} from './comparison.js';
import {isFiltering, matches} from './filter.js';
import {nameTotals, paths, root, selfOf} from './model.js';
import {view} from './view.js';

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

// What the reader selected, or else the scope that most deserves a look, with the reason.
function selectionAmong(candidates) {
  const {selected, layout, event} = view;
  if (selected && layout === 'names') return {selected: nameTotals.get(selected.name)};
  const isEligible = scope => !selected || scope.name === selected.name;
  if (selected && !selected.paths) return {selected};

  const sizeOf = scope => comparing ? Math.abs(changeOf(scope, event, measures.self).value)
                                    : selfOf(scope, event, view.tree).value;
  let best = candidates.find(isEligible);
  let largest = 0;
  for (const scope of candidates.filter(isEligible)) {
    const size = sizeOf(scope);
    if (size > largest) [best, largest] = [scope, size];
  }
  const reason = `the largest ${comparing ? 'change in ' : ''}self ${event.name}`;
  return {selected: best, reason: largest > 0 && !selected ? reason : undefined};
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
