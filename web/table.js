// The table of scopes. Only the lines in sight are in the page.
import {allColumns, columnsFor, nameColumn, sortColumn} from './columns.js';
import {comparing, fateOf, newRun, oldRun, scopeIn} from './comparison.js';
import {byId, make, nameLabel, pathLabel} from './dom.js';
import {isFiltering, matches} from './filter.js';
import {paths} from './model.js';
import {nanoseconds, plural, readable} from './numbers.js';
import {adjust, filtering, navigate, preview, view, writeAddress} from './view.js';

const table = byId('table');
const indentWidth = 14;
const lineHeight = () => view.layout === 'flat' ? 40 : 26;

let listed = {lines: []};
let columns = [];
let deepestIndent = 0;
let placedAt = 0; // where drawing left the table scrolled to

const selectedIndex = () => listed.lines.findIndex(line => line.scope === listed.selected);
const heightForLines = () => table.clientHeight - byId('headings').offsetHeight;

// The lines that lead to the selected one are open only on its account. This keeps them open once
// the selection has moved on, so that the table does not shift under the reader.
function foldsAsShown() {
  const folds = new Map(view.folds);
  for (const path of listed.selected?.parent?.ancestry ?? []) folds.set(path, true);
  return folds;
}

const selecting = scope => ({selected: scope, folds: foldsAsShown()});

function folding(path, open) {
  const hidesSelected = !open && listed.selected?.ancestry.includes(path);
  return {folds: foldsAsShown().set(path, open), ...hidesSelected && {selected: path}};
}

function zoomToLine(scope) {
  if (!scope.paths) navigate({zoom: scope, ranks: null});
}

// They stand beside the name, which no screen is too narrow for.
function badgesOf(scope) {
  const sides = comparing ? [oldRun, newRun].map(run => [scopeIn(scope, run), run])
    .filter(([side, run]) => side.row(run)) : [[scope, view.tree]];
  const open = sides.map(([side, tree]) => side.details(tree).open);
  const running = [...new Set(open.map(found => readable(found?.calls ?? 0)))].join(' → ');
  const oldest = open.findLast(Boolean)?.longest;
  const badge = (text, title = '') => make('small', {className: 'badge', title}, text);
  return [
    scope.details(view.tree).latency && badge('task'),
    oldest !== undefined &&
      badge(`${running} open`, `The oldest began ${readable(oldest, nanoseconds)} ago.`),
    fateOf(scope) && badge(fateOf(scope)),
    comparing && sides.some(([side, run]) => side.row(run).dropped > 0) &&
      badge('!', 'dropped calls'),
  ].filter(Boolean);
}

function nameCell({scope, open}) {
  const label = nameLabel(scope.name);
  label.classList.toggle('match', isFiltering() && matches(scope));
  const cell = make('div', {className: 'scope', title: scope.title}, label, ...badgesOf(scope));
  if (view.layout === 'flat' && scope.depth > 0) cell.append(pathLabel(scope.parent.title));
  if (view.layout !== 'tree') return cell;

  const twist = make('span', {className: 'twist'}, open === undefined ? '' : open ? '▾' : '▸');
  if (open !== undefined)
    twist.onclick = click => {
      click.stopPropagation();
      adjust(folding(scope, !open));
    };
  twist.style.marginLeft = `${Math.min(scope.depth, deepestIndent) * indentWidth}px`;
  if (scope.depth > deepestIndent)
    cell.prepend(make('small', {className: 'level', title: 'level'}, scope.depth + 1));
  cell.prepend(twist);
  return cell;
}

function lineElement(line, index) {
  const {scope, open} = line;
  const cells = [nameCell(line), ...columns.map(column => make('div', {}, column.cell(scope)))];
  for (const cell of cells) cell.role = 'gridcell';
  const element = make('div', {
    id: `line-${index}`,
    className: 'line',
    role: 'row',
    ariaRowIndex: index + 2,
    ariaLevel: view.layout === 'tree' ? scope.depth + 1 : null,
    ariaExpanded: open ?? null,
    ariaSelected: scope === listed.selected,
    onclick: click => click.detail === 2 ? zoomToLine(scope) : adjust(selecting(scope)),
  }, ...cells);
  element.style.top = `${index * lineHeight()}px`;
  return element;
}

function drawLinesInSight() {
  const spare = 5;
  const first = Math.max(0, Math.floor(table.scrollTop / lineHeight()) - spare);
  const inSight = listed.lines.slice(first, first + innerHeight / lineHeight() + 2 * spare);
  byId('lines').replaceChildren(...inSight.map((line, at) => lineElement(line, first + at)));
}

function sortBy(name) {
  const descending = sortColumn().name === name ? !view.descending : name !== nameColumn.name;
  adjust({sort: name, descending, top: 0});
}

// For the columns that have no room.
function drawSortChoice() {
  const names = allColumns().map(column => column.name);
  byId('sort').hidden = names.length === 1 + columns.length;
  byId('sort').replaceChildren(...names.map(value => make('option', {value}, `Sort by ${value}`)));
  byId('sort').value = sortColumn().name;
}

