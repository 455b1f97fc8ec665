// The part of the pane that lists the functions which samples found in a scope.
import {functionRows, longTable, make, meter, remark, section, wholeName} from './dom.js';
import {percent, readable} from './numbers.js';
import {report} from './packed.js';
import {view} from './view.js';

const mostChains = 3;
const mostCallers = 3;

// Joins the entries that have one key, and puts those with the most samples first.
function joined(entries, keyOf) {
  const byKey = new Map();
  for (const entry of entries) {
    const known = byKey.get(keyOf(entry)) ?? {...entry, samples: 0, parts: []};
    known.samples += entry.samples;
    known.parts.push(entry);
    byKey.set(keyOf(entry), known);
  }
  return [...byKey.values()].sort((left, right) => right.samples - left.samples);
}

const chainText = ({callers}) =>
  callers.slice(0, mostCallers).map(({shortName}) => shortName).join(' ← ');

function functionsTable(title, places) {
  const details = places.map(path => path.details(view.tree));
  const functions = joined(details.flatMap(found => found.functions), ({name}) => name);
  if (functions.length === 0) return [];
  const all = functions.reduce((sum, {samples}) => sum + samples, 0);
  const effective = details.reduce((sum, {effectiveSamples = 0}) => sum + effectiveSamples, 0);
  const callersOf = ({parts}) => joined(parts.flatMap(({chains}) => chains), chainText)
    .filter(({callers}) => callers.length > 0).slice(0, mostChains).map(chain => [make(
      'small', {className: 'whole faint'},
      `${percent(chain.samples / all)} from ${chainText(chain)}`)]);
  const figuresOf = ({samples}) =>
    [readable(samples), meter(samples / all, percent(samples / all))];
  const rowsOf = code => [
    ...functionRows(wholeName(code.shortName, code.name), figuresOf(code), 24),
    ...callersOf(code),
  ];
  return section(
    title, ...longTable(['function', 'samples', 'share'], functions, rowsOf, 'function'),
    effective < report.sampling.fewestTrusted ? remark('That is too few samples to trust.') : '');
}

export function functionsSections(scope) {
  if (!report.sampling) return [];
  const own = scope.paths ?? [scope];
  const inner = own.flatMap(path => path.descendants)
    .filter(path => path.details(view.tree).functions.length > 0);
  const withInner = inner.length === 0 ? [] : [...new Set([...own, ...inner])];
  return [...functionsTable(`Functions, by samples of ${report.sampling.event}`, own),
          ...functionsTable('Functions, with those of the scopes inside', withInner)];
}
