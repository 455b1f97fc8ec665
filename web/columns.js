// The columns of the table of scopes. `key` gives what a column sorts by and `cell` what it shows.
// Where there is no room for all, those with the highest `rank` are left out.
import {changeBetween, changeOf, comparing, conclusionsOn, difference, isNoise, measures, newRun,
  oldRun, relativeChange, scopeIn, trend} from './comparison.js';
import {make, meter} from './dom.js';
import {paths, root, selfOf, totalOf} from './model.js';
import {allDigits, figure, missing, nanoseconds, readable, share} from './numbers.js';
import {percentile} from './packed.js';
import {view} from './view.js';

const hasItems = paths.some(path => path.rows.some(row => row.items > 0));
const hasTasks = paths.some(path => path.details(0).latency || conclusionsOn(path).latency);
const rowOf = scope => scope.row(view.tree);
const amountOf = scope => scope.amount(view.event, view.tree);
const isOpenScope = scope => rowOf(scope)?.calls === 0 && rowOf(scope).dropped === 0;

export const nameColumn = {name: 'scope', key: scope => scope.name.toLowerCase()};

const callsColumn = {
  name: 'calls',
  rank: 4,
  key: scope => rowOf(scope)?.calls,
  cell: scope => isOpenScope(scope) ? 'open'
    : figure({value: rowOf(scope)?.calls, estimated: rowOf(scope)?.estimated_calls > 0}),
};

function amountColumn(name, rank, find) {
  const cell = scope => {
    const amount = find(scope);
    if (amount.value === undefined) return isOpenScope(scope) ? '' : missing;
    return make('span', {title: allDigits(amount.value)}, figure(amount, view.event));
  };
  return {name, rank, key: scope => find(scope).value, cell};
}

const percentileColumn = (name, rank, percent) => amountColumn(
  name, rank, scope => ({value: percentile(scope.count(view.event, view.tree), percent)}));

function latencyColumn(name, rank, percent) {
  const key = scope => {
    const {latency} = scope.details(view.tree);
    return latency && percentile(latency, percent);
  };
  return {name, rank, key, width: 92,
          cell: scope => key(scope) === undefined ? '' : readable(key(scope), nanoseconds)};
}

function shareColumn() {
  const whole = amountOf(root);
  const cell = scope => {
    if (isOpenScope(scope)) return '';
    const total = totalOf(scope, view.event, view.tree);
    return meter(total.value / whole.value, share(total, whole));
  };
  return {name: 'share', heading: whole.partial && 'partial share', rank: 5, wide: true,
          key: scope => amountOf(scope).value, cell};
}

function profileColumns() {
  const measured = measure => scope => measure(scope, view.event, view.tree);
  const perCall = view.layout === 'names'
    ? [amountColumn('per call', 6, measured(measures.call)),
       {name: 'paths', rank: 7, key: scope => rowOf(scope).paths,
        cell: scope => readable(rowOf(scope).paths)}]
    : [percentileColumn('p50', 7, 50), percentileColumn('p99', 3, 99),
       percentileColumn('max', 8, 100)];
  return [
    callsColumn,
    {...amountColumn('total', 1, measured(totalOf)), key: scope => amountOf(scope).value},
    amountColumn('self', 2, measured(selfOf)),
    shareColumn(),
    ...hasItems ? [amountColumn('per item', 9, measured(measures.item))] : [],
    ...perCall,
    ...hasTasks ? [latencyColumn('latency p50', 6, 50), latencyColumn('latency p99', 2, 99)] : [],
  ];
}

// Sorts by the size of a change, whichever way it went. Noise is below all that is borne out.
function changeColumn(name, rank, find, isRelative) {
  const key = scope => {
    const {value, ratio, amount, before} = find(scope) ?? {};
    if (amount !== undefined) return Math.abs(isRelative ? amount / before.value || 0 : amount);
    return value === undefined ? undefined : -1 / (1 + Math.abs(isRelative ? ratio : value));
  };
  const cell = scope => {
    const change = find(scope);
    if (!change || change.fate === 'moved away') return '';
    if (change.fate && name !== 'relative' && change.value === undefined) return '';
    return make('span', {className: trend(change)},
                isRelative ? relativeChange(change) : difference(change, view.event));
  };
  return {name, rank, key, cell};
}

const growthColumn = {
  name: 'growth',
  rank: 2,
  width: 128,
  key: scope => changeOf(scope, view.event).amount ?? 0,
  cell: scope => {
    const change = changeOf(scope, view.event);
    const text = isNoise(change) ? 'noise' : change.evidence ?? '';
    return make('span', {className: trend(change), title: text}, text);
  },
};

function runColumn(name, rank, run) {
  const column = amountColumn(name, rank, scope => totalOf(scopeIn(scope, run), view.event, run));
  const cell = scope => {
    const row = scopeIn(scope, run).row(run);
    if (!row) return '';
    return row.dropped === 0 ? column.cell(scope) : make(
      'span', {}, column.cell(scope), make('b', {className: 'warn', title: 'dropped calls'}, '!'));
  };
  return {...column, cell};
}

function callsOfBothRuns(scope) {
  const calls = [oldRun, newRun].flatMap(run => scopeIn(scope, run).row(run)?.calls ?? []);
  return [...new Set(calls)].map(number => number === 0 ? 'open' : readable(number)).join(' → ');
}

function latencyChange(scope) {
  const [, before, after, isReal] = conclusionsOn(scope).latency?.[0] ?? [];
  return before === undefined ? undefined : changeBetween(before, after, isReal);
}

function comparisonColumns() {
  const by = measure => scope => changeOf(scope, view.event, measure);
  return [
    {...callsColumn, rank: 7, width: 112, cell: callsOfBothRuns},
    runColumn('old', 6, oldRun),
    runColumn('new', 5, newRun),
    changeColumn('change', 1, by('total'), false),
    changeColumn('relative', 3, by('total'), true),
    growthColumn,
    changeColumn('in self', 4, by('self'), false),
    changeColumn('per call', 8, by('call'), true),
    ...hasItems ? [changeColumn('per item', 9, by('item'), true)] : [],
    ...hasTasks ? [{...changeColumn('latency p50', 3, latencyChange, true), width: 92}] : [],
  ];
}

const figureColumns = () => comparing ? comparisonColumns() : profileColumns();

export const allColumns = () => [nameColumn, ...figureColumns()];

export function sortColumn() {
  const columns = allColumns();
  return columns.find(column => column.name === view.sort) ??
    columns.find(column => column.rank === 1);
}

// The columns that fit beside the names in a table of that many pixels, each with its `width`.
export function columnsFor(tableWidth) {
  const isNarrow = tableWidth < 520;
  const sorted = sortColumn().name;
  const columns = figureColumns().map(column => ({
    ...column,
    rank: column.name === sorted ? 0 : column.rank,
    width: column.wide && !isNarrow ? 120 : column.width ?? (comparing ? 82 : 72),
  }));
  let room = tableWidth - (isNarrow ? 170 : 200);
  const fitting = [...columns].sort((left, right) => left.rank - right.rank)
    .filter((column, at) => (room -= column.width) >= 0 || at === 0);
  return columns.filter(column => fitting.includes(column));
}
