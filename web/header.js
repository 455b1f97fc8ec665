// The top of the page: the summary, the choice of thread and event, and what the marks mean.
import {changeOf, comparing, difference, fateOf, isNoise, newRun, oldRun, relativeChange, trend}
  from './comparison.js';
import {byId, facts, make} from './dom.js';
import {allThreads, events, isRunning, lacksCount, paths, root} from './model.js';
import {figure, plural, rowTilde} from './numbers.js';
import {report} from './packed.js';
import {filtering, navigate, view} from './view.js';

export const threadLabel = ({name, threads}) => name + (threads > 1 ? ` ×${threads}` : '');

const shownTrees = () => comparing ? [oldRun, newRun] : [view.tree];

function summaryFacts() {
  if (comparing) {
    const finder = fate => {
      const number = paths.filter(path => fateOf(path) === fate).length;
      const find = () => navigate({...filtering(`is:${fate}`), layout: 'flat'});
      return number > 0 && make('button', {className: 'more', onclick: find}, `${number} ${fate}`);
    };
    return [`${report.comparison.old} → ${report.comparison.new}`, plural(paths.length, 'path'),
            ...['new', 'gone', 'moved'].map(finder)];
  }
  const rows = paths.map(path => path.row(view.tree)).filter(Boolean);
  const threads = view.tree === allThreads ? report.threads : [report.threads[view.tree - 1]];
  const {cpu, arch, kernel} = report.machine;
  return [
    plural(rows.length, 'path'),
    (rows.some(rowTilde) ? '~' : '') +
      plural(rows.reduce((sum, row) => sum + row.calls, 0), 'call'),
    plural(threads.reduce((sum, thread) => sum + thread.threads, 0), 'thread'),
    cpu, arch, kernel && `Linux ${kernel}`,
  ];
}

// The figure on an event's button, and the words under it. Undefined if there is no figure.
function eventFigure(event) {
  const amounts = shownTrees().map(tree => root.amount(event, tree));
  if (amounts.every(amount => amount.value === undefined)) return undefined;
  if (comparing) {
    const change = changeOf(root, event);
    if (change.value !== undefined)
      return [make('b', {className: trend(change)}, relativeChange(change)),
              difference(change, event) + (isNoise(change) ? ', noise' : '')];
    const isWhole = amounts.every(amount => amount.value !== undefined);
    return [make('b', {}, relativeChange(change)), isWhole ? 'partial' : 'in one run only'];
  }
  const [amount] = amounts;
  const marks = [amount.estimated && 'estimate', amount.partial && 'partial'].filter(Boolean);
  return [make('b', {}, figure(amount, event)), marks.join(', ') || event.source];
}

function drawEventButton(button, event) {
  const found = eventFigure(event);
  const [value, words] = found ?? [make('b', {}, event.source ? 'not counted' : 'unavailable'),
                                   event.reason && 'see the notes'];
  button.disabled = !found && event !== view.event;
  button.hidden = event.minor && event !== view.event;
  button.ariaPressed = event === view.event;
  button.replaceChildren(make('span', {}, event.name), value, make('small', {}, words ?? ''));
}

function samplingText() {
  const samples = `samples of ${report.sampling.event}`;
  if (view.tree !== allThreads) return 'Functions are shown only for all threads together.';
  if (!view.event.sampled)
    return `The ${samples} do not say which functions had ${view.event.name}.`;
  return `Green frames are functions. Their widths are estimates, from ${samples}.`;
}

function legendEntries() {
  const {event} = view;
  const trees = shownTrees();
  const lacking = paths.filter(path => trees.some(tree => lacksCount(path, event, tree))).length;
  const isPartial = trees.some(tree => root.amount(event, tree).partial);
  return [
    report.hasEstimates && ['~', 'marks an estimate: the event was counted for only part of the ' +
      'time, for want of counters, or of the calls, as with PMC_SCOPE_EVERY, and was scaled up.'],
    view.lackedThread && ['?', `The address names the thread “${view.lackedThread}”, which this ` +
      'report lacks. These are all threads.'],
    comparing && paths.some(path => path.rows.some(row => row.dropped > 0)) &&
      ['!', 'marks a figure that lacks the scope’s dropped calls.'],
    comparing && paths.some(path => trees.some(tree => isRunning(path, tree))) &&
      ['≥', 'marks a scope with open calls, whose figure is that of the scopes inside it.'],
    lacking > 0 && ['–', `${plural(lacking, 'path')} never counted ${event.name}.`],
    isPartial && !comparing && ['≥', 'The total is partial: it leaves those paths out. The true ' +
      'total is at least this much, and a share marked ≤ is at most that much.'],
    report.sampling && ['ƒ', samplingText()],
  ].filter(Boolean);
}

export function drawHeader() {
  byId('summary').replaceChildren(...facts(summaryFacts()).children);
  byId('thread').value = view.tree;
  if (!view.event) return;
  events.forEach(event => drawEventButton(byId('events').children[event.index], event));
  const entries = legendEntries();
  byId('legend').replaceChildren(
    ...entries.map(([mark, text]) => make('p', {}, make('b', {}, mark), ` ${text}`)));
  byId('legend').hidden = entries.length === 0;
}

export function connectHeader() {
  const choices = ['All threads', ...report.threads.map(threadLabel)];
  byId('thread').append(...choices.map((label, value) => make('option', {value}, label)));
  byId('thread').hidden = comparing;
  byId('thread').onchange = ({target}) =>
    navigate({tree: Number(target.value), lackedThread: undefined});
  byId('events').append(...events.map(event => make('button', {
    title: event.reason ? `${event.name}: ${event.reason}` : event.name,
    onclick: () => navigate({event}),
  })));
  for (const id of ['warnings', 'notes']) {
    const sentences = report[id] ?? [];
    byId(id).append(...sentences.map(sentence => make('p', {}, sentence)));
    byId(id).hidden = sentences.length === 0;
  }
}
