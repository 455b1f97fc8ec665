// The pane beside the table: all that is known of the selected scope.
import {changeOf, comparing, difference, measures, newRun, oldRun, relativeChange, trend}
  from './comparison.js';
import {byId, facts, make, meter, nameLabel, pathLabel, smallTable} from './dom.js';
import {threadLabel} from './header.js';
import {histogramElements, spreadOf} from './histogram.js';
import {isInView} from './lines.js';
import {allThreads, events, root, selfOf, totalOf} from './model.js';
import {divided, figure, percent, plural, readable, share} from './numbers.js';
import {report} from './packed.js';
import {navigate, view} from './view.js';

const mostListed = 10;
const nanoseconds = {unit: 'ns'};
const wallTime = events[report.wallTime];

const section = (title, ...content) => [make('h3', {}, title), ...content];
const remark = text => make('p', {className: 'faint'}, text);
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
    plural(row.calls, 'call'),
    row.recursiveCalls > 0 && `${readable(row.recursiveCalls)} recursive`,
    row.dropped > 0 && `${readable(row.dropped)} dropped`,
    row.threads > 0 && plural(row.threads, 'thread'),
    row.paths > 0 && plural(row.paths, 'path'),
    ...report.sums.map(({key, noun}) => row[key] > 0 && plural(row[key], noun)),
  ];
}

