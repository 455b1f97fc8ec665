// Which scopes the filter matches. `parse` matches every name that contains it, and `req/parse`
// those that also lie directly inside a name that contains `req`. Letter case makes no difference.
import {paths, root} from './model.js';
import {view} from './view.js';

let latest = {filter: '', matched: null};

function findMatches(filter) {
  const words = filter.toLowerCase().split('/').map(word => word.trim()).filter(Boolean);
  if (words.length === 0) return null;
  const matched = new Set();
  // For each path, how many of the first words match the names that it ends with.
  const runsAt = new Map([[root, []]]);
  for (const path of paths) {
    let runs = runsAt.get(path.parent);
    for (const part of path.name.toLowerCase().split('/')) { // a name may hold slashes itself
      runs = [0, ...runs].filter(run => run < words.length && part.includes(words[run]))
        .map(run => run + 1);
      if (runs.includes(words.length)) matched.add(path);
    }
    runsAt.set(path, runs);
  }
  return matched;
}

function matchedPaths() {
  if (latest.filter !== view.filter)
    latest = {filter: view.filter, matched: findMatches(view.filter)};
  return latest.matched;
}

export const isFiltering = () => matchedPaths() !== null;

export const matches = scope => scope.paths?.some(matches) ?? matchedPaths()?.has(scope) ?? true;
