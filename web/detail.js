// The pane beside the table: all that is known of the selected scope.
import {changeBetween, changeOf, comparing, conclusionsOn, counterpartOf, difference, fateOf,
  isNoise, latencyChanges, measures, newRun, oldRun, relativeChange, scopeIn, sideFigure, trend}
  from './comparison.js';
import {byId, facts, functionRows, longTable, make, meter, nameLabel, pathLabel, remark, section,
  smallTable, wholeName} from './dom.js';
import {functionsSections} from './functions.js';
import {threadLabel} from './header.js';
import {histogramElements} from './histogram.js';
import {isInView} from './lines.js';
import {allThreads, events, outerCalls, root, selfOf, totalOf} from './model.js';
import {divided, figure, nanoseconds, percent, plural, readable, rowTilde, share}
  from './numbers.js';
import {report} from './packed.js';
import {filtering, navigate, view} from './view.js';

const wallTime = events[report.wallTime];
// The events that divide wall-time among them, where the report has them.
const timeParts = ['on the CPU', 'blocked', 'preempted']
  .map((label, at) => ({label, event: events[report.timeParts?.[at]]})).filter(({event}) => event);

const largestFirst = (left, right) => (right.total.value ?? -1) - (left.total.value ?? -1);
const shareMeter = (part, whole) => meter(part.value / whole.value, share(part, whole));

// The chosen event comes first. Events that no scope counted are left to the notes.
function listedEvents() {
  return [view.event, ...events.filter(event => event !== view.event && event.counted)];
}

function eventsTable(headings, cellsOf) {
  const table = smallTable(['event', ...headings], listedEvents().map(cellsOf));
  table.rows[1].className = 'chosen';
  return table;
}

function rowFacts(row) {
  return [
    rowTilde(row) + plural(row.calls, 'call'),
    row.recursiveCalls > 0 && `${readable(row.recursiveCalls)} recursive`,
    row.dropped > 0 && `${readable(row.dropped)} dropped`,
    row.threads > 0 && plural(row.threads, 'thread'),
    row.paths > 0 && plural(row.paths, 'path'),
    ...report.sums.map(({key, noun}) => row[key] > 0 && rowTilde(row) + plural(row[key], noun)),
  ];
}

function countsSection(scope) {
  const cellsOf = event => {
    const {cause, estimated, coverage} = scope.count(event, view.tree);
    const caveat = cause ?? (estimated && coverage !== undefined && `${percent(coverage)} counted`);
    const name = make('span', {title: event.name}, nameLabel(event.name),
                      caveat ? make('small', {className: 'warn'}, caveat) : '');
    return [name, ...[totalOf, selfOf, measures.call].map(
      measure => figure(measure(scope, event, view.tree), event))];
  };
  const metrics = scope.details(view.tree).metrics.map(({name, estimated, value}) =>
    `${name} ${estimated ? '~' : ''}${value < 1000 ? value.toPrecision(3) : readable(value)}`);
  return section('Counts', eventsTable(['total', 'self', 'per call'], cellsOf), facts(metrics));
}

function itemsSection(scope) {
  const {items} = scope.row(view.tree);
  if (items === 0) return [];
  const time = wallTime ? totalOf(scope, wallTime, view.tree) : {};
  const seconds = time.partial ? undefined : time.value / 1e9;
  const rate = divided({value: items, estimated: time.estimated}, seconds);
  const costs = listedEvents().map(
    event => `${event.name} ${figure(measures.item(scope, event, view.tree), event)}`);
  return section('Per item', facts([rate.value && `${figure(rate)} items/s`, ...costs]));
}

function waitingSection(scope) {
  const wall = wallTime ? totalOf(scope, wallTime, view.tree) : {};
  const parts = timeParts.map(({label, event}) => [label, totalOf(scope, event, view.tree)])
    .filter(([, total]) => total.value !== undefined);
  if (!wall.value || parts.length < 2) return [];
  return section('Where its wall-time went', smallTable(['time', 'total', 'share'], parts.map(
    ([label, total]) => [label, figure(total, nanoseconds), shareMeter(total, wall)])));
}