function countsSection(scope) {
  const cellsOf = event => {
    const {cause, estimated, coverage} = scope.count(event, view.tree);
    const caveat = cause ?? (estimated && coverage !== undefined && `${percent(coverage)} counted`);
    const name = make('span', {title: event.name}, nameLabel(event.name),
                      caveat ? make('small', {className: 'warn'}, caveat) : '');
    return [name, ...[totalOf, selfOf, measures.perCall].map(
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
    event => `${event.name} ${figure(measures.perItem(scope, event, view.tree), event)}`);
  return section('Per item', facts([rate.value && `${figure(rate)} items/s`, ...costs]));
}

function latencySection(scope) {
  const {latency} = scope.details(view.tree);
  if (!latency) return [];
  return section('Latency of the task, from its beginning to its end',
                 spreadOf(latency, nanoseconds));
}

function functionsSection(scope) {
  const {functions} = scope.details(view.tree);
  if (functions.length === 0) return [];
  const all = functions.reduce((sum, {samples}) => sum + samples, 0);
  const rows = functions.slice(0, mostListed).map(({name, shortName, samples}) => [
    make('span', {title: name}, nameLabel(shortName)),
    readable(samples),
    meter(samples / all, percent(samples / all)),
  ]);
  const rest = functions.length - rows.length;
  return section(
    `Functions, by samples of ${report.sampling.event}`,
    smallTable(['function', 'samples', 'share'], rows),
    rest > 0 ? remark(`And ${plural(rest, 'more function')}.`) : '',
    all < report.sampling.fewestTrusted ? remark('That is too few samples to trust.') : '');
}

// The page holds the slowest calls of all threads together.
function slowestSection(scope) {
  const thread = report.threads[view.tree - 1];
  const calls = scope.details(allThreads).slowest
    .filter(call => !thread || call.thread === thread.name);
  if (calls.length === 0) return [];
  const itemOf = ({tag, thread: name, start, duration, counts}) => make(
    'li', {},
    facts([make('b', {}, readable(duration, nanoseconds)),
           tag !== undefined && make('b', {}, `tag ${tag}`),
           `on ${name}`, `at ${readable(start, nanoseconds)}`]),
    // A scope's duration is its wall-time, but a task's is its latency.
    facts(listedEvents().filter(event => event !== wallTime || counts[event.index] !== duration)
      .map(event => `${event.name} ${readable(counts[event.index], event)}`)));
  const measure = scope.details(allThreads).latency ? 'latency' : 'wall-time';
  return section(`${thread ? 'Among the slowest' : 'Slowest'} calls, by ${measure}`,
                 make('ol', {className: 'slowest'}, ...calls.map(itemOf)));
}

function threadsSection(scope) {
  const trees = report.threads.map((_, at) => at + 1).filter(tree => scope.row(tree));
  if (trees.length === 0) return [];
  const whole = totalOf(scope, view.event, allThreads);
  const totals = trees.map(tree => ({tree, total: totalOf(scope, view.event, tree)}));
  const rows = totals.sort(largestFirst).map(({tree, total}) => {
    const {calls, threads} = scope.row(tree);
    return [nameLabel(threadLabel({name: report.threads[tree - 1].name, threads})), readable(calls),
            figure(total, view.event), share(total, whole)];
  });
  return section(`${view.event.name} by thread`,
                 smallTable(['thread', 'calls', 'total', 'share'], rows));
}

function pathsSection(name) {
  const whole = root.amount(view.event, view.tree);
  const heaviest = name.paths.filter(isInView)
    .map(path => ({path, total: totalOf(path, view.event, view.tree)})).sort(largestFirst);
  const rows = heaviest.slice(0, mostListed).map(({path, total}) => {
    const show = () => {
      navigate({layout: 'tree', selected: path});
      byId('table').focus();
    };
    return [make('button', {className: 'link', onclick: show}, pathLabel(path.title)),
            figure(total, view.event), shareMeter(total, whole)];
  });
  const rest = heaviest.length - rows.length;
  return section(`${view.event.name} by path`, smallTable(['path', 'total', 'share'], rows),
                 rest > 0 ? remark(`And ${plural(rest, 'more path')}.`) : '');
}

function profileDetail(scope) {
  const row = scope.row(view.tree);
  if (!row) return [remark('This scope did not run on the chosen threads.')];
  const summary = [facts(rowFacts(row)), ...scope.details(view.tree).dropCauses.map(
    ({cause, calls}) => make('p', {className: 'warn'}, `${readable(calls)} dropped: ${cause}.`))];
  if (row.calls === 0)
    return [...summary, remark('No call has ended and been counted.'), ...functionsSection(scope)];
  const count = scope.count(view.event, view.tree);
  const distribution = scope.paths ? pathsSection(scope) : section(
    `${view.event.name} per call${count.min < count.max ? ', log scale' : ''}`,
    ...histogramElements(count, view.event));
  return [...summary, ...countsSection(scope), ...itemsSection(scope), ...functionsSection(scope),
          ...distribution, ...latencySection(scope), ...slowestSection(scope),
          ...threadsSection(scope)];
}

function comparisonDetail(scope) {
  const runFacts = (label, run) =>
    facts([make('b', {}, label), ...scope.row(run) ? rowFacts(scope.row(run)) : ['did not run']]);
  const cellsOf = measure => event => {
    const change = changeOf(scope, event, measure);
    return [nameLabel(event.name), figure(change.before, event), figure(change.after, event),
            make('span', {className: trend(change), title: difference(change, event)},
                 relativeChange(change))];
  };
  const changes = (title, measure) =>
    section(title, eventsTable(['old', 'new', 'change'], cellsOf(measure)));
  const hasItems = [oldRun, newRun].some(run => scope.row(run)?.items > 0);
  return [runFacts('old', oldRun), runFacts('new', newRun),
          ...changes('Total', measures.total), ...changes('Self', measures.self),
          ...changes('Per call', measures.perCall),
          ...hasItems ? changes('Per item', measures.perItem) : []];
}

export function drawDetail(scope) {
  if (!scope) {
    byId('detail').replaceChildren(remark('No scope is selected.'));
    return;
  }
  const place = scope.depth > 0 ? pathLabel(`${scope.parent.title} /`) : '';
  byId('detail').replaceChildren(
    make('h2', {title: scope.title}, place, nameLabel(scope.name)),
    ...comparing ? comparisonDetail(scope) : profileDetail(scope));
}
