// The columns of the table of scopes. `key` gives what a column sorts by and `cell` what it shows.
// Where there is no room for all, those with the highest `rank` are left out.
import {changeOf, comparing, difference, measures, newRun, oldRun, relativeChange, trend}
  from './comparison.js';
import {make, meter} from './dom.js';
import {paths, root, selfOf, totalOf} from './model.js';
import {allDigits, figure, missing, readable, share} from './numbers.js';
import {percentile} from './packed.js';
import {view} from './view.js';

const hasItems = paths.some(path => path.rows.some(row => row.items > 0));
const rowOf = scope => scope.row(view.tree);
const amountOf = scope => scope.amount(view.event, view.tree);
const isOpenScope = scope => rowOf(scope)?.calls === 0 && rowOf(scope).dropped === 0;

export const nameColumn = {name: 'scope', key: scope => scope.name.toLowerCase()};

const callsColumn = {
  name: 'calls',
  rank: 4,
  key: scope => rowOf(scope)?.calls,
  cell: scope => isOpenScope(scope) ? 'open' : readable(rowOf(scope)?.calls),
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

function shareColumn() {
  const whole = amountOf(root);
  const cell = scope => {
    if (isOpenScope(scope)) return '';
    const total = totalOf(scope, view.event, view.tree);
    return meter(total.value / whole.value, share(total, whole));
  };
  return {name: 'share', heading: whole.partial && 'partial share', rank: 3, wide: true,
          key: scope => amountOf(scope).value, cell};
}

function profileColumns() {
  const measured = measure => scope => measure(scope, view.event, view.tree);
  const perCall = view.layout === 'names'
    ? [amountColumn('per call', 6, measured(measures.perCall)),
       {name: 'paths', rank: 7, key: scope => rowOf(scope).paths,
        cell: scope => readable(rowOf(scope).paths)}]
    : [percentileColumn('p50', 6, 50), percentileColumn('p99', 7, 99),
       percentileColumn('max', 8, 100)];
  return [
    callsColumn,
    {...amountColumn('total', 1, measured(totalOf)), key: scope => amountOf(scope).value},
    amountColumn('self', 2, measured(selfOf)),
    shareColumn(),
    ...hasItems ? [amountColumn('per item', 5, measured(measures.perItem))] : [],
    ...perCall,
  ];
}

// Sorts by the size of a change, whichever way it went.
function changeColumn(name, rank, measure, isRelative) {
  const find = scope => changeOf(scope, view.event, measure);
  const key = scope => {
    const size = find(scope)[isRelative ? 'ratio' : 'value'];
    return size && Math.abs(size);
  };
  const cell = scope => {
    const change = find(scope);
    return make('span', {className: trend(change)},
                isRelative ? relativeChange(change) : difference(change, view.event));
  };
  return {name, rank, key, cell};
}

const comparisonColumns = () => [
  {...callsColumn, rank: 8},
  amountColumn('old', 7, scope => totalOf(scope, view.event, oldRun)),
  amountColumn('new', 6, scope => totalOf(scope, view.event, newRun)),
  changeColumn('change', 1, measures.total, false),
  changeColumn('relative', 2, measures.total, true),
  changeColumn('in self', 3, measures.self, false),
  changeColumn('per call', 4, measures.perCall, true),
  ...hasItems ? [changeColumn('per item', 5, measures.perItem, true)] : [],
];

const allColumns = () => comparing ? comparisonColumns() : profileColumns();

export function sortColumn() {
  const columns = [nameColumn, ...allColumns()];
  return columns.find(column => column.name === view.sort) ??
    columns.find(column => column.rank === 1);
}

// The columns that fit beside the names in a table of that many pixels, each with its `width`.
export function columnsFor(tableWidth) {
  const isNarrow = tableWidth < 520;
  const sorted = sortColumn().name;
  const columns = allColumns().map(column => ({
    ...column,
    rank: column.name === sorted ? 0 : column.rank,
    width: column.wide && !isNarrow ? 120 : comparing ? 80 : 72,
  }));
  let room = tableWidth - (isNarrow ? 170 : 220);
  const fitting = [...columns].sort((left, right) => left.rank - right.rank)
    .filter((column, at) => (room -= column.width) >= 0 || at === 0);
  return columns.filter(column => fitting.includes(column));
}