function drawHeadings() {
  const sorted = sortColumn().name;
  byId('headings').replaceChildren(...[nameColumn, ...columns].map(column => make('button', {
    role: 'columnheader',
    ariaSort: column.name !== sorted ? null : view.descending ? 'descending' : 'ascending',
    onclick: () => {
      sortBy(column.name);
      byId('headings').querySelector('[aria-sort]').focus();
    },
  }, column.heading || column.name)));
}

function statusText() {
  const {matchCount, reason} = listed;
  const noun = view.layout === 'names' ? 'name' : 'path';
  const filter = `“${view.filter.trim()}”`;
  if (paths.length === 0) return 'No scope has run.';
  if (matchCount === 0)
    return isFiltering() ? `No ${noun} matches ${filter}.` : 'No scope ran here.';
  return [
    isFiltering() && `${plural(matchCount, noun)} ${matchCount === 1 ? 'matches' : 'match'}.`,
    view.layout === 'names' && 'A call inside another of its name counts once.',
    reason,
  ].filter(Boolean).join(' ');
}

function scrollTable(scrollTop) {
  if (scrollTop > 0) byId('lines').style.minHeight = `${scrollTop + heightForLines()}px`;
  table.scrollTop = scrollTop;
}

// Keeps the first line in sight for the address, unless any screen would open on that line.
function notePlace() {
  placedAt = table.scrollTop;
  view.top = placedAt === 0 && selectedIndex() < 4 ? null : Math.floor(placedAt / lineHeight());
}

// Scrolls the table, and not the page, until the selected line is in the part that is on screen.
function revealSelected() {
  const top = selectedIndex() * lineHeight();
  if (top < 0) return;
  const onScreen = innerHeight - byId('headings').getBoundingClientRect().bottom;
  const room = onScreen < lineHeight() ? heightForLines() : Math.min(onScreen, heightForLines());
  const height = room - room % lineHeight();
  scrollTable(Math.min(top, Math.max(table.scrollTop, top + lineHeight() - height)));
}

export function drawTable(newLines, changes) {
  listed = newLines;
  const width = table.clientWidth;
  columns = columnsFor(width);
  const nameWidth = columns.reduce((rest, column) => rest - column.width, width);
  deepestIndent = Math.max(2, Math.floor((nameWidth - 140) / indentWidth));
  table.style.setProperty('--columns', columns.map(column => `${column.width}px`).join(' '));
  table.style.setProperty('--line-height', `${lineHeight()}px`);
  table.ariaRowCount = listed.lines.length + 1;
  table.setAttribute('aria-activedescendant', selectedIndex() < 0 ? '' : `line-${selectedIndex()}`);
  byId('lines').style.height = `${listed.lines.length * lineHeight()}px`;
  byId('status').textContent = statusText();
  for (const button of byId('layouts').children) button.ariaPressed = button.value === view.layout;
  if (byId('filter').value !== view.filter) byId('filter').value = view.filter;
  drawHeadings();
  drawSortChoice();
  if (['layout', 'filter', 'tree'].some(part => part in changes)) {
    byId('lines').style.minHeight = '';
    table.scrollTop = 0;
  }
  if (Number.isInteger(changes.top))
    scrollTable(Math.min(changes.top, listed.lines.length - 1) * lineHeight());
  else if (['selected', 'event', 'layout', 'filter', 'tree'].some(part => part in changes))
    revealSelected();
  notePlace();
  drawLinesInSight();
}

// The change that a key asks for, if any.
function changeForKey(key) {
  const {lines} = listed;
  const at = selectedIndex();
  const {scope, open} = lines[at] ?? {};
  const page = Math.max(1, Math.floor(heightForLines() / lineHeight()) - 1);
  const moveTo = index => selecting(lines[Math.max(0, Math.min(index, lines.length - 1))].scope);
  switch (key) {
    case 'ArrowDown': return moveTo(at + 1);
    case 'ArrowUp': return moveTo(at - 1);
    case 'PageDown': return moveTo(at + page);
    case 'PageUp': return moveTo(at - page);
    case 'Home': return moveTo(0);
    case 'End': return moveTo(lines.length - 1);
    case 'ArrowRight': return open ? moveTo(at + 1) : open === false ? folding(scope, true) : {};
    case 'ArrowLeft':
      if (open) return folding(scope, false);
      return view.layout === 'tree' && scope?.depth > 0 ? selecting(scope.parent) : {};
    default: return undefined;
  }
}

function steerTable(press) {
  if (listed.lines.length === 0 || press.altKey || press.metaKey) return;
  if (press.key === 'Enter' && press.target === table && listed.selected)
    zoomToLine(listed.selected);
  const changes = changeForKey(press.key);
  if (!changes) return;
  press.preventDefault();
  table.focus();
  (press.repeat ? preview : adjust)(changes);
  byId(`line-${selectedIndex()}`)?.scrollIntoView({block: 'nearest'});
}

export function connectTable() {
  table.onscroll = drawLinesInSight;
  table.onscrollend = () => {
    if (table.scrollTop === placedAt) return;
    notePlace();
    writeAddress();
  };
  byId('sort').onchange = ({target}) => sortBy(target.value);
  table.onkeydown = steerTable;
  table.onkeyup = () => writeAddress();
  byId('filter').oninput = ({target}) => adjust(filtering(target.value));
  for (const button of byId('layouts').children)
    button.onclick = () => adjust({layout: button.value});
}
