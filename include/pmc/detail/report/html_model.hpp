// The HTML report's script, first part: the scope tree, what is chosen, and number formats.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

// Text reaches the page only through make(), which never parses markup.
inline constexpr const char* html_model = R"page(
'use strict';
const byId = id => document.getElementById(id);
const report = JSON.parse(byId('report').textContent);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const root = {name: 'all', depth: -1, children: [], threads: new Map(), open: true};
const nodes = [];
{
  const ancestors = [root];
  for (const row of report.scopes) {
    const parent = ancestors[row.depth];
    const node = {name: row.name, depth: row.depth, parent, children: [], merged: row,
                  threads: new Map(), open: true};
    parent.children.push(node);
    nodes.push(ancestors[row.depth + 1] = node);
  }
  report.by_thread.forEach((thread, index) => {
    for (const row of thread.scopes) nodes[row.scope].threads.set(index, row);
  });
}

const view = {event: report.events[byId('report').dataset.lead], thread: -1, zoom: root,
              chosen: null, filter: '', flat: false, sort: 'total', descending: true};

const rowOf = node => view.thread < 0 ? node.merged : node.threads.get(view.thread);
const countOf = (node, event = view.event) => rowOf(node)?.counts[event.name] ?? {};
const ancestry = node => node === root ? [] : [...ancestry(node.parent), node];
const pathOf = node => ancestry(node).map(step => step.name).join(' / ');
const matches = node => node.name.toLowerCase().includes(view.filter);

// A scope that is still open has no total, so it weighs what its children do.
function weigh(event) {
  root.weight = 0;
  for (const node of nodes) node.weight = 0;
  for (let at = nodes.length; at-- > 0;) {
    const node = nodes[at];
    node.weight = Math.max(node.weight, countOf(node, event).total ?? 0);
    node.parent.weight += node.weight;
  }
  return root.weight;
}

function readable(value, event) {
  if (value === undefined) return '';
  const isTime = event?.unit === 'ns';
  const units = isTime ? [' ns', ' \u00b5s', ' ms', ' s'] : ['', ' k', ' M', ' G', ' T', ' P', ' E'];
  if (Number.isInteger(value) && value < (isTime ? 1e3 : 1e5))
    return value.toLocaleString('en') + units[0];
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2) + units[unit];
}

const percent = part => part > 0 && part < 0.001 ? '<0.1%' : (100 * part).toFixed(1) + '%';
const plural = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

function figure(count, key, event = view.event) {
  if (count[key] === undefined) return '\u2013';
  return (count.quality === 'scaled' ? '~' : '') + readable(count[key], event);
}

function meter(tag, value, whole) {
  if (value === undefined || !whole) return make(tag, {});
  const part = Math.min(1, value / whole);
  return make(tag, {className: 'meter', style: `--part: ${part}`}, percent(part));
}
)page";

PMC_DETAIL_END
