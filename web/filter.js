// Which scopes the filter matches. `parse` matches every name that contains it, and `req/parse`
// those that also lie directly inside a name that contains `req`. Letter case makes no difference.
// In a comparison, `is:new`, `is:gone` and `is:moved` match the paths that are.
import {fateOf} from './comparison.js';
import {paths, root} from './model.js';
import {view} from './view.js';

let latest = {filter: '', matched: null};

const wordsOf = text => text.toLowerCase().split('/').map(word => word.trim()).filter(Boolean);

function findMatches(filter) {
  const words = wordsOf(filter);
  if (words.length === 0) return null;
  const ofFate = paths.filter(path => fateOf(path) && words[0] === `is:${fateOf(path)}`);
  if (ofFate.length > 0) return new Set(ofFate);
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

// Of the matches, those whose whole path was typed, or else those whose last names were.
export function closestMatches(scopes) {
  if (!isFiltering()) return scopes;
  const typed = `/${wordsOf(view.filter).join('/')}`;
  const textOf = scope => `/${wordsOf(scope.title).join('/')}`;
  const lastWord = wordsOf(view.filter).at(-1);
  const ending = scopes.filter(
    scope => wordsOf(scope.name).at(-1) === lastWord && textOf(scope).endsWith(typed));
  const whole = ending.filter(scope => textOf(scope) === typed);
  return [whole, ending].find(found => found.length > 0) ?? scopes;
}
