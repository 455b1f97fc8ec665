// The HTML report's script, last part: the controls, the notes, and the first drawing.
#pragma once

#include <pmc/detail/report/html_detail.hpp>
#include <pmc/detail/report/html_flame.hpp>
#include <pmc/detail/report/html_model.hpp>
#include <pmc/detail/report/html_tree.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* html_start = R"page(
const mostLinesAtFirst = 200; // in a larger tree, light branches start folded

function choose(node) {
  view.chosen = node;
  drawFlame();
  drawDetail();
  reveal(node);
}

function drawEvents() {
  for (const event of report.events) {
    const counts = nodes.map(node => countOf(node, event));
    const scaled = counts.some(count => count.quality === 'scaled');
    const known = counts.some(count => count.total !== undefined);
    event.button.disabled = !known;
    event.button.replaceChildren(
        make('span', {}, event.name),
        make('b', {}, known ? (scaled ? '~' : '') + readable(weigh(event), event)
                            : event.source ? 'not counted' : 'unavailable'),
        make('small', {}, known ? event.source + (scaled ? ', scaled' : '')
                                : event.reason ? 'see below' : ''));
  }
}

function draw() {
  for (const event of report.events) event.button.ariaPressed = event === view.event;
  weigh(view.event);
  if (view.zoom.weight === 0) view.zoom = root;
  drawFlame();
  drawDetail();
  drawTree();
}

function drawNotes() {
  const causes = new Map();
  for (const event of report.events) {
    const starved = report.scopes.some(
        row => row.calls > 0 && row.counts[event.name].quality === 'not_counted');
    const cause = event.reason ?? (starved && 'never got a counter; ask for fewer events at once');
    const name = event.name + (event.counted ? ' (in some calls)' : '');
    if (cause) causes.set(cause, [...causes.get(cause) ?? [], name]);
  }
  const notes = [...causes].map(([cause, names]) => [make('b', {}, names.join(', ')), `: ${cause}.`]);
  const lost = {
    'ended on another thread or out of order, or could not be read':
        report.scopes.reduce((sum, row) => sum + row.dropped, 0),
    'came beyond the limit on paths': report.unrecorded.over_path_limit,
    'came beyond the limit on depth': report.unrecorded.over_depth_limit,
    'began while pmc itself was running': report.unrecorded.reentrant,
  };
  for (const [cause, calls] of Object.entries(lost))
    if (calls > 0) notes.push([make('b', {}, plural(calls, 'call')), ` ${cause}.`]);
  for (const note of report.notes) notes.push([note]);
  byId('notes').append(...notes.map(parts => make('p', {}, ...parts)));
  byId('notes').hidden = notes.length === 0;
}

function connectControls() {
  for (const event of report.events) {
    event.counted = report.scopes.some(row => row.counts[event.name].total !== undefined);
    event.button = make('button', {title: event.reason ?? '',
                                   onclick: () => { view.event = event; draw(); }});
    byId('events').append(event.button);
  }
  for (const key of Object.keys(sortKeys))
    byId('headings').append(make('button', {role: 'columnheader', onclick: () => sortBy(key)}, key));
  report.by_thread.forEach(
      (thread, value) => byId('thread').append(make('option', {value}, threadName(thread))));
  byId('thread').onchange = ({target}) => { view.thread = +target.value; drawEvents(); draw(); };
  byId('filter').oninput = ({target}) => { view.filter = target.value.trim().toLowerCase(); draw(); };
  byId('flat').onchange = ({target}) => { view.flat = target.checked; drawTree(); };
  byId('tree').onscroll = drawLines;
  byId('tree').onkeydown = steer;
  window.onresize = () => { drawFlame(); drawLines(); };
}

const {cpu, arch, kernel} = report.machine;
byId('summary').textContent = [
  plural(nodes.length, 'path'),
  plural(report.scopes.reduce((sum, row) => sum + row.calls, 0), 'call'),
  plural(report.by_thread.reduce((sum, thread) => sum + thread.threads, 0), 'thread'),
  cpu, arch, kernel && `Linux ${kernel}`].filter(Boolean).join(' \u00b7 ');
if (view.event) {
  connectControls();
  const selfOf = countKey('self');
  view.chosen = nodes.reduce((best, node) => selfOf(node) > selfOf(best) ? node : best, nodes[0]);
  drawEvents();
  weigh(view.event);
  if (nodes.length > mostLinesAtFirst)
    for (const node of nodes) node.open = node.weight >= root.weight / 10;
  draw();
}
drawNotes();
)page";

PMC_DETAIL_END