function latencySection(scope) {
  const {latency} = scope.details(view.tree);
  if (!latency) return [];
  const ran = wallTime ? totalOf(scope, wallTime, view.tree) : {};
  const waited = {...ran, value: Math.max(0, latency.total - ran.value)};
  // On one thread, the calls that ended are not those that ran.
  const isKnown = ran.value !== undefined && latency.total > 0 && view.tree === allThreads;
  const each = divided(waited, outerCalls(scope.row(view.tree)));
  return section(
    'Latency of the task, from its beginning to its end',
    isKnown ? make('p', {}, `A call waited ${figure(each, nanoseconds)} on average, queued or ` +
      `suspended. That is ${share(waited, {value: latency.total})} of its latency.`) : '',
    ...histogramElements(latency, nanoseconds));
}

// What the scopes directly inside a slow call cost, and how much of that was waiting.
function insideTable(inside) {
  const shown = [view.event, ...timeParts.slice(1).map(({event}) => event).filter(
    event => event !== view.event && inside.some(({counts}) => counts[event.index] > 0))];
  const costOf = ({counts}) => counts[view.event.index] ?? -1;
  const headingOf = event => timeParts.find(part => part.event === event)?.label ?? event.name;
  const rows = [...inside].sort((left, right) => costOf(right) - costOf(left)).map(
    ({name, calls, counts}) => [nameLabel(calls > 1 ? `${name} ×${calls}` : name),
                                ...shown.map(event => readable(counts[event.index], event))]);
  return smallTable(['inside it', ...shown.map(headingOf)], rows);
}

// The page holds the slowest calls of all threads together.
function slowestSection(scope) {
  const thread = report.threads[view.tree - 1];
  const calls = scope.details(allThreads).slowest
    .filter(call => !thread || call.thread === thread.name);
  if (calls.length === 0) return [];
  const isTask = scope.details(allThreads).latency !== undefined;
  const itemOf = ({tag, thread: name, start, duration, counts, inside}) => make(
    'li', {},
    facts([make('b', {}, readable(duration, nanoseconds)),
           tag !== undefined && make('b', {}, `tag ${tag}`),
           `on ${name}`, `at ${readable(start, nanoseconds)}`,
           isTask && wallTime && counts[wallTime.index] < duration &&
             `waited ${readable(duration - counts[wallTime.index], nanoseconds)}`]),
    // A scope's duration is its wall-time, but a task's is its latency.
    facts(listedEvents().filter(event => event !== wallTime || counts[event.index] !== duration)
      .map(event => `${event.name} ${readable(counts[event.index], event)}`)),
    inside.length > 0 ? insideTable(inside) : '');
  const measure = isTask ? 'latency' : 'wall-time';
  return section(`${thread ? 'Among the slowest' : 'Slowest'} calls, by ${measure}`,
                 make('ol', {className: 'slowest'}, ...calls.map(itemOf)));
}

function threadsSection(scope) {
  const trees = report.threads.map((_, at) => at + 1).filter(tree => scope.row(tree));
  if (trees.length === 0) return [];
  const whole = totalOf(scope, view.event, allThreads);
  const totals = trees.map(tree => ({tree, total: totalOf(scope, view.event, tree)}));
  const rows = totals.sort(largestFirst).map(({tree, total}) => {
    const row = scope.row(tree);
    return [nameLabel(threadLabel({name: report.threads[tree - 1].name, threads: row.threads})),
            rowTilde(row) + readable(row.calls), figure(total, view.event), share(total, whole)];
  });
  return section(`${view.event.name} by thread`,
                 smallTable(['thread', 'calls', 'total', 'share'], rows));
}

function linkTo(path) {
  const show = () => {
    navigate({...filtering(''), layout: 'tree', selected: path});
    byId('table').focus();
  };
  return make('button', {className: 'link', onclick: show}, pathLabel(path.title));
}

