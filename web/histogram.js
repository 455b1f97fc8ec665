// The distribution of one count over a scope's calls. Buckets widen as they rise: a log scale.
import {faint, make} from './dom.js';
import {plural, readable} from './numbers.js';
import {bucketLowest, histogramOf, percentile} from './packed.js';

const mostBars = 64;

// Labelled figures, spread over a line.
export const spreadOf = (figures, event) =>
  make('p', {className: 'spread'}, ...Object.entries(figures).map(
    ([label, value]) => make('span', {}, faint(`${label} `), readable(value, event))));

export function histogramElements(count, event) {
  const buckets = histogramOf(count);
  if (buckets.length === 0) return [make('p', {}, faint('No call was counted from start to end.'))];
  const [first] = buckets[0];
  const span = buckets.at(-1)[0] - first + 1;
  const step = Math.ceil(span / mostBars);
  const bars = new Array(Math.ceil(span / step)).fill(0);
  for (const [bucket, calls] of buckets) bars[Math.floor((bucket - first) / step)] += calls;
  const tallest = Math.max(...bars);
  const barOf = (calls, at) => make('div', {
    style: `height: ${calls && Math.max(3, 100 * calls / tallest)}%`,
    title: `${readable(bucketLowest(first + at * step), event)} to ` +
      `${readable(bucketLowest(first + (at + 1) * step) - 1, event)}: ${plural(calls, 'call')}`,
  });
  const {min, max} = count;
  return [
    min < max ? make('div', {className: 'histogram'}, ...bars.map(barOf)) : '',
    spreadOf({min, p50: percentile(count, 50), p99: percentile(count, 99), max}, event),
  ];
}
