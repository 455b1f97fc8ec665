// The distribution of one count over a scope's calls. Buckets widen as they rise: a log scale.
import {facts, faint, make} from './dom.js';
import {plural, readable} from './numbers.js';
import {bucketLowest, histogramOf, percentile} from './packed.js';

const mostBars = 64;

export function histogramElements(count, event) {
  const buckets = histogramOf(count);
  if (buckets.length === 0) return [make('p', {}, faint('No call was counted from start to end.'))];
  const {min, max} = count;
  const figures = {min, p50: percentile(count, 50), p99: percentile(count, 99), max};
  const spread = facts(Object.entries(figures).map(
    ([label, value]) => make('span', {}, faint(`${label} `), readable(value, event))));
  spread.classList.add('spread');
  if (buckets.length === 1) return [spread];

  const [first] = buckets[0];
  const span = buckets.at(-1)[0] - first + 1;
  const step = Math.ceil(span / mostBars);
  const bars = new Array(Math.ceil(span / step)).fill(0);
  for (const [bucket, calls] of buckets) bars[Math.floor((bucket - first) / step)] += calls;
  const tallest = Math.max(...bars);
  const startOf = bar => bucketLowest(first + bar * step);
  const barOf = (calls, at) => make('div', {
    style: `height: ${calls && Math.max(3, 100 * calls / tallest)}%`,
    title: `${readable(startOf(at), event)} to ${readable(startOf(at + 1) - 1, event)}: ` +
      plural(calls, 'call'),
  });
  // Each tick is at the left edge of a bar.
  const ticks = [...new Set([0, 1, 2, 3].map(quarter => Math.floor(bars.length * quarter / 4)))];
  const tickOf = bar =>
    make('span', {style: `left: ${100 * bar / bars.length}%`}, readable(startOf(bar), event));
  return [spread, make('div', {className: 'histogram'}, ...bars.map(barOf)),
          make('div', {className: 'axis'}, ...ticks.map(tickOf))];
}
