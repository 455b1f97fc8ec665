// Reads the report's data. include/pmc/detail/report/formats/html.hpp describes how it is packed.
import {byId} from './dom.js';

export const report = JSON.parse(byId('report').textContent);

const digitValues = new Uint8Array(128);
[...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'].forEach((digit, value) => {
  digitValues[digit.charCodeAt(0)] = value;
});

// Past the end of its text it reads zeros.
class NumberReader {
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  number() {
    let value = 0;
    for (let weight = 1; ; weight *= 32) {
      const digit = digitValues[this.text.charCodeAt(this.at++)];
      value += (digit & 31) * weight;
      if (!(digit & 32)) return value;
    }
  }

  optional() {
    const stored = this.number();
    return stored === 0 ? undefined : stored - 1;
  }

  list(readItem) {
    const items = [];
    for (let left = this.number(); left > 0; --left) items.push(readItem());
    return items;
  }
}

export function readPath(field) {
  const reader = new NumberReader(field);
  return {
    name: reader.number(),
    depth: reader.number(),
    rows: reader.list(() => ({
      tree: reader.number(),
      calls: reader.number(),
      recursiveCalls: reader.number(),
      dropped: reader.number(),
      threads: reader.number(),
      ...Object.fromEntries(report.sums.map(({key}) => [key, reader.number()])),
    })),
  };
}

function readMetric(reader) {
  const name = report.names[reader.number()];
  const flags = reader.number();
  const size = reader.number() * 10 ** (reader.number() - 15);
  return {name, estimated: (flags & 1) !== 0, value: (flags & 2) === 0 ? size : -size};
}

// A function without a symbol is named /directory/module+0xADDRESS.
function readFunctionName(reader) {
  const name = report.names[reader.number()];
  return {name, shortName: name.replace(/^\/.*\//, '')};
}

function readFunction(reader) {
  const readChain = () =>
    ({samples: reader.number(), callers: reader.list(() => readFunctionName(reader))});
  return {...readFunctionName(reader), samples: reader.number(), chains: reader.list(readChain)};
}

const readValues = reader => report.events.map(() => reader.optional());

function readSlowCall(reader) {
  return {
    // A tag has 64 bits, which is more than a number holds.
    tag: reader.list(() => BigInt(reader.number()) << 32n | BigInt(reader.number()))[0],
    thread: report.names[reader.number()],
    start: reader.number(),
    duration: reader.number(),
    counts: readValues(reader),
    inside: reader.list(() =>
      ({name: report.names[reader.number()], calls: reader.number(), counts: readValues(reader)})),
  };
}

// `buckets` alternates between a bucket and its calls.
function readDistribution(reader) {
  const buckets = [];
  for (let left = reader.number(), bucket = 0; left > 0; --left) {
    const stored = reader.number();
    bucket += stored % 2 === 0 ? 1 : reader.number();
    buckets.push(bucket, Math.floor(stored / 2));
  }
  if (buckets.length === 0) return {buckets};
  const min = reader.number();
  return {buckets, min, max: min + reader.number()};
}

function readRowDetails(reader) {
  const number = () => reader.number();
  const name = () => report.names[reader.number()];
  const metrics = reader.list(() => readMetric(reader));
  const dropCauses = reader.list(() => ({cause: name(), calls: number()}));
  const [open] = reader.list(() => ({calls: number(), longest: number()}));
  const [latency] = reader.list(() => ({total: number(), ...readDistribution(reader)}));
  const functions = reader.list(() => readFunction(reader));
  const effectiveSamples = functions.length > 0 ? number() : 0;
  // For each event, how much of the row's self count the samples stand for.
  const sampledParts = functions.length > 0 ? report.events.map(number) : [];
  const slowest = reader.list(() => readSlowCall(reader));
  return {metrics, dropCauses, open, latency, functions, effectiveSamples, sampledParts, slowest};
}

export function readDetails(field, rows) {
  const reader = new NumberReader(field);
  return rows.map(() => readRowDetails(reader));
}

const countForm =
  {unavailable: 0, notCounted: 1, sumOfThreads: 2, uniform: 3, exact: 4, estimated: 5,
   estimatedSelf: 6};

// Buckets are numbered as in include/pmc/detail/snapshot/buckets.hpp.
export const bucketLowest = bucket =>
  bucket < 16 ? bucket : (8 + bucket % 8) * 2 ** ((bucket >> 3) - 1);

function bucketOf(value) {
  let shift = 0;
  for (; value >= 16; ++shift) value = Math.floor(value / 2);
  return 8 * shift + value;
}

export function sumOfCounts(counts) {
  const sum = {total: 0, self: 0, estimated: false, coverage: 1, min: Infinity, max: 0, parts: []};
  for (const count of counts) {
    if (count.total === undefined) continue;
    sum.total += count.total;
    sum.self += count.self;
    if (count.max === undefined) continue;
    sum.min = Math.min(sum.min, count.min);
    sum.max = Math.max(sum.max, count.max);
    sum.parts.push(count);
  }
  if (sum.parts.length === 0) sum.min = sum.max = undefined;
  return sum;
}

function readCount(reader, row, earlier) {
  const form = reader.number();
  if (form === countForm.unavailable) return {cause: 'unavailable'};
  if (form === countForm.notCounted) return {cause: 'not counted'};
  if (form === countForm.sumOfThreads) return sumOfCounts(earlier);

  const total = reader.number();
  const count = {total, self: total, estimated: form === countForm.estimated, coverage: 1,
                 min: undefined, max: undefined, buckets: []};
  count.selfEstimated = count.estimated || form === countForm.estimatedSelf;
  if (form === countForm.uniform) {
    const calls = row.calls - row.recursiveCalls;
    count.min = count.max = total / calls;
    count.buckets = [bucketOf(count.min), calls];
    return count;
  }
  if (count.estimated) count.coverage = reader.number() / 1e6;
  const self = reader.number();
  if (self !== 1) count.self = self === 0 ? undefined : self - 2;
  return Object.assign(count, readDistribution(reader));
}

// One event's count for each of the path's rows.
export function readCounts(field, rows) {
  const reader = new NumberReader(field);
  const counts = [];
  for (const row of rows) counts.push(readCount(reader, row, counts));
  return counts;
}

// The count's histogram, as pairs of a bucket and its calls, in rising order.
export function histogramOf(count) {
  const calls = new Map();
  for (const {buckets = []} of count.parts ?? [count])
    for (let at = 0; at < buckets.length; at += 2)
      calls.set(buckets[at], (calls.get(buckets[at]) ?? 0) + buckets[at + 1]);
  return [...calls].sort(([left], [right]) => left - right);
}

// The same figure as percentile() in include/pmc/detail/snapshot/tally.hpp gives other reports.
export function percentile(count, percent) {
  if (count.min === count.max) return count.max;
  const histogram = histogramOf(count);
  const calls = histogram.reduce((sum, [, inBucket]) => sum + inBucket, 0);
  let above = Math.floor(calls * (100 - percent) / 100);
  if (above === 0) return count.max;
  const [bucket] = histogram.findLast(([, inBucket]) => (above -= inBucket) < 0);
  const middle = Math.floor((bucketLowest(bucket) + bucketLowest(bucket + 1) - 1) / 2);
  return Math.min(Math.max(middle, count.min), count.max);
}