function pathsSection(name) {
  const whole = root.amount(view.event, view.tree);
  const heaviest = name.paths.filter(isInView)
    .map(path => ({path, total: totalOf(path, view.event, view.tree)})).sort(largestFirst);
  const rowsOf = ({path, total}) =>
    [[linkTo(path), figure(total, view.event), shareMeter(total, whole)]];
  return section(`${view.event.name} by path`,
                 ...longTable(['path', 'total', 'share'], heaviest, rowsOf, 'path'));
}

function profileDetail(scope) {
  const row = scope.row(view.tree);
  if (!row) return [remark('This scope did not run on the chosen threads.')];
  const {dropCauses, open} = scope.details(view.tree);
  const warning = text => make('p', {className: 'warn'}, text);
  const summary = [
    facts(rowFacts(row)),
    open ? warning(`${plural(open.calls, 'call')} still open, the oldest for ` +
      `${readable(open.longest, nanoseconds)}. The figures are of the calls that have ended.`) : '',
    ...dropCauses.map(({cause, calls}) => warning(`${readable(calls)} dropped: ${cause}.`)),
  ];
  const count = scope.count(view.event, view.tree);
  if (row.calls === 0 && count.total === undefined)
    return [...summary, remark('No call has ended and been counted.'), ...functionsSections(scope)];
  const distribution = scope.paths ? pathsSection(scope) : section(
    `${view.event.name} per call`, ...histogramElements(count, view.event));
  return [...summary, ...countsSection(scope), ...itemsSection(scope), ...waitingSection(scope),
          ...functionsSections(scope), ...distribution, ...latencySection(scope),
          ...slowestSection(scope), ...threadsSection(scope)];
}

function changeCells(label, change, event, doubt = 'noise') {
  const title = change.evidence ?? difference(change, event);
  return [label, sideFigure(change.before, event), sideFigure(change.after, event),
          make('span', {className: trend(change), title},
               relativeChange(change) + (isNoise(change) ? `, ${doubt}` : ''))];
}

function comparisonDetail(scope) {
  const rowIn = run => scopeIn(scope, run).row(run);
  const runFacts = (label, run) => {
    const {open} = scopeIn(scope, run).details(run);
    return facts([make('b', {}, label), ...rowIn(run) ? rowFacts(rowIn(run)) : ['did not run'],
                  open && `${readable(open.calls)} still open`]);
  };
  const headings = ['old', 'new', 'change'];
  const changes = (title, measure) => section(title, eventsTable(
    headings, event => changeCells(nameLabel(event.name), changeOf(scope, event, measure), event)));
  const latency = latencyChanges(scope)
    .map(change => changeCells(change.label, change, nanoseconds));
  const {sampled} = report.comparison;
  const rowsOf = ([name, before, after, verdict]) => {
    const change = changeBetween(before, after, verdict === 'samples', true);
    const [label, ...figures] = changeCells(wholeName(name), change, sampled, verdict);
    return functionRows(label, figures, 8);
  };
  const {functions} = conclusionsOn(scope);
  const other = counterpartOf(scope);
  return [
    runFacts('old', oldRun), runFacts('new', newRun),
    ...other ? section(fateOf(scope) === 'moved' ? 'Moved from' : 'Moved to', linkTo(other)) : [],
    ...latency.length > 0 ? section('Task', smallTable(['', ...headings], latency)) : [],
    ...changes('Total', 'total'),
    ...functions ? section(`Functions, estimated from samples of ${sampled.name}`, ...longTable(
      ['function', ...headings], functions, rowsOf, 'function')) : [],
    ...changes('Self', 'self'), ...changes('Per call', 'call'),
    ...[oldRun, newRun].some(run => rowIn(run)?.items > 0) ? changes('Per item', 'item') : [],
  ];
}

export function drawDetail(scope) {
  if (!scope) {
    byId('detail').replaceChildren(remark('No scope is selected.'));
    return;
  }
  const place = scope.depth > 0 ? pathLabel(`${scope.parent.title} /`) : '';
  byId('detail').replaceChildren(
    make('h2', {title: scope.title}, place, wholeName(scope.name)),
    ...comparing ? comparisonDetail(scope) : profileDetail(scope));
}
