// The HTML report's script: the chosen scope's counts, distribution and split by thread.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* html_detail = R"page(
const mostBars = 64;
const bucketLowest = bucket => bucket < 16 ? bucket : (8 + bucket % 8) * 2 ** ((bucket >> 3) - 1);

function smallTable(headings, rows) {
  const table = make('table', {}, make('tr', {}, ...headings.map(text => make('th', {}, text))));
  for (const cells of rows)
    table.append(make('tr', {}, ...cells.map(cell => cell.tagName ? cell : make('td', {}, cell))));
  return make('div', {className: 'scroll'}, table);
}

function countsTable(node) {
  const row = rowOf(node);
  return smallTable(['event', 'total', 'self', 'per call', 'coverage'],
      report.events.filter(event => event.counted).map(event => {
        const count = countOf(node, event);
        const known = count.total !== undefined;
        const coverage = known ? percent(count.coverage) : count.quality.replace('_', ' ');
        return [event.name, figure(count, 'total', event), figure(count, 'self', event),
                known ? readable(count.total / (row.calls - row.recursive_calls || 1), event) : '',
                make('td', {className: count.quality === 'exact' ? 'faint' : 'warn'}, coverage)];
      }));
}

// `buckets` alternates bucket numbers and calls. Bucket widths grow with the value: a log scale.
function histogram(count) {
  const {buckets} = count;
  if (!buckets) return [make('p', {className: 'faint'}, 'No call was counted from start to end.')];
  const first = buckets[0];
  const span = buckets[buckets.length - 2] - first + 1;
  const step = Math.ceil(span / mostBars);
  const bars = new Array(Math.ceil(span / step)).fill(0);
  for (let at = 0; at < buckets.length; at += 2)
    bars[Math.floor((buckets[at] - first) / step)] += buckets[at + 1];
  const tallest = Math.max(...bars);
  const barOf = (calls, at) => make('div', {
    style: `height: ${calls && Math.max(3, 100 * calls / tallest)}%`,
    title: `${readable(bucketLowest(first + at * step), view.event)} to ` +
           `${readable(bucketLowest(first + (at + 1) * step) - 1, view.event)}: ${plural(calls, 'call')}`,
  });
  const labelOf = key => make('span', {}, make('span', {className: 'faint'}, ` ${key} `),
                              readable(count[key], view.event));
  return [make('div', {className: 'histogram'}, ...bars.map(barOf)),
          make('div', {className: 'spread'}, labelOf('min'),
               make('span', {}, labelOf('p50'), ',', labelOf('p99')), labelOf('max'))];
}

function threadName(thread) {
  return (thread.name || '(unnamed)') + (thread.threads > 1 ? ` \u00d7${thread.threads}` : '');
}

function threadsTable(node) {
  const totalOf = row => row.counts[view.event.name].total;
  return smallTable(['thread', 'calls', 'total', 'share'],
      [...node.threads].sort(([, left], [, right]) => (totalOf(right) ?? 0) - (totalOf(left) ?? 0))
          .map(([index, row]) => [
            threadName({name: report.by_thread[index].name, threads: row.threads}),
            readable(row.calls), figure(row.counts[view.event.name], 'total'),
            meter('td', totalOf(row), totalOf(node.merged))]));
}

function drawDetail() {
  const node = view.chosen;
  const row = node && rowOf(node);
  const detail = byId('detail');
  if (!row) return detail.replaceChildren(make('p', {className: 'faint'}, 'Choose a scope.'));
  const facts = [plural(row.calls, 'call'), plural(row.threads, 'thread')];
  if (row.recursive_calls) facts.push(`${readable(row.recursive_calls)} recursive`);
  if (row.dropped) facts.push(`${readable(row.dropped)} dropped`);
  for (const [name, value] of Object.entries(row.metrics))
    facts.push(`${name} ${value.toPrecision(3)}`);
  detail.replaceChildren(make('h2', {}, pathOf(node)),
                         make('p', {className: 'faint'}, facts.join(' \u00b7 ')));
  if (row.calls === 0) return detail.append(make('p', {}, 'No call has ended and been counted.'));
  detail.append(make('h3', {}, 'Counts'), countsTable(node),
                make('h3', {}, `${view.event.name} per call, log scale`), ...histogram(countOf(node)),
                make('h3', {}, `${view.event.name} by thread`), threadsTable(node));
}
)page";

PMC_DETAIL_END
