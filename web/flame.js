// The flame graph, and the trail of scopes that it is zoomed into.
import {changeOf, comparing, difference, isNoise, relativeChange, trend} from './comparison.js';
import {byId, faint, make} from './dom.js';
import {matches} from './filter.js';
import {isZoomed, layOutFrames} from './frames.js';
import {root, selfOf, totalOrInside} from './model.js';
import {figure, percent, plural, share} from './numbers.js';
import {navigate, view} from './view.js';

const flame = byId('flame');
const frameHeight = 24;
const narrowestLabel = 36; // pixels
const longestTrail = 5;

let drawn = [];
let drawnPixels = 0;
let selectedScope;

function hueOf(name) {
  let hash = 0;
  for (let at = 0; at < name.length; ++at) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
  return 8 + hash % 37;
}

function bundleName({members, parent}) {
  const functions = members.filter(member => member.code).length;
  const smaller = parent || members.length > 1 ? 'smaller ' : '';
  return [[members.length - functions, 'scope'], [functions, 'function']]
    .filter(([number]) => number > 0)
    .map(([number, noun]) => plural(number, smaller + noun))
    .join(' and ');
}

function amountText(path) {
  const inside = amount => amount.inside && path !== root ? ' inside' : '';
  if (comparing) {
    const change = changeOf(path, view.event);
    if (change.value === undefined) return change.fate ?? 'not comparable';
    const size = relativeChange(change) + (isNoise(change) ? ', noise' : '');
    return `${difference(change, view.event)}${inside(change.after)} (${size})`;
  }
  const amount = totalOrInside(path, view.event, view.tree);
  return figure(amount, view.event) + inside(amount) + (amount.partial ? ' (partial)' : '');
}

function frameLabel(frame) {
  const {path, code, members} = frame;
  if (members) return bundleName(frame) + (frame.parent ? '' : ` in ${path.name}`);
  if (code) return `${code.shortName}  ${plural(code.samples, 'sample')}`;
  return `${path.name}  ${amountText(path)}`;
}

function frameTooltip(frame) {
  const {path, code, members} = frame;
  const {event, tree} = view;
  if (members) return `${bundleName(frame)} in ${path.title}`;
  if (code)
    return `${code.name}\n${plural(code.samples, 'sample')}, ` +
      `${percent(code.samples / frame.allSamples)} of those in ${path.title}`;
  if (comparing) {
    const {before, after} = changeOf(path, event);
    const sides = [before, after].map(side => figure(side, event) || 'did not run');
    return `${path.title}\n${sides.join(' → ')}\n${amountText(path)}`;
  }
  const ofAll = share(totalOrInside(path, event, tree), root.amount(event, tree));
  return `${path.title}\n${amountText(path)}, ${ofAll} of all\n` +
    `self: ${figure(selfOf(path, event, tree), event)}`;
}

function colourFrame(element, {path, code, members}) {
  if (members || code) {
    element.classList.add(code ? 'code' : 'plain');
  } else if (comparing) {
    const change = changeOf(path, view.event);
    element.classList.add(trend(change) || 'plain');
    // The colour is at its fullest once a scope has doubled or halved.
    const factor = Math.max(0, 1 + change.amount / change.before.value);
    const doublings = Math.abs(Math.log2(factor)) || 0;
    element.style.setProperty('--strength', `${100 * Math.sqrt(Math.min(1, doublings))}%`);
  } else {
    element.classList.toggle('plain', path.count(view.event, view.tree).total === undefined);
    element.style.setProperty('--hue', hueOf(path.name));
  }
}

function markFrame({element, path, code, members}) {
  const isSelected = selectedScope?.paths ? path.name === selectedScope.name
                                          : path === selectedScope;
  element.classList.toggle('selected', isSelected && !members && !code);
  element.classList.toggle('dim', !(members ?? [{path}]).some(member => matches(member.path)));
}

function frameElement(frame) {
  const whole = drawn[0].weight;
  const label = frameLabel(frame);
  const element = make('div', {
    className: 'frame',
    role: 'button',
    tabIndex: frame.parent ? -1 : 0,
    ariaLabel: label,
  }, frame.weight / whole * drawnPixels < narrowestLabel ? '' : label);
  colourFrame(element, frame);
  Object.assign(element.style, {
    left: `${100 * frame.start / whole}%`,
    width: `${100 * frame.weight / whole}%`,
    top: `${frame.level * frameHeight}px`,
  });
  return element;
}

// A frame gets its element only once the graph has scrolled near it, which keeps deep trees quick.
function showLevelsDownTo(level) {
  for (const frame of drawn) {
    if (frame.element || frame.level > level) continue;
    frame.element = frameElement(frame);
    markFrame(frame);
    flame.firstChild.append(frame.element);
  }
}

