// The columns of the table of scopes. `key` gives what a column sorts by and `cell` what it shows.
// Where there is no room for all, those with the highest `rank` are left out.
import {changeOf, chosenMeasure, comparing, conclusionsOn, difference, isNoise, latencyChanges,
  measures, newRun, oldRun, relativeChange, scopeIn, sideFigure, trend} from './comparison.js';
import {make, meter} from './dom.js';
import {isRunning, paths, root, selfOf, totalOf} from './model.js';
import {allDigits, figure, missing, nanoseconds, readable, rowTilde, share} from './numbers.js';
import {percentile, report} from './packed.js';
import {view} from './view.js';

const hasItems = paths.some(path => path.rows.some(row => row.items > 0));
const hasTasks = paths.some(path => path.details(0).latency || conclusionsOn(path).latency);
const rowOf = scope => scope.row(view.tree);
const amountOf = scope => scope.amount(view.event, view.tree);
const isOpenScope = scope => rowOf(scope)?.calls === 0 && rowOf(scope).dropped === 0;

export const nameColumn = {name: 'scope', key: scope => scope.name.toLowerCase()};

const callsText = row =>
  row.calls + row.dropped === 0 ? 'open' : rowTilde(row) + readable(row.calls);

const callsColumn = {
  name: 'calls',
  rank: 4,
  key: scope => rowOf(scope)?.calls,
  cell: scope => rowOf(scope) ? callsText(rowOf(scope)) : missing,
};

function amountColumn(name, rank, find, show = figure) {
  const cell = scope => {
    const amount = find(scope);
    if (amount.value === undefined) return isOpenScope(scope) ? '' : missing;
    return make('span', {title: allDigits(amount.value)}, show(amount, view.event));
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
    return make('span', {className: trend(change)}, change.prefix ?? '',
                isRelative ? relativeChange(change) : difference(change, view.event));
  };
  return {name, rank, key, cell};
}

const growthColumn = {
  name: 'growth',
  rank: 3,
  width: 128,
  key: scope => changeOf(scope, view.event, chosenMeasure).amount ?? 0,
  cell: scope => {
    const change = changeOf(scope, view.event, chosenMeasure);
    const text = isNoise(change) ? 'noise' : change.evidence ?? '';
    return make('span', {className: trend(change), title: text}, text);
  },
};

function runColumn(name, rank, run) {
  const find = scope => (isRunning(scope, run) ? measures.total : totalOf)(scope, view.event, run);
  const column = amountColumn(name, rank, scope => find(scopeIn(scope, run)), sideFigure);
  const cell = scope => {
    const row = scopeIn(scope, run).row(run);
    if (!row) return '';
    return row.dropped === 0 ? column.cell(scope) : make(
      'span', {}, column.cell(scope), make('b', {className: 'warn', title: 'dropped calls'}, '!'));
  };
  return {...column, cell};
}

function callsOfBothRuns(scope) {
  const rows = [oldRun, newRun].flatMap(run => scopeIn(scope, run).row(run) ?? []);
  return [...new Set(rows.map(callsText))].join(' → ');
}

// Of the percentiles, one that is borne out before noise, and one that grew before one that fell.
function latencyChange(scope) {
  const [change] = latencyChanges(scope).sort((left, right) =>
    (left.amount === undefined) - (right.amount === undefined) || right.ratio - left.ratio);
  return change && {...change, prefix: `${change.label.split(' ').at(-1)} `};
}

function comparisonColumns() {
  const by = measure => scope => changeOf(scope, view.event, measure);
  return [
    {...callsColumn, rank: 6, width: 112, cell: callsOfBothRuns},
    runColumn('old', 5, oldRun),
    runColumn('new', 4, newRun),
    changeColumn('change', 7, by('total'), false),
    changeColumn('relative', 8, by('total'), true),
    growthColumn,
    changeColumn('in self', 9, by('self'), false),
    changeColumn('per call', 10, by('call'), true),
    ...hasItems || chosenMeasure === 'item' ? [changeColumn('per item', 11, by('item'), true)] : [],
    ...hasTasks ? [{...changeColumn('latency', 2, latencyChange, true), width: 100}] : [],
  ].map(column => column.name === report.comparison.column ? {...column, rank: 1} : column);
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
  let room = tableWidth - (isNarrow ? 170 : comparing ? 190 : 200);
  const fitting = [...columns].sort((left, right) => left.rank - right.rank)
    .filter((column, at) => (room -= column.width) >= 0 || at === 0);
  return columns.filter(column => fitting.includes(column));
}
