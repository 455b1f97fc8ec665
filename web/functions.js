// The part of the pane that lists the functions which samples found in a scope.
import {longTable, make, meter, remark, section, wholeName} from './dom.js';
import {percent, readable} from './numbers.js';
import {report} from './packed.js';
import {view} from './view.js';

// The functions of several paths together, with the most samples first.
function functionsIn(places) {
  const byName = new Map();
  for (const code of places.flatMap(path => path.details(view.tree).functions)) {
    const known = byName.get(code.name) ?? {...code, samples: 0};
    known.samples += code.samples;
    byName.set(code.name, known);
  }
  return [...byName.values()].sort((left, right) => right.samples - left.samples);
}

function functionsTable(title, functions) {
  if (functions.length === 0) return [];
  const all = functions.reduce((sum, {samples}) => sum + samples, 0);
  const cellsOf = ({name, shortName, samples}) => [
    make('div', {title: name}, wholeName(shortName, name)),
    readable(samples),
    meter(samples / all, percent(samples / all)),
  ];
  return section(
    title, ...longTable(['function', 'samples', 'share'], functions, cellsOf, 'function'),
    all < report.sampling.fewestTrusted ? remark('That is too few samples to trust.') : '');
}

export function functionsSections(scope) {
  if (!report.sampling) return [];
  const own = scope.paths ?? [scope];
  const inner = own.flatMap(path => path.descendants)
    .filter(path => path.details(view.tree).functions.length > 0);
  const withInner = inner.length === 0 ? [] : functionsIn([...new Set([...own, ...inner])]);
  return [...functionsTable(`Functions, by samples of ${report.sampling.event}`, functionsIn(own)),
          ...functionsTable('Functions, with those of the scopes inside', withInner)];
}