const lowestLevelInSight = () => (flame.scrollTop + innerHeight / 3) / frameHeight;

// Zooming replaces every frame and the trail, so the focus has to be given back.
function focusFrame(wanted = () => true) {
  (drawn.find(frame => frame.element && wanted(frame)) ?? drawn[0])?.element.focus();
  if (drawn.length === 0) byId('trail').querySelector('button')?.focus();
}

function zoomIn({path, ranks = null, members}) {
  navigate({zoom: path, ranks, ...!members && {selected: path}});
  focusFrame();
}

function zoomOutTo(path) {
  const inner = view.zoom.ancestry[path.depth + 1];
  const isInGraph = byId('graph').contains(document.activeElement);
  navigate({zoom: path, ranks: null});
  if (isInGraph) focusFrame(frame => frame.path === inner);
}

function zoomOut() {
  if (isZoomed()) zoomOutTo(view.ranks ? view.zoom : view.zoom.parent);
}

const activate = frame => frame.parent ? zoomIn(frame) : zoomOut();

function steerFlame(press, frame) {
  if (press.key === 'Enter' || press.key === ' ') {
    press.preventDefault();
    activate(frame);
    return;
  }
  const level = drawn.filter(other => other.level === frame.level);
  const targets = {
    ArrowUp: frame.parent,
    ArrowDown: drawn.find(other => other.parent === frame),
    ArrowLeft: level[level.indexOf(frame) - 1],
    ArrowRight: level[level.indexOf(frame) + 1],
    Home: level[0],
    End: level.at(-1),
  };
  if (!(press.key in targets) || press.altKey || press.metaKey) return;
  press.preventDefault();
  showLevelsDownTo(frame.level + 1);
  targets[press.key]?.element.focus();
}

function drawTrail() {
  if (!isZoomed()) {
    byId('trail').replaceChildren(faint(comparing ? 'Red is more, blue is less, grey is noise.'
                                                  : 'Click a frame to zoom.'));
    return;
  }
  const steps = [root, ...view.zoom.ancestry].map(
    path => make('button', {title: path.title, onclick: () => zoomOutTo(path)}, path.name));
  if (steps.length > longestTrail) steps.splice(1, steps.length - longestTrail + 1, faint('…'));
  byId('trail').replaceChildren(...steps.flatMap(step => [faint('/'), step]).slice(1));
}

function replaceFrames() {
  drawn = layOutFrames(drawnPixels);
  const canvas = make('div', {});
  const levels = drawn.reduce((most, frame) => Math.max(most, frame.level + 1), 1);
  canvas.style.height = `${levels * frameHeight}px`;
  if (drawn.length === 0) {
    const place = view.zoom === root ? '' : ` in ${view.zoom.name}`;
    canvas.append(faint(`No ${view.event.name} to draw${place}.`));
  }
  // Zooming in keeps the graph's height, so that nothing else slides under the pointer.
  flame.style.minHeight = isZoomed() ? `${flame.offsetHeight}px` : '';
  flame.replaceChildren(canvas);
  drawTrail();
}

export function drawFlame(selected, changes) {
  const pixels = Math.max(flame.clientWidth, 300);
  if ('zoom' in changes) flame.scrollTop = 0;
  const hadFocus = flame.contains(document.activeElement);
  const isStale = pixels !== drawnPixels || ['event', 'tree', 'zoom'].some(part => part in changes);
  drawnPixels = pixels;
  selectedScope = selected;
  if (isStale) replaceFrames();
  showLevelsDownTo(lowestLevelInSight());
  drawn.filter(frame => frame.element).forEach(markFrame);
  if (isStale && hadFocus) drawn[0]?.element.focus({preventScroll: true});
}

export function connectFlame() {
  const onFrame = (type, handle) => flame.addEventListener(type, input => {
    const frame = drawn.find(({element}) => element === input.target);
    if (frame) handle(input, frame);
  });
  // The first click of a double-click has already put another frame under the pointer.
  onFrame('click', (click, frame) => click.detail < 2 && activate(frame));
  flame.onscroll = () => showLevelsDownTo(lowestLevelInSight());
  onFrame('keydown', steerFlame);
  // A narrow frame has no room for its name.
  onFrame('focusin', (_, frame) => byId('caption').textContent = frameLabel(frame));
  flame.addEventListener('focusout', () => byId('caption').textContent = '');
  onFrame('mouseover', (_, frame) => frame.element.title = frameTooltip(frame));
  // The second press of a double-click would take the focus from the frame that was zoomed to.
  flame.onmousedown = press => {
    if (press.detail > 1) press.preventDefault();
  };
  addEventListener('keydown', press => {
    if (press.key === 'Escape' && !press.target.matches('input, select')) zoomOut();
  });
}
