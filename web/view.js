// What the reader has chosen. The address holds all of it, so a view can be reloaded and shared.
import {allThreads, events, nameTotals, paths, root} from './model.js';
import {report} from './packed.js';

export const openingView = () => ({
  event: events[report.lead],
  tree: allThreads,
  zoom: root,
  ranks: null, // [from, to) if the zoom is on only some of what lies under `zoom`, widest first
  selected: null, // a Path or a NameTotal; null leaves the choice to the page
  layout: 'tree',
  filter: '',
  sort: report.comparison?.sort ?? 'total',
  descending: true,
  top: null, // the first line in sight; null shows the selected one
  lackedThread: undefined, // the name in the address, if the report has no such thread
  folds: new Map(), // for each path that the reader opened or folded, whether it is open
});

export const view = openingView();

let draw;

const pathToText = path => path.ancestry.map(step => encodeURIComponent(step.name)).join('/');

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare %
  }
}

// As much of the path as this report has: the address may come from another run's.
function pathFromText(text) {
  let path = root;
  for (const name of text.split('/').map(decoded)) {
    const child = path.children.find(candidate => candidate.name === name);
    if (!child) break;
    path = child;
  }
  return path;
}

function toAddress(chosen) {
  const {event, tree, zoom, ranks, selected, layout, filter, sort, descending, top, folds} = chosen;
  const foldIds = wanted => [...folds].filter(([, open]) => open === wanted).map(([{id}]) => id);
  return {
    event: event && encodeURIComponent(event.name),
    thread: tree === allThreads ? undefined : encodeURIComponent(report.threads[tree - 1].name),
    zoom: pathToText(zoom),
    ranks: ranks?.join('-'),
    row: selected?.ancestry && pathToText(selected),
    name: selected?.paths && encodeURIComponent(selected.name),
    layout,
    filter: encodeURIComponent(filter.toWellFormed?.() ?? filter),
    sort: encodeURIComponent(sort),
    order: descending ? 'descending' : 'ascending',
    top,
    open: foldIds(true).join('.'),
    folded: foldIds(false).join('.'),
  };
}

function readAddress() {
  const fields = new Map(location.hash.slice(1).split('&').map(field => field.split('=')));
  const text = key => fields.has(key) ? decoded(fields.get(key) ?? '') : undefined;
  const foldsOf = (key, open) =>
    (text(key) ?? '').split('.').flatMap(id => paths[id - 1] ? [[paths[id - 1], open]] : []);
  const opening = openingView();
  const row = pathFromText(fields.get('row') ?? '');
  const ranks = /^(\d+)-(\d+)$/.exec(text('ranks'));
  const tree = report.threads.findIndex(thread => thread.name === text('thread')) + 1;
  Object.assign(view, {
    event: events.find(({name}) => [text('event'), `${text('event')}:u`].includes(name)) ??
      opening.event,
    tree,
    lackedThread: tree === allThreads ? text('thread') : undefined,
    zoom: pathFromText(fields.get('zoom') ?? ''),
    ranks: ranks && [Number(ranks[1]), Number(ranks[2])],
    selected: row === root ? nameTotals.get(text('name')) ?? null : row,
    layout: ['flat', 'names'].includes(text('layout')) ? text('layout') : opening.layout,
    filter: text('filter') ?? '',
    sort: text('sort') ?? opening.sort,
    descending: text('order') !== 'ascending',
    top: /^\d+$/.test(text('top')) ? Number(text('top')) : null,
    folds: new Map([...foldsOf('open', true), ...foldsOf('folded', false)]),
  });
}

// Only what differs from the opening view goes into the address.
export function writeAddress(method = 'replaceState') {
  const opening = toAddress(openingView());
  const fields = Object.entries(toAddress(view)).filter(([key, value]) => value !== opening[key]);
  const hash = fields.map(field => field.join('=')).join('&');
  if (hash !== location.hash.slice(1)) history[method](null, '', `#${hash}`);
}

// Changes the view without touching the address, for changes that come many times a second:
// browsers refuse to rewrite the address that often.
export function preview(changes) {
  Object.assign(view, changes);
  draw(changes);
}

// The changes for a new search, in which the page chooses the row again.
export const filtering = filter =>
  ({filter, folds: new Map(), ...filter.trim() && {selected: null}});

// A small change, which Back passes over.
export function adjust(changes) {
  preview(changes);
  writeAddress();
}

// A change that Back undoes.
export function navigate(changes) {
  preview(changes);
  writeAddress('pushState');
}

// Calls `drawView` now and after every change, with the parts of the view that changed.
export function followView(drawView) {
  draw = drawView;
  const restore = () => {
    readAddress();
    draw(view);
  };
  addEventListener('popstate', restore);
  // A browser may bring the page back from its cache with the controls reset.
  addEventListener('pageshow', shown => shown.persisted && restore());
  restore();
}
