// Generated from web/ by tools/embed_page.py. Do not edit.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

// clang-format off
inline constexpr const char* page_before_data[] = {
R"page(<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <meta http-equiv="Content-Security-Policy"
        content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
  <title>pmc report</title>
  <style>
/* The report's look, light or dark as the browser prefers. */

:root {
  color-scheme: light dark;
  --page: #f4f5f7;
  --card: #fff;
  --text: #1c2128;
  --faint: #59626e;
  --rule: #dfe3e8;
  --accent: #b34208;
  --fill: #f3a566;
  --tint: #fdeee1;
  --warn: #805300;
  --rose: #b92525;
  --fell: #1760bd;
  --one-sided: #7137b5;
  --frame-saturation: 88%;
  --frame-lightness: 73%;
  --rose-frame: #f58a80;
  --fell-frame: #7fb5f5;
  --one-sided-frame: #d5bdf2;
  --code-frame: #bcdccb;
}

@media (prefers-color-scheme: dark) {
  :root {
    --page: #101317;
    --card: #191d23;
    --text: #e8ebef;
    --faint: #a3adba;
    --rule: #2e353e;
    --accent: #ffa463;
    --fill: #b4602a;
    --tint: #35271c;
    --warn: #e8bb55;
    --rose: #ff9088;
    --fell: #82b9ff;
    --one-sided: #cba6f7;
    --frame-saturation: 62%;
    --frame-lightness: 29%;
    --rose-frame: #962a24;
    --fell-frame: #1c5499;
    --one-sided-frame: #55357d;
    --code-frame: #265043;
  }
}

/* The page */

* { box-sizing: border-box; }

body {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 12px;
  max-width: 1700px;
  margin: 0 auto;
  padding: 16px 20px;
  background: var(--page);
  color: var(--text);
  font: 13px/1.45 system-ui, sans-serif;
  font-variant-numeric: tabular-nums;
}

h1, h2, h3, p, ol { margin: 0; }
h1 { color: var(--accent); font-size: 22px; line-height: 1.2; }
h2 { font-size: 14px; }
h3 { margin: 14px 0 4px; color: var(--faint); font-size: 12px; overflow-wrap: anywhere; }
small { font-size: 11px; }
button, input, select { color: inherit; font: inherit; }
button { padding: 0; border: 0; background: none; cursor: pointer; }
::placeholder { color: var(--faint); }
:focus-visible { outline: 2px solid var(--fell); outline-offset: 1px; }

input, select {
  min-width: 0;
  padding: 4px 8px;
  border: 1px solid var(--rule);
  border-radius: 6px;
  background: var(--card);
}

section {
  padding: 12px 14px;
  border: 1px solid var(--rule);
  border-radius: 8px;
  background: var(--card);
}

main { display: grid; grid-template-columns: minmax(0, 1fr) 400px; gap: 12px; }
header, .bar { display: flex; gap: 8px 14px; align-items: baseline; }
.bar { margin-bottom: 8px; white-space: nowrap; }
.bar h2 { margin-right: auto; }
#notes p, #warnings p + p { margin-top: 4px; }
#notes, #warnings, #legend, #status { overflow-wrap: anywhere; }
#warnings { border-color: var(--warn); color: var(--warn); }

/* Text */

.faint, .path, #summary, #status, #legend { color: var(--faint); }
.warn, #legend b { color: var(--warn); }
.noise { color: var(--faint); }
.one-sided { color: var(--one-sided); }
.more { color: var(--accent); text-decoration: underline; }
.rose { color: var(--rose); }
.fell { color: var(--fell); }

.facts, #summary { display: flex; flex-wrap: wrap; gap: 0 16px; min-width: 0; }

.facts > *, #summary > *, .name > :first-child, .path, #trail > *, #caption,
#events button > * {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: pre;
}

.name { display: flex; min-width: 0; white-space: pre; }
.whole { display: block; max-height: 12em; overflow: auto; overflow-wrap: anywhere; white-space: pre-wrap; }
.path { display: block; direction: rtl; text-align: left; }

.meter {
  display: block;
  background: linear-gradient(var(--fill), var(--fill)) no-repeat;
  background-position: 4px 50%;
  background-size: calc((100% - 66px) * var(--filled, 0)) 8px;
}

/* The header */

#summary { flex: 1; }
#thread { max-width: 40vw; }
#legend { padding: 0 4px; }
#legend b { display: inline-block; width: 12px; }
#events { display: flex; flex-wrap: wrap; gap: 6px; }

#events button {
  flex: 1 1 auto;
  max-width: 260px;
  padding: 7px 9px;
  border: 1px solid var(--rule);
  border-radius: 8px;
  background: var(--card);
  text-align: left;
}

#events button > * { display: block; }
#events b { font-size: 17px; line-height: 25px; }
#events small { min-height: 16px; color: var(--faint); }
#events button:hover:enabled { border-color: var(--accent); }
#events button[aria-pressed="true"] { border-color: var(--accent); background: var(--tint); }
#events button:disabled { border-style: dashed; background: none; color: var(--faint); cursor: help; }
#events button:disabled b { font-size: 13px; font-weight: normal; }

/* The flame graph */

#trail { display: flex; gap: 6px; min-width: 0; }
#trail button { max-width: 260px; color: var(--accent); }
#trail button:first-child { flex: none; }
#flame { max-height: clamp(120px, 31vh, 360px); overflow: hidden auto; }
#flame > div { position: relative; }

.frame {
  --hue: 30;
  position: absolute;
  height: 24px;
  overflow: hidden;
  contain: strict;
  cursor: pointer;
  border: solid var(--card);
  border-width: 0 1px 1px 0;
  border-radius: 3px;
  outline-offset: -2px;
  background: hsl(var(--hue) var(--frame-saturation) var(--frame-lightness));
  color: var(--text);
  font-size: 12px;
  line-height: 23px;
  text-indent: 6px;
  text-overflow: ellipsis;
  white-space: pre;
}

.frame.rose { background: color-mix(in srgb, var(--rose-frame) var(--strength), var(--rule)); }
.frame.fell { background: color-mix(in srgb, var(--fell-frame) var(--strength), var(--rule)); }
.frame.code { background: var(--code-frame); }
.frame.one-sided { background: var(--one-sided-frame); }
.frame.plain, .frame.noise { background: var(--rule); }
.frame.dim { background: var(--page); color: var(--faint); box-shadow: inset 0 0 0 1px var(--rule); }
.frame:hover, .frame.selected { box-shadow: inset 0 0 0 1.5px var(--text); }

/* The table of scopes */

#scopes { position: sticky; top: 8px; display: flex; flex-direction: column; max-height: 97vh; }
#filter { width: 230px; }
#status { min-height: 19px; margin-bottom: 2px; }
#layouts { display: flex; border: 1px solid var(--rule); border-radius: 6px; }
#layouts button { padding: 4px 10px; border-radius: 5px; color: var(--faint); }
#layouts [aria-pressed="true"] { background: var(--tint); color: var(--accent); }
#table { flex: 1 1 320px; height: 0; min-height: 0; overflow: hidden auto; scroll-padding-top: 26px; }
#lines { position: relative; }

.line {
  display: grid;
  grid-template-columns: minmax(0, 1fr) var(--columns);
  align-items: center;
  border-bottom: 1px solid var(--rule);
}

.line > * { padding-right: 6px; text-align: right; white-space: pre; }
.line > :first-child { padding-left: 4px; text-align: left; }
#lines .line { position: absolute; width: 100%; height: var(--line-height); cursor: pointer; }
#lines .line:hover { background: var(--page); }
#lines .line[aria-selected="true"] { background: var(--tint); }
#headings { position: sticky; top: 0; z-index: 1; height: 26px; background: var(--card); }
#headings button { color: var(--faint); outline-offset: -2px; }
#headings button[aria-sort] { color: var(--accent); }
#headings [aria-sort="descending"]::after { content: " \002193"; }
#headings [aria-sort="ascending"]::after { content: " \002191"; }

.scope { display: flex; align-items: baseline; overflow: hidden; line-height: 18px; }
.scope:has(.path) { flex-wrap: wrap; }
.scope .path { width: 100%; font-size: 11px; line-height: 15px; }
.match { font-weight: bold; }
.twist { flex: none; width: 16px; color: var(--faint); }
.level { margin-right: 5px; color: var(--faint); }
.badge { flex: none; margin-left: 6px; padding: 0 5px; border-radius: 4px; background: var(--rule); }

/* The detail pane */

#detail h2 .path { font-size: 12px; font-weight: normal; }
#detail > .facts:not(h3 + *, .spread), .slowest .facts + .facts { color: var(--faint); }
#detail table + p:not(:empty) { margin-top: 4px; }
#detail table { width: 100%; border-collapse: collapse; }
#detail th { color: var(--faint); font-weight: normal; }

#detail th, #detail td {
  padding: 2px 0 2px 14px;
  border-bottom: 1px solid var(--rule);
  text-align: right;
  white-space: nowrap;
}

#detail tr > :first-child { width: 100%; max-width: 0; padding-left: 0; text-align: left; }
#detail td[colspan]:not([colspan="1"]) { border: 0; }
#detail td > small.whole { padding-left: 12px; }
#detail .chosen { color: var(--accent); }
#detail .meter { width: 100px; }
.link { display: block; width: 100%; }
.link .path { color: var(--accent); }
.slowest { padding: 0; list-style: none; }
.slowest li { padding: 3px 0; border-bottom: 1px solid var(--rule); }
.slowest .facts + .facts { gap: 0 12px; font-size: 11px; }
.slowest table { font-size: 11px; }
#detail .slowest tr:last-child td { border: 0; }
.spread { gap: 0 12px; }
.axis { position: relative; height: 18px; color: var(--faint); font-size: 11px; }
.axis span { position: absolute; padding-left: 3px; border-left: 1px solid; white-space: nowrap; }

.histogram {
  display: flex;
  gap: 1px;
  align-items: end;
  height: 64px;
  margin-top: 4px;
  border-bottom: 1px solid var(--faint);
}

.histogram div {
  flex: 1;
  border-radius: 2px 2px 0 0;
  background: var(--fill);
}

.histogram div:hover { background: var(--accent); }

/* Narrow screens */

@media (max-width: 1100px) {
  main { grid-template-columns: minmax(0, 1fr); }
  #scopes { position: static; }
}

@media (max-width: 600px) {
  body { gap: 8px; padding: 10px 8px; }
  section { padding: 10px 8px; }
  header, #scopes .bar { flex-wrap: wrap; }
  h1 { margin-right: auto; }
  #summary { flex-basis: 100%; order: 1; }
  #filter { width: 100%; }
  #sort { flex: 1; width: 0; }
  #status { min-height: 38px; }
  #events { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 4px; }
  #events button { padding: 3px 8px; }
  #events small:last-child { display: none; }
  #detail th, #detail td { padding-left: 10px; }
}
</style>
</head>
<body>
  <header>
    <h1>pmc</h1>
    <p id="summary"></p>
    <select id="thread" aria-label="Threads" autocomplete="off"></select>
  </header>
  <noscript>This report needs JavaScript. The table and JSON formats do not.</noscript>
  <section id="warnings" aria-label="Warnings" hidden></section>
  <nav id="events" aria-label="Event"></nav>
  <div id="legend" hidden></div>
  <section id="graph">
    <div class="bar">
      <h2>Flame graph</h2>
      <span id="caption" aria-hidden="true"></span>
      <nav id="trail" aria-label="Zoom"></nav>
    </div>
    <div id="flame" role="group" aria-label="Flame graph"></div>
  </section>
  <main>
    <section id="scopes">
      <div class="bar">
        <h2>Scopes</h2>
        <select id="sort" aria-label="Sort by" autocomplete="off" hidden></select>
        <div id="layouts" role="group" aria-label="Layout">
          <button type="button" value="tree">Tree</button>
          <button type="button" value="flat">Flat</button>
          <button type="button" value="names">By name</button>
        </div>
        <input id="filter" type="search" placeholder="Filter: name or parent/child"
               aria-label="Filter by name or path" autocomplete="off" spellcheck="false">
      </div>
      <p id="status" role="status"></p>
      <div id="table" role="treegrid" tabindex="0" aria-label="Scopes">
        <div id="headings" class="line" role="row"></div>
        <div id="lines" role="rowgroup"></div>
      </div>
    </section>
    <section id="detail" aria-label="The selected scope"></section>
  </main>
  <section id="notes" hidden>
    <h2>Notes</h2>
  </section>
  <script type="application/json" id="report">)page",
};

inline constexpr const char* page_after_data[] = {
R"page(</script>
  <script type="module">
// Numbers as text. An amount is {value, estimated, partial}: `value` is undefined if it was not
// measured, and `partial` means that it leaves out scopes which never counted the event.

const missing = '\u2013';
const nanoseconds = {unit: 'ns'}; // stands for an event, where a time is of none

const timeUnits = [' ns', ' \u00b5s', ' ms', ' s'];
const countUnits = ['', ' k', ' M', ' G', ' T', ' P', ' E'];
const grouped = new Intl.NumberFormat('en');

const allDigits = value => grouped.format(value);
const plural = (number, noun) => `${allDigits(number)} ${noun}${number === 1 ? '' : 's'}`;

// Three significant digits, or all those of a small whole number.
function readable(value, event) {
  if (value === undefined) return missing;
  const isTime = event?.unit === 'ns';
  const units = isTime ? timeUnits : countUnits;
  if (Number.isInteger(value) && value < (isTime ? 1e3 : 1e5)) return allDigits(value) + units[0];
  if (value < 0.1) return (value < 1e-4 ? value.toExponential(1) : value.toPrecision(2)) + units[0];
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2) + units[unit];
}

const percent = fraction =>
  fraction > 0 && fraction < 0.001 ? '<0.1%' : `${(100 * fraction).toFixed(1)}%`;

const tilde = (...amounts) => amounts.some(amount => amount.estimated) ? '~' : '';

// PMC_SCOPE_EVERY estimates a row's calls, and its items with them.
const rowTilde = row => row.estimated_calls > 0 ? '~' : '';

function figure(amount, event) {
  if (amount.value === undefined) return amount.absent ? '' : missing;
  return (amount.partial ? '\u2265' : '') + tilde(amount) + readable(amount.value, event);
}

const divided = (amount, divisor) =>
  amount.value === undefined || !divisor ? {} : {...amount, value: amount.value / divisor};

// The share of a partial whole is an upper bound. That of a partial part is not even that.
function share(part, whole) {
  if (part.value === undefined || part.partial || !whole.value) return missing;
  const text = percent(part.value / whole.value);
  return (whole.partial && !text.startsWith('<') ? '\u2264' : '') + tilde(part, whole) + text;
}

// Building elements. Text reaches the page only through make(), which never parses markup.

const byId = id => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const section = (title, ...content) => [make('h3', {}, title), ...content];
const remark = text => make('p', {className: 'faint'}, text);
const faint = (...children) => make('span', {className: 'faint'}, ...children);

// A name that loses its middle where there is no room, since names often differ only at the end.
function nameLabel(name) {
  const ending = name.length > 20 ? Array.from(name.slice(-16)).slice(-8).join('') : '';
  return make('span', {className: 'name'},
              make('span', {}, name.slice(0, name.length - ending.length)),
              make('span', {}, ending));
}

// A name in full, on as many lines as it needs. C++ names may differ anywhere.
const wholeName = (name, title = name) => make('span', {className: 'whole', title}, name);

// A path that loses its start where there is no room, so that the nearest parent stays.
const pathLabel = path => make('span', {className: 'path'}, make('bdi', {dir: 'ltr'}, path));

// Short facts in a row. A line may break between them, but not inside one.
const facts = parts =>
  make('p', {className: 'facts'}, ...parts.filter(Boolean).map(part => make('span', {}, part)));

// A row of one cell takes the whole width.
function smallTable(headings, rows) {
  const cellOf = (cell, column, row) => make('td', column > 0 ? {} : {
    title: cell.title || (cell.textContent ?? cell),
    colSpan: row.length === 1 ? headings.length : 1,
  }, cell);
  return make('table', {},
              make('tr', {}, ...headings.map(text => make('th', {}, text))),
              ...rows.map(cells => make('tr', {}, ...cells.map(cellOf))));
}

// The rows for a function and its figures. A name of over `room` letters has its own.
const functionRows = (label, figures, room) =>
  label.textContent.length > room ? [[label], ['', ...figures]] : [[label, ...figures]];

// A small table of the first items, with a button that adds the rest.
function longTable(headings, items, rowsOf, noun) {
  const mostListed = 10;
  const table = smallTable(headings, items.slice(0, mostListed).flatMap(rowsOf));
  if (items.length <= mostListed) return [table];
  const rest = plural(items.length - mostListed, `more ${noun}`);
  const more = make('button', {className: 'more'}, rest);
  more.onclick = () => {
    const whole = Object.assign(smallTable(headings, items.flatMap(rowsOf)), {tabIndex: -1});
    table.replaceWith(whole);
    whole.focus({preventScroll: true});
    more.remove();
  };
  return [table, more];
}

// Text over a bar that is filled to `fraction`.
function meter(fraction, text) {
  const element = make('span', {className: 'meter'}, text);
  element.style.setProperty('--filled', Math.min(1, fraction || 0));
  return element;
}

// Reads the report's data. include/pmc/detail/report/formats/html.hpp describes how it is packed.

const report = JSON.parse(byId('report').textContent);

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

function readPath(field) {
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

function readDetails(field, rows) {
  const reader = new NumberReader(field);
  return rows.map(() => readRowDetails(reader));
}

const countForm =
  {unavailable: 0, notCounted: 1, sumOfThreads: 2, uniform: 3, exact: 4, estimated: 5,
   estimatedSelf: 6};

// Buckets are numbered as in include/pmc/detail/snapshot/buckets.hpp.
const bucketLowest = bucket =>
  bucket < 16 ? bucket : (8 + bucket % 8) * 2 ** ((bucket >> 3) - 1);

function bucketOf(value) {
  let shift = 0;
  for (; value >= 16; ++shift) value = Math.floor(value / 2);
  return 8 * shift + value;
}

function sumOfCounts(counts) {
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
function readCounts(field, rows) {
  const reader = new NumberReader(field);
  const counts = [];
  for (const row of rows) counts.push(readCount(reader, row, counts));
  return counts;
}

// The count's histogram, as pairs of a bucket and its calls, in rising order.
function histogramOf(count) {
  const calls = new Map();
  for (const {buckets = []} of count.parts ?? [count])
    for (let at = 0; at < buckets.length; at += 2)
      calls.set(buckets[at], (calls.get(buckets[at]) ?? 0) + buckets[at + 1]);
  return [...calls].sort(([left], [right]) => left - right);
}

// The same figure as percentile() in include/pmc/detail/snapshot/tally.hpp gives other reports.
function percentile(count, percent) {
  if (count.min === count.max) return count.max;
  const histogram = histogramOf(count);
  const calls = histogram.reduce((sum, [, inBucket]) => sum + inBucket, 0);
  let above = Math.floor(calls * (100 - percent) / 100);
  if (above === 0) return count.max;
  const [bucket] = histogram.findLast(([, inBucket]) => (above -= inBucket) < 0);
  const middle = Math.floor((bucketLowest(bucket) + bucketLowest(bucket + 1) - 1) / 2);
  return Math.min(Math.max(middle, count.min), count.max);
}

// The paths of scopes, and their totals by name. A report holds several trees of rows over the same
// paths: tree 0 is all threads and tree N is the Nth thread name. In a comparison, tree 0 is the
// new run and tree 1 the old.

const allThreads = 0;
const events = report.events.map((event, index) => ({...event, index}));

const noDetails = {metrics: [], dropCauses: [], functions: [], slowest: []};
const knownAmounts = new Map();

class Path {
  constructor(id, name, parent, rows, fields) {
    this.id = id;
    this.name = name;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : -1;
    this.children = [];
    this.rows = rows;
    this.fields = fields; // still packed, and read when first needed
    this.counts = [];
  }

  rowIndex(tree) {
    let index = this.rows.length - 1;
    while (index >= 0 && this.rows[index].tree !== tree) --index;
    return index;
  }

  // Undefined if the tree lacks this path.
  row(tree) {
    const index = this.rowIndex(tree);
    return index < 0 ? undefined : this.rows[index];
  }

  count(event, tree) {
    const index = this.rowIndex(tree);
    if (index < 0) return {};
    this.counts[event.index] ??= readCounts(this.fields[2 + event.index], this.rows);
    return this.counts[event.index][index];
  }

  details(tree) {
    this.allDetails ??= readDetails(this.fields[1], this.rows);
    return this.allDetails[this.rowIndex(tree)] ?? noDetails;
  }

  // The total, or what the scopes inside add up to if that is more, as under an open scope.
  amount(event, tree) {
    const key = tree * events.length + event.index;
    if (!knownAmounts.has(key)) knownAmounts.set(key, addUpAmounts(event, tree));
    return knownAmounts.get(key)[this.id];
  }

  // From the outermost scope to this one.
  get ancestry() {
    const steps = [];
    for (let step = this; step.parent; step = step.parent) steps.push(step);
    return steps.reverse();
  }

  get descendants() {
    let last = this;
    while (last.children.length > 0) last = last.children.at(-1);
    return paths.slice(this.id, last.id);
  }

  get title() {
    return this.ancestry.map(step => step.name).join(' / ') || this.name;
  }
}

const root = new Path(0, 'all', null, [], []);
const paths = []; // depth first, without the root

const hasEnded = row => row !== undefined && row.calls + row.dropped > 0;

const lacksCount = (path, event, tree) =>
  hasEnded(path.row(tree)) && path.count(event, tree).total === undefined;

function addUpAmounts(event, tree) {
  const amounts = new Array(paths.length + 1);
  if (!event.counted) return amounts.fill({});
  for (let id = paths.length; id >= 0; --id) {
    const path = paths[id - 1] ?? root;
    const amount = {value: undefined, estimated: false, partial: false, inside: true};
    for (const child of path.children) {
      const inner = amounts[child.id];
      if (inner.value !== undefined) amount.value = (amount.value ?? 0) + inner.value;
      amount.estimated ||= inner.estimated;
      amount.partial ||= inner.partial;
    }
    const {total, estimated} = path.count(event, tree);
    if (total === undefined) amount.partial ||= hasEnded(path.row(tree));
    amounts[id] = total >= (amount.value ?? 0) ? {value: total, estimated} : amount;
  }
  return amounts;
}

// All the paths that end in one name. It answers the same questions as a Path.
class NameTotal {
  constructor(name) {
    this.name = this.title = name;
    this.paths = [];
    this.children = [];
)page",
R"page(    this.counts = new Map();
  }

  // Whether the path lies inside another of this name whose calls already include its own.
  static isNested(path, hasTotal) {
    for (let outer = path.namesake; outer; outer = outer.namesake)
      if (hasTotal(outer)) return true;
    return false;
  }

  row(tree) {
    const sum = {calls: 0, recursiveCalls: 0, dropped: 0, paths: 0};
    for (const path of this.paths) {
      const row = path.row(tree);
      if (!row) continue;
      const nested = NameTotal.isNested(path, outer => outer.row(tree)?.calls > 0);
      sum.calls += row.calls;
      sum.recursiveCalls += nested ? row.calls : row.recursiveCalls;
      sum.dropped += row.dropped;
      for (const {key} of report.sums) sum[key] = (sum[key] ?? 0) + row[key];
      sum.paths += 1;
    }
    return sum.paths > 0 ? sum : undefined;
  }

  count(event, tree) {
    const key = tree * events.length + event.index;
    if (!this.counts.has(key)) this.counts.set(key, this.addUp(event, tree));
    return this.counts.get(key);
  }

  addUp(event, tree) {
    const sum = {estimated: false, partial: false, selfPartial: false};
    for (const path of this.paths) {
      const {total, self, estimated, selfEstimated} = path.count(event, tree);
      const ended = hasEnded(path.row(tree));
      sum.estimated ||= estimated;
      sum.selfEstimated ||= selfEstimated;
      if (self === undefined) sum.selfPartial ||= ended;
      else sum.self = (sum.self ?? 0) + self;
      if (NameTotal.isNested(path, outer => outer.count(event, tree).total !== undefined)) continue;
      if (total === undefined) sum.partial ||= ended;
      else sum.total = (sum.total ?? 0) + total;
    }
    return sum;
  }

  details(tree) {
    const all = this.paths.map(path => path.details(tree));
    const running = all.flatMap(({open}) => open ?? []);
    const latencies = all.flatMap(({latency}) => latency ?? []);
    return {
      ...noDetails,
      open: running.length === 0 ? undefined : running.reduce((sum, {calls, longest}) =>
        ({calls: sum.calls + calls, longest: Math.max(sum.longest, longest)})),
      latency: latencies.length === 0 ? undefined : sumOfCounts(latencies),
      slowest: all.flatMap(({slowest}) => slowest)
        .sort((left, right) => right.duration - left.duration).slice(0, 3),
    };
  }

  amount(event, tree) {
    return totalOf(this, event, tree);
  }
}

const nameTotals = new Map();

function totalOf(scope, event, tree) {
  const {total, estimated, partial} = scope.count(event, tree);
  return {value: total, estimated, partial};
}

function selfOf(scope, event, tree) {
  const {self, selfEstimated, selfPartial} = scope.count(event, tree);
  return {value: self, estimated: selfEstimated, partial: selfPartial};
}

// The scope's own total or, if it has none or is still running, at least that of the scopes inside.
function totalOrInside(scope, event, tree) {
  const total = totalOf(scope, event, tree);
  return total.value === undefined || isRunning(scope, tree) ? scope.amount(event, tree) : total;
}

// Whether calls are running, so that the scopes inside may have more than the calls that ended.
const isRunning = (scope, tree) => scope.details(tree).open !== undefined;

// Recursive calls are part of the call around them.
const outerCalls = row => row && row.calls - row.recursiveCalls;

function readPaths() {
  const open = [root];
  const innermostOfName = new Map();
  for (const packed of report.paths) {
    const fields = packed.split(' ');
    const {name: nameIndex, depth, rows} = readPath(fields[0]);
    const name = report.names[nameIndex];
    while (open.length > depth + 1) {
      const closed = open.pop();
      innermostOfName.set(closed.name, closed.namesake);
    }
    const path = new Path(paths.length + 1, name, open[depth], rows, fields);
    path.namesake = innermostOfName.get(name); // the nearest scope around it that has its name
    innermostOfName.set(name, path);
    path.parent.children.push(path);
    paths.push(path);
    open.push(path);
    if (!nameTotals.has(name)) nameTotals.set(name, new NameTotal(name));
    nameTotals.get(name).paths.push(path);
  }
}

readPaths();

// The change between two runs, for the page that pmc-diff writes.

const comparing = report.comparison !== undefined;
const newRun = 0;
const oldRun = 1;
const chosenMeasure = report.comparison?.measure; // by pmc-diff --by

// What can be compared: each gives a scope's amount of an event in one run.
const measures = {
  total: totalOrInside,
  self: selfOf,
  call: (scope, event, run) => divided(totalOf(scope, event, run), outerCalls(scope.row(run))),
  item: (scope, event, run) => divided(totalOf(scope, event, run), scope.row(run)?.items),
};

const conclusionsByName = new Map(report.comparison?.names);

// What tools/pmc_diff/page.py has concluded about a path or a name.
function conclusionsOn(scope) {
  if (!scope.paths) return report.comparison?.paths[scope.id] ?? {};
  const only = scope.paths.find(path => path.row(newRun)) ?? scope.paths[0];
  return conclusionsByName.get(scope.name) ?? conclusionsOn(only);
}

// The same scope in the other run, if it has moved.
function counterpartOf(scope) {
  const {movedFrom, movedTo} = scope.paths ? {} : conclusionsOn(scope);
  return paths[(movedFrom ?? movedTo) - 1];
}

const isIn = (scope, run) => scope === root || scope.row(run) !== undefined;

function fateOf(scope) {
  if (!comparing) return undefined;
  if (counterpartOf(scope)) return isIn(scope, newRun) ? 'moved' : 'moved away';
  if (isIn(scope, oldRun) === isIn(scope, newRun)) return undefined;
  return isIn(scope, newRun) ? 'new' : 'gone';
}

// Where a path has moved, its old figures go with it.
const scopeIn = (scope, run) =>
  run === oldRun && fateOf(scope) === 'moved' ? counterpartOf(scope) : scope;

// What bears out a change, and how much of it. Undefined if it may be noise.
function findingOn(scope, event, measure, isInside) {
  const [evidence, amount] = conclusionsOn(scope).findings?.[`${event.index} ${measure}`] ?? [];
  if (!isInside || scope === root) return {evidence, amount};
  const sum = scope.children.reduce((all, child) => all + (changeOf(child, event).amount ?? 0), 0);
  return sum === 0 ? {} : {evidence: 'its paths', amount: sum};
}

// `value` is the difference, and is undefined unless both sides are known, whole and alike.
// `amount` is the part of it that is not noise.
function changeOf(scope, event, measure = 'total') {
  const fate = fateOf(scope);
  const [before, after] = [oldRun, newRun].map(run => isIn(scopeIn(scope, run), run)
    ? measures[measure](scopeIn(scope, run), event, run) : {absent: true});
  if (before.absent || after.absent) {
    const present = before.absent ? after : before;
    // A scope that did not run cost nothing, if the run counted this event at all.
    const isKnown = ['total', 'self'].includes(measure) && fate !== 'moved away' &&
      present.value !== undefined && !present.partial &&
      root.amount(event, before.absent ? oldRun : newRun).value !== undefined;
    const value = isKnown ? (after.value ?? 0) - (before.value ?? 0) : undefined;
    return {before, after, value, amount: value, fate};
  }
  const isKnown = [before, after].every(side => side.value !== undefined && !side.partial) &&
    before.inside === after.inside;
  if (!isKnown) return {before, after};
  const value = after.value - before.value;
  return {before, after, value, ratio: value && value / before.value,
          ...findingOn(scope, event, measure, after.inside)};
}

// A change between two figures that pmc-diff has judged.
const changeBetween = (before, after, isReal, estimated) => ({
  before: {value: before, estimated},
  after: {value: after, estimated},
  value: after - before,
  ratio: after - before && (after - before) / before,
  amount: isReal ? after - before : undefined,
});

// For each percentile of a task's latency. `overAllCalls` is the part that is not noise, summed.
const latencyChanges = scope => (conclusionsOn(scope).latency ?? []).map(
  ([label, before, after, overAllCalls]) => before === null || after === null
    ? {label, fate: before === null ? 'new' : 'gone',
       before: {value: before ?? undefined, absent: true},
       after: {value: after ?? undefined, absent: true}}
    : {label, overAllCalls, ...changeBetween(before, after, overAllCalls !== null)});

// One side of a change. A scope that is still running has cost at least what ended inside it.
const sideFigure = (amount, event) =>
  figure({...amount, partial: amount.partial || amount.inside}, event);

const signed = ({before, after, value}, text) =>
  tilde(before, after) + (value > 0 ? '+' : value < 0 ? '\u2212' : '') + text;

const difference = (change, event) =>
  change.value === undefined ? missing : signed(change, readable(Math.abs(change.value), event));

function relativeChange(change) {
  if (change.fate) return change.fate;
  if (change.value === undefined) return missing;
  if (change.ratio === Infinity) return 'from 0';
  if (change.ratio >= 9)
    return `${tilde(change.before, change.after)}\u00d7${readable(change.ratio + 1)}`;
  return signed(change, percent(Math.abs(change.ratio)));
}

const isNoise = change => Boolean(change.value) && change.amount === undefined;

// The class that colours a change.
function trend(change) {
  if (change.fate) return 'one-sided';
  if (isNoise(change)) return 'noise';
  return change.amount > 0 ? 'rose' : change.amount < 0 ? 'fell' : '';
}

// What the reader has chosen. The address holds all of it, so a view can be reloaded and shared.

const openingView = () => ({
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

const view = openingView();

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
function writeAddress(method = 'replaceState') {
  const opening = toAddress(openingView());
  const fields = Object.entries(toAddress(view)).filter(([key, value]) => value !== opening[key]);
  const hash = fields.map(field => field.join('=')).join('&');
  if (hash !== location.hash.slice(1)) history[method](null, '', `#${hash}`);
}

// Changes the view without touching the address, for changes that come many times a second:
// browsers refuse to rewrite the address that often.
function preview(changes) {
  Object.assign(view, changes);
  draw(changes);
}

// The changes for a new search, in which the page chooses the row again.
const filtering = filter =>
  ({filter, folds: new Map(), ...filter.trim() && {selected: null}});

// A small change, which Back passes over.
function adjust(changes) {
  preview(changes);
  writeAddress();
}

// A change that Back undoes.
function navigate(changes) {
  preview(changes);
  writeAddress('pushState');
}

// Calls `drawView` now and after every change, with the parts of the view that changed.
function followView(drawView) {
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

// The part of the pane that lists the functions which samples found in a scope.

const mostChains = 3;
const mostCallers = 3;

// Joins the entries that have one key, and puts those with the most samples first.
function joined(entries, keyOf) {
  const byKey = new Map();
  for (const entry of entries) {
    const known = byKey.get(keyOf(entry)) ?? {...entry, samples: 0, parts: []};
    known.samples += entry.samples;
    known.parts.push(entry);
    byKey.set(keyOf(entry), known);
  }
  return [...byKey.values()].sort((left, right) => right.samples - left.samples);
}

const chainText = ({callers}) =>
  callers.slice(0, mostCallers).map(({shortName}) => shortName).join(' \u2190 ');

function functionsTable(title, places) {
  const details = places.map(path => path.details(view.tree));
  const functions = joined(details.flatMap(found => found.functions), ({name}) => name);
  if (functions.length === 0) return [];
  const all = functions.reduce((sum, {samples}) => sum + samples, 0);
  const effective = details.reduce((sum, {effectiveSamples = 0}) => sum + effectiveSamples, 0);
  const callersOf = ({parts}) => joined(parts.flatMap(({chains}) => chains), chainText)
    .filter(({callers}) => callers.length > 0).slice(0, mostChains).map(chain => [make(
      'small', {className: 'whole faint'},
      `${percent(chain.samples / all)} from ${chainText(chain)}`)]);
  const figuresOf = ({samples}) =>
    [readable(samples), meter(samples / all, percent(samples / all))];
  const rowsOf = code => [
    ...functionRows(wholeName(code.shortName, code.name), figuresOf(code), 24),
    ...callersOf(code),
  ];
)page",
R"page(  return section(
    title, ...longTable(['function', 'samples', 'share'], functions, rowsOf, 'function'),
    effective < report.sampling.fewestTrusted ? remark('That is too few samples to trust.') : '');
}

function functionsSections(scope) {
  if (!report.sampling) return [];
  const own = scope.paths ?? [scope];
  const inner = own.flatMap(path => path.descendants)
    .filter(path => path.details(view.tree).functions.length > 0);
  const withInner = inner.length === 0 ? [] : [...new Set([...own, ...inner])];
  return [...functionsTable(`Functions, by samples of ${report.sampling.event}`, own),
          ...functionsTable('Functions, with those of the scopes inside', withInner)];
}

// The top of the page: the summary, the choice of thread and event, and what the marks mean.

const threadLabel = ({name, threads}) => name + (threads > 1 ? ` \u00d7${threads}` : '');

const shownTrees = () => comparing ? [oldRun, newRun] : [view.tree];

function summaryFacts() {
  if (comparing) {
    const finder = fate => {
      const number = paths.filter(path => fateOf(path) === fate).length;
      const find = () => navigate({...filtering(`is:${fate}`), layout: 'flat'});
      return number > 0 && make('button', {className: 'more', onclick: find}, `${number} ${fate}`);
    };
    return [`${report.comparison.old} \u2192 ${report.comparison.new}`, plural(paths.length, 'path'),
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
    view.lackedThread && ['?', `The address names the thread \u201c${view.lackedThread}\u201d, which this ` +
      'report lacks. These are all threads.'],
    comparing && paths.some(path => path.rows.some(row => row.dropped > 0)) &&
      ['!', 'marks a figure that lacks the scope\u2019s dropped calls.'],
    comparing && paths.some(path => trees.some(tree => isRunning(path, tree))) &&
      ['\u2265', 'marks a scope with open calls, whose figure is that of the scopes inside it.'],
    lacking > 0 && ['\u2013', `${plural(lacking, 'path')} never counted ${event.name}.`],
    isPartial && !comparing && ['\u2265', 'The total is partial: it leaves those paths out. The true ' +
      'total is at least this much, and a share marked \u2264 is at most that much.'],
    report.sampling && ['\u0192', samplingText()],
  ].filter(Boolean);
}

function drawHeader() {
  byId('summary').replaceChildren(...facts(summaryFacts()).children);
  byId('thread').value = view.tree;
  if (!view.event) return;
  events.forEach(event => drawEventButton(byId('events').children[event.index], event));
  const entries = legendEntries();
  byId('legend').replaceChildren(
    ...entries.map(([mark, text]) => make('p', {}, make('b', {}, mark), ` ${text}`)));
  byId('legend').hidden = entries.length === 0;
}

function connectHeader() {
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

// The distribution of one count over a scope's calls. Buckets widen as they rise: a log scale.

const mostBars = 64;

function histogramElements(count, event) {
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

// The columns of the table of scopes. `key` gives what a column sorts by and `cell` what it shows.
// Where there is no room for all, those with the highest `rank` are left out.

const hasItems = paths.some(path => path.rows.some(row => row.items > 0));
const hasTasks = paths.some(path => path.details(0).latency || conclusionsOn(path).latency);
const rowOf = scope => scope.row(view.tree);
const amountOf = scope => scope.amount(view.event, view.tree);
const isOpenScope = scope => rowOf(scope)?.calls === 0 && rowOf(scope).dropped === 0;

const nameColumn = {name: 'scope', key: scope => scope.name.toLowerCase()};

const callsText = row =>
  row.calls + row.dropped === 0 ? 'open' : rowTilde(row) + readable(row.calls);

const callsColumn = {
  name: 'calls',
  rank: 4,
  key: scope => rowOf(scope)?.calls,
  cell: scope => rowOf(scope) ? callsText(rowOf(scope)) : missing,
};

function amountColumn(name, rank, find, show = figure) {
  const cell = scope => {
    const amount = find(scope);
    if (amount.value === undefined) return isOpenScope(scope) ? '' : missing;
    return make('span', {title: allDigits(amount.value)}, show(amount, view.event));
  };
  return {name, rank, key: scope => find(scope).value, cell};
}

const percentileColumn = (name, rank, percent) => amountColumn(
  name, rank, scope => ({value: percentile(scope.count(view.event, view.tree), percent)}));

function latencyColumn(name, rank, percent) {
  const key = scope => {
    const {latency} = scope.details(view.tree);
    return latency && percentile(latency, percent);
  };
  return {name, rank, key, width: 92,
          cell: scope => key(scope) === undefined ? '' : readable(key(scope), nanoseconds)};
}

function shareColumn() {
  const whole = amountOf(root);
  const cell = scope => {
    if (isOpenScope(scope)) return '';
    const total = totalOf(scope, view.event, view.tree);
    return meter(total.value / whole.value, share(total, whole));
  };
  return {name: 'share', heading: whole.partial && 'partial share', rank: 5, wide: true,
          key: scope => amountOf(scope).value, cell};
}

function profileColumns() {
  const measured = measure => scope => measure(scope, view.event, view.tree);
  const perCall = view.layout === 'names'
    ? [amountColumn('per call', 6, measured(measures.call)),
       {name: 'paths', rank: 7, key: scope => rowOf(scope).paths,
        cell: scope => readable(rowOf(scope).paths)}]
    : [percentileColumn('p50', 7, 50), percentileColumn('p99', 3, 99),
       percentileColumn('max', 8, 100)];
  return [
    callsColumn,
    {...amountColumn('total', 1, measured(totalOf)), key: scope => amountOf(scope).value},
    amountColumn('self', 2, measured(selfOf)),
    shareColumn(),
    ...hasItems ? [amountColumn('per item', 9, measured(measures.item))] : [],
    ...perCall,
    ...hasTasks ? [latencyColumn('latency p50', 6, 50), latencyColumn('latency p99', 2, 99)] : [],
  ];
}

// Sorts by the size of a change, whichever way it went. Noise is below all that is borne out.
function changeColumn(name, rank, find, isRelative) {
  const key = scope => {
    const {value, ratio, amount, before} = find(scope) ?? {};
    if (amount !== undefined) return Math.abs(isRelative ? amount / before.value || 0 : amount);
    return value === undefined ? undefined : -1 / (1 + Math.abs(isRelative ? ratio : value));
  };
  const cell = scope => {
    const change = find(scope);
    if (!change || change.fate === 'moved away') return '';
    if (change.fate && name !== 'relative' && change.value === undefined) return '';
    return make('span', {className: trend(change)}, change.prefix ?? '',
                isRelative ? relativeChange(change) : difference(change, view.event));
  };
  return {name, rank, key, cell};
}

const growthColumn = {
  name: 'growth',
  rank: 3,
  width: 128,
  key: scope => changeOf(scope, view.event, chosenMeasure).amount ?? 0,
  cell: scope => {
    const change = changeOf(scope, view.event, chosenMeasure);
    const text = isNoise(change) ? 'noise' : change.evidence ?? '';
    return make('span', {className: trend(change), title: text}, text);
  },
};

function runColumn(name, rank, run) {
  const find = scope => (isRunning(scope, run) ? measures.total : totalOf)(scope, view.event, run);
  const column = amountColumn(name, rank, scope => find(scopeIn(scope, run)), sideFigure);
  const cell = scope => {
    const row = scopeIn(scope, run).row(run);
    if (!row) return '';
    return row.dropped === 0 ? column.cell(scope) : make(
      'span', {}, column.cell(scope), make('b', {className: 'warn', title: 'dropped calls'}, '!'));
  };
  return {...column, cell};
}

function callsOfBothRuns(scope) {
  const rows = [oldRun, newRun].flatMap(run => scopeIn(scope, run).row(run) ?? []);
  return [...new Set(rows.map(callsText))].join(' \u2192 ');
}

// Of the percentiles, one that is borne out before noise, and one that grew before one that fell.
function latencyChange(scope) {
  const [change] = latencyChanges(scope).sort((left, right) =>
    (left.amount === undefined) - (right.amount === undefined) || right.ratio - left.ratio);
  return change && {...change, prefix: `${change.label.split(' ').at(-1)} `};
}

function comparisonColumns() {
  const by = measure => scope => changeOf(scope, view.event, measure);
  return [
    {...callsColumn, rank: 6, width: 112, cell: callsOfBothRuns},
    runColumn('old', 5, oldRun),
    runColumn('new', 4, newRun),
    changeColumn('change', 7, by('total'), false),
    changeColumn('relative', 8, by('total'), true),
    growthColumn,
    changeColumn('in self', 9, by('self'), false),
    changeColumn('per call', 10, by('call'), true),
    ...hasItems || chosenMeasure === 'item' ? [changeColumn('per item', 11, by('item'), true)] : [],
    ...hasTasks ? [{...changeColumn('latency', 2, latencyChange, true), width: 100}] : [],
  ].map(column => column.name === report.comparison.column ? {...column, rank: 1} : column);
}

const figureColumns = () => comparing ? comparisonColumns() : profileColumns();

const allColumns = () => [nameColumn, ...figureColumns()];

function sortColumn() {
  const columns = allColumns();
  return columns.find(column => column.name === view.sort) ??
    columns.find(column => column.rank === 1);
}

// The columns that fit beside the names in a table of that many pixels, each with its `width`.
function columnsFor(tableWidth) {
  const isNarrow = tableWidth < 520;
  const sorted = sortColumn().name;
  const columns = figureColumns().map(column => ({
    ...column,
    rank: column.name === sorted ? 0 : column.rank,
    width: column.wide && !isNarrow ? 120 : column.width ?? (comparing ? 82 : 72),
  }));
  let room = tableWidth - (isNarrow ? 170 : comparing ? 190 : 200);
  const fitting = [...columns].sort((left, right) => left.rank - right.rank)
    .filter((column, at) => (room -= column.width) >= 0 || at === 0);
  return columns.filter(column => fitting.includes(column));
}

// Which scopes the filter matches. `parse` matches every name that contains it, and `req/parse`
// those that also lie directly inside a name that contains `req`. Letter case makes no difference.
// In a comparison, `is:new`, `is:gone` and `is:moved` match the paths that are.

let latest = {filter: '', matched: null};

const wordsOf = text => text.toLowerCase().split('/').map(word => word.trim()).filter(Boolean);

function findMatches(filter) {
  const words = wordsOf(filter);
  if (words.length === 0) return null;
  const ofFate = paths.filter(path => fateOf(path) && words[0] === `is:${fateOf(path)}`);
  if (ofFate.length > 0) return new Set(ofFate);
  const matched = new Set();
  // For each path, how many of the first words match the names that it ends with.
  const runsAt = new Map([[root, []]]);
  for (const path of paths) {
    let runs = runsAt.get(path.parent);
    for (const part of path.name.toLowerCase().split('/')) { // a name may hold slashes itself
      runs = [0, ...runs].filter(run => run < words.length && part.includes(words[run]))
        .map(run => run + 1);
      if (runs.includes(words.length)) matched.add(path);
    }
)page",
R"page(    runsAt.set(path, runs);
  }
  return matched;
}

function matchedPaths() {
  if (latest.filter !== view.filter)
    latest = {filter: view.filter, matched: findMatches(view.filter)};
  return latest.matched;
}

const isFiltering = () => matchedPaths() !== null;

const matches = scope => scope.paths?.some(matches) ?? matchedPaths()?.has(scope) ?? true;

// Of the matches, those whose whole path was typed, or else those whose last names were.
function closestMatches(scopes) {
  if (!isFiltering()) return scopes;
  const typed = `/${wordsOf(view.filter).join('/')}`;
  const textOf = scope => `/${wordsOf(scope.title).join('/')}`;
  const lastWord = wordsOf(view.filter).at(-1);
  const ending = scopes.filter(
    scope => wordsOf(scope.name).at(-1) === lastWord && textOf(scope).endsWith(typed));
  const whole = ending.filter(scope => textOf(scope) === typed);
  return [whole, ending].find(found => found.length > 0) ?? scopes;
}

// Which scopes the table lists, in what order, and which of them is selected.

const mostPathsUnfolded = 200; // in a larger tree, light branches start folded

const isInView = scope => comparing || scope.row(view.tree) !== undefined;

// How wide a path is in the flame graph. Both runs count in a comparison, so that scopes which came
// and scopes which went are both seen.
function weightOf(path) {
  const weightIn = tree => path.amount(view.event, tree).value ?? 0;
  return comparing ? weightIn(oldRun) + weightIn(newRun) : weightIn(view.tree);
}

// Scopes without the figure go last, in either order.
function sorter() {
  const {key} = sortColumn();
  const sign = view.descending ? -1 : 1;
  const compare = ([left], [right]) => (left === undefined) - (right === undefined) ||
    (left < right ? -sign : left > right ? sign : 0);
  return scopes => scopes.map(scope => [key(scope), scope]).sort(compare).map(([, scope]) => scope);
}

function largestOf(scopes, sizeOf) {
  let best;
  let largest = 0;
  for (const scope of scopes) {
    const size = sizeOf(scope);
    if (size > largest) [best, largest] = [scope, size];
  }
  return best;
}

// Gives how much a scope grew, or with a `sign` of -1 fell, beyond noise. One that came may be one
// that went, renamed, so it counts only for what it has over the largest that went from its parent.
function sizer(sign) {
  const [ownFate, otherFate] = sign > 0 ? ['new', 'gone'] : ['gone', 'new'];
  const amountOf = scope => sign * (changeOf(scope, view.event, chosenMeasure).amount ?? 0);
  const replaced = new Map();
  const largestReplacedIn = parent => [...parent.children, ...counterpartOf(parent)?.children ?? []]
    .filter(path => fateOf(path) === otherFate)
    .reduce((most, path) => Math.max(most, -amountOf(path)), 0);
  const sizeOf = scope => {
    if (fateOf(scope) !== ownFate) return amountOf(scope);
    const {parent} = scope.paths?.[0] ?? scope;
    if (!replaced.has(parent)) replaced.set(parent, largestReplacedIn(parent));
    const size = amountOf(scope) - replaced.get(parent);
    return fateOf(parent) === ownFate ? Math.min(size, sizeOf(parent)) : size;
  };
  return sizeOf;
}

// The same for a task's latency, on the scale of the chosen measure of wall-time.
function latencySize(scope, sign) {
  if (view.event.name !== 'wall-time') return 0;
  const row = scope.row(newRun);
  const divisor = {call: outerCalls(row), item: row?.items}[chosenMeasure] || 1;
  return Math.max(0, ...latencyChanges(scope).map(change => sign * change.overAllCalls || 0)) /
    divisor;
}

// The smallest subtree that has most of the largest growth or, if none, of the largest fall.
function mostChanged(candidates) {
  const what = view.event.name +
    {total: '', self: ' in self', call: ' per call', item: ' per item'}[chosenMeasure];
  for (const [sign, verb] of [[1, 'grew'], [-1, 'fell']]) {
    const countSize = sizer(sign);
    const sizeOf = scope => Math.max(countSize(scope), latencySize(scope, sign));
    let selected = largestOf(candidates, sizeOf);
    if (!selected) continue;
    const enough = sizeOf(selected) * 2 / 3;
    for (let inner = selected; inner && sizeOf(inner) >= enough;) {
      selected = inner;
      inner = chosenMeasure !== 'self' && largestOf(inner.children.filter(matches), sizeOf);
    }
    const changed = countSize(selected) >= enough ? what : 'latency';
    return {selected, reason: `The selected row is where ${changed} ${verb} most.`};
  }
  return {selected: candidates[0], reason: `No change in ${what} is more than noise.`};
}

// The scope that most deserves a look, with the reason.
function choiceAmong(candidates) {
  if (comparing) return mostChanged(candidates);
  const selected = largestOf(candidates, scope => selfOf(scope, view.event, view.tree).value);
  return selected ? {selected, reason: `The selected row has the largest self ${view.event.name}.`}
                  : {selected: candidates[0]};
}

const isAboveOrBelowMatch = path => path.ancestry.some(matches) || path.descendants.some(matches);

// What the reader selected, if the filter leaves it in the table, or else the page's choice.
function selectionAmong(matching) {
  const {selected, layout} = view;
  const namesakes = matching.filter(scope => scope.name === selected?.name);
  if (selected && !selected.paths && layout !== 'names') {
    if (!isFiltering() || matches(selected) || (layout === 'tree' && isAboveOrBelowMatch(selected)))
      return {selected};
  } else if (namesakes.length > 0) {
    return {selected: choiceAmong(namesakes).selected};
  }
  const closest = closestMatches(matching);
  if (closest.length === 1 && isFiltering()) return {selected: closest[0]};
  if (layout !== 'tree' && view.sort !== openingView().sort)
    return {selected: sorter()(closest)[0]};
  return closest === matching ? choiceAmong(matching) : {selected: choiceAmong(closest).selected};
}

// The matches, the scopes around them and the scopes inside them, without what is folded away.
function treeLines(matching, selected) {
  const aroundMatch = new Set();
  if (isFiltering())
    for (const match of matching)
      for (let path = match; path && !aroundMatch.has(path); path = path.parent)
        aroundMatch.add(path);
  const aroundSelected = new Set(selected?.parent.ancestry);
  const heavy = paths.length > mostPathsUnfolded ? weightOf(root) / 10 || Infinity : 0;
  const isOpen = path => aroundSelected.has(path) ||
    (view.folds.get(path) ?? (aroundMatch.has(path) || weightOf(path) >= heavy));

  const sorted = sorter();
  const lines = [];
  const childrenOf = (path, insideMatch) =>
    path.children.filter(child => isInView(child) && (insideMatch || aroundMatch.has(child)));
  const list = (siblings, insideMatch) => {
    for (const path of sorted(siblings)) {
      const children = childrenOf(path, insideMatch || matches(path));
      const open = children.length > 0 ? isOpen(path) : undefined;
      lines.push({scope: path, open});
      if (open) list(children, insideMatch || matches(path));
    }
  };
  list(childrenOf(root, !isFiltering()), !isFiltering());
  return lines;
}

// A line is {scope, open}, where `open` is undefined if there is nothing to fold.
function listLines() {
  const scopes = view.layout === 'names' ? [...nameTotals.values()] : paths;
  const matching = scopes.filter(scope => isInView(scope) && matches(scope));
  const {selected, reason} = selectionAmong(matching);
  const lines = view.layout === 'tree' ? treeLines(matching, selected)
                                       : sorter()(matching).map(scope => ({scope}));
  return {lines, selected, reason, matchCount: matching.length};
}

// The pane beside the table: all that is known of the selected scope.

const wallTime = events[report.wallTime];
// The events that divide wall-time among them, where the report has them.
const timeParts = ['on the CPU', 'blocked', 'preempted']
  .map((label, at) => ({label, event: events[report.timeParts?.[at]]})).filter(({event}) => event);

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
    rowTilde(row) + plural(row.calls, 'call'),
    row.recursiveCalls > 0 && `${readable(row.recursiveCalls)} recursive`,
    row.dropped > 0 && `${readable(row.dropped)} dropped`,
    row.threads > 0 && plural(row.threads, 'thread'),
    row.paths > 0 && plural(row.paths, 'path'),
    ...report.sums.map(({key, noun}) => row[key] > 0 && rowTilde(row) + plural(row[key], noun)),
  ];
}

function countsSection(scope) {
  const cellsOf = event => {
    const {cause, estimated, coverage} = scope.count(event, view.tree);
    const caveat = cause ?? (estimated && coverage !== undefined && `${percent(coverage)} counted`);
    const name = make('span', {title: event.name}, nameLabel(event.name),
                      caveat ? make('small', {className: 'warn'}, caveat) : '');
    return [name, ...[totalOf, selfOf, measures.call].map(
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
    event => `${event.name} ${figure(measures.item(scope, event, view.tree), event)}`);
  return section('Per item', facts([rate.value && `${figure(rate)} items/s`, ...costs]));
}

function waitingSection(scope) {
  const wall = wallTime ? totalOf(scope, wallTime, view.tree) : {};
  const parts = timeParts.map(({label, event}) => [label, totalOf(scope, event, view.tree)])
    .filter(([, total]) => total.value !== undefined);
  if (!wall.value || parts.length < 2) return [];
  return section('Where its wall-time went', smallTable(['time', 'total', 'share'], parts.map(
    ([label, total]) => [label, figure(total, nanoseconds), shareMeter(total, wall)])));
}

function latencySection(scope) {
  const {latency} = scope.details(view.tree);
  if (!latency) return [];
  const ran = wallTime ? totalOf(scope, wallTime, view.tree) : {};
  const waited = {...ran, value: Math.max(0, latency.total - ran.value)};
  // On one thread, the calls that ended are not those that ran.
  const isKnown = ran.value !== undefined && latency.total > 0 && view.tree === allThreads;
  const each = divided(waited, outerCalls(scope.row(view.tree)));
  return section(
    'Latency of the task, from its beginning to its end',
    isKnown ? make('p', {}, `A call waited ${figure(each, nanoseconds)} on average, queued or ` +
      `suspended. That is ${share(waited, {value: latency.total})} of its latency.`) : '',
    ...histogramElements(latency, nanoseconds));
}

// What the scopes directly inside a slow call cost, and how much of that was waiting.
function insideTable(inside) {
  const shown = [view.event, ...timeParts.slice(1).map(({event}) => event).filter(
    event => event !== view.event && inside.some(({counts}) => counts[event.index] > 0))];
  const costOf = ({counts}) => counts[view.event.index] ?? -1;
  const headingOf = event => timeParts.find(part => part.event === event)?.label ?? event.name;
  const rows = [...inside].sort((left, right) => costOf(right) - costOf(left)).map(
    ({name, calls, counts}) => [nameLabel(calls > 1 ? `${name} \u00d7${calls}` : name),
                                ...shown.map(event => readable(counts[event.index], event))]);
  return smallTable(['inside it', ...shown.map(headingOf)], rows);
}

// The page holds the slowest calls of all threads together.
function slowestSection(scope) {
  const thread = report.threads[view.tree - 1];
  const calls = scope.details(allThreads).slowest
    .filter(call => !thread || call.thread === thread.name);
  if (calls.length === 0) return [];
  const isTask = scope.details(allThreads).latency !== undefined;
  const itemOf = ({tag, thread: name, start, duration, counts, inside}) => make(
    'li', {},
    facts([make('b', {}, readable(duration, nanoseconds)),
           tag !== undefined && make('b', {}, `tag ${tag}`),
           `on ${name}`, `at ${readable(start, nanoseconds)}`,
           isTask && wallTime && counts[wallTime.index] < duration &&
             `waited ${readable(duration - counts[wallTime.index], nanoseconds)}`]),
    // A scope's duration is its wall-time, but a task's is its latency.
    facts(listedEvents().filter(event => event !== wallTime || counts[event.index] !== duration)
      .map(event => `${event.name} ${readable(counts[event.index], event)}`)),
    inside.length > 0 ? insideTable(inside) : '');
  const measure = isTask ? 'latency' : 'wall-time';
  return section(`${thread ? 'Among the slowest' : 'Slowest'} calls, by ${measure}`,
                 make('ol', {className: 'slowest'}, ...calls.map(itemOf)));
}

function threadsSection(scope) {
  const trees = report.threads.map((_, at) => at + 1).filter(tree => scope.row(tree));
  if (trees.length === 0) return [];
  const whole = totalOf(scope, view.event, allThreads);
  const totals = trees.map(tree => ({tree, total: totalOf(scope, view.event, tree)}));
  const rows = totals.sort(largestFirst).map(({tree, total}) => {
    const row = scope.row(tree);
    return [nameLabel(threadLabel({name: report.threads[tree - 1].name, threads: row.threads})),
            rowTilde(row) + readable(row.calls), figure(total, view.event), share(total, whole)];
  });
  return section(`${view.event.name} by thread`,
                 smallTable(['thread', 'calls', 'total', 'share'], rows));
}

function linkTo(path) {
  const show = () => {
    navigate({...filtering(''), layout: 'tree', selected: path});
    byId('table').focus();
  };
  return make('button', {className: 'link', onclick: show}, pathLabel(path.title));
}

function pathsSection(name) {
  const whole = root.amount(view.event, view.tree);
  const heaviest = name.paths.filter(isInView)
    .map(path => ({path, total: totalOf(path, view.event, view.tree)})).sort(largestFirst);
  const rowsOf = ({path, total}) =>
    [[linkTo(path), figure(total, view.event), shareMeter(total, whole)]];
  return section(`${view.event.name} by path`,
                 ...longTable(['path', 'total', 'share'], heaviest, rowsOf, 'path'));
}

function profileDetail(scope) {
  const row = scope.row(view.tree);
  if (!row) return [remark('This scope did not run on the chosen threads.')];
  const {dropCauses, open} = scope.details(view.tree);
  const warning = text => make('p', {className: 'warn'}, text);
  const summary = [
    facts(rowFacts(row)),
    open ? warning(`${plural(open.calls, 'call')} still open, the oldest for ` +
      `${readable(open.longest, nanoseconds)}. The figures are of the calls that have ended.`) : '',
    ...dropCauses.map(({cause, calls}) => warning(`${readable(calls)} dropped: ${cause}.`)),
  ];
  const count = scope.count(view.event, view.tree);
  if (row.calls === 0 && count.total === undefined)
    return [...summary, remark('No call has ended and been counted.'), ...functionsSections(scope)];
  const distribution = scope.paths ? pathsSection(scope) : section(
    `${view.event.name} per call`, ...histogramElements(count, view.event));
)page",
R"page(  return [...summary, ...countsSection(scope), ...itemsSection(scope), ...waitingSection(scope),
          ...functionsSections(scope), ...distribution, ...latencySection(scope),
          ...slowestSection(scope), ...threadsSection(scope)];
}

function changeCells(label, change, event, doubt = 'noise') {
  const title = change.evidence ?? difference(change, event);
  return [label, sideFigure(change.before, event), sideFigure(change.after, event),
          make('span', {className: trend(change), title},
               relativeChange(change) + (isNoise(change) ? `, ${doubt}` : ''))];
}

function comparisonDetail(scope) {
  const rowIn = run => scopeIn(scope, run).row(run);
  const runFacts = (label, run) => {
    const {open} = scopeIn(scope, run).details(run);
    return facts([make('b', {}, label), ...rowIn(run) ? rowFacts(rowIn(run)) : ['did not run'],
                  open && `${readable(open.calls)} still open`]);
  };
  const headings = ['old', 'new', 'change'];
  const changes = (title, measure) => section(title, eventsTable(
    headings, event => changeCells(nameLabel(event.name), changeOf(scope, event, measure), event)));
  const latency = latencyChanges(scope)
    .map(change => changeCells(change.label, change, nanoseconds));
  const {sampled} = report.comparison;
  const rowsOf = ([name, before, after, verdict]) => {
    const change = changeBetween(before, after, verdict === 'samples', true);
    const [label, ...figures] = changeCells(wholeName(name), change, sampled, verdict);
    return functionRows(label, figures, 8);
  };
  const {functions} = conclusionsOn(scope);
  const other = counterpartOf(scope);
  return [
    runFacts('old', oldRun), runFacts('new', newRun),
    ...other ? section(fateOf(scope) === 'moved' ? 'Moved from' : 'Moved to', linkTo(other)) : [],
    ...latency.length > 0 ? section('Task', smallTable(['', ...headings], latency)) : [],
    ...changes('Total', 'total'),
    ...functions ? section(`Functions, estimated from samples of ${sampled.name}`, ...longTable(
      ['function', ...headings], functions, rowsOf, 'function')) : [],
    ...changes('Self', 'self'), ...changes('Per call', 'call'),
    ...[oldRun, newRun].some(run => rowIn(run)?.items > 0) ? changes('Per item', 'item') : [],
  ];
}

function drawDetail(scope) {
  if (!scope) {
    byId('detail').replaceChildren(remark('No scope is selected.'));
    return;
  }
  const place = scope.depth > 0 ? pathLabel(`${scope.parent.title} /`) : '';
  byId('detail').replaceChildren(
    make('h2', {title: scope.title}, place, wholeName(scope.name)),
    ...comparing ? comparisonDetail(scope) : profileDetail(scope));
}

// Where the flame graph's frames go. A frame shows a path, one of its functions, or a bundle of
// either that are too narrow to draw apart.

const narrowestFrame = 3; // pixels

// The outermost functions of a path's samples. Each has the `callees` that its samples went on to.
function callTreeOf(functions) {
  const top = {callees: new Map()};
  for (const sampled of functions)
    for (const {samples, callers} of sampled.chains) {
      let code = top;
      for (const {name, shortName} of [sampled, ...callers].reverse()) {
        if (!code.callees.has(name))
          code.callees.set(name, {name, shortName, samples: 0, callees: new Map()});
        code = code.callees.get(name);
        code.samples += samples;
      }
    }
  return [...top.callees.values()];
}

// The scopes directly inside a path and the functions of its own code, widest first.
function partsOf(path) {
  const {functions, sampledParts} = path.details(view.tree);
  const allSamples = functions.reduce((sum, {samples}) => sum + samples, 0);
  const perSample = allSamples && sampledParts[view.event.index] / allSamples;
  return [
    ...path.children.map(child => ({path: child, weight: weightOf(child)})),
    ...callTreeOf(functions).map(
      code => ({path, code, allSamples, weight: code.samples * perSample})),
  ].filter(part => part.weight > 0).sort((left, right) => right.weight - left.weight);
}

function bundleOf(path, parts, from, to) {
  const members = parts.slice(from, to);
  const weight = members.reduce((sum, member) => sum + member.weight, 0);
  return {path, members, ranks: [from, from + members.length], weight};
}

// The frames in depth-first order. Each has a `parent` frame, a `level`, and a `start` and `weight`
// in counts of the event. One with `ranks` zooms to those parts of its `path`.
function layOutFrames(pixels) {
  const top = view.ranks ? bundleOf(view.zoom, partsOf(view.zoom), ...view.ranks)
                         : {path: view.zoom, weight: weightOf(view.zoom)};
  const least = top.weight * narrowestFrame / pixels;
  const frames = [];

  // A click on any of them zooms to the outermost function.
  const placeCallees = caller => {
    const {path, code, allSamples, ranks} = caller;
    let {start} = caller;
    for (const callee of [...code.callees.values()].sort((a, b) => b.samples - a.samples)) {
      const weight = caller.weight * callee.samples / code.samples;
      if (weight >= least) place({path, code: callee, allSamples, ranks, weight}, caller, start);
      start += weight;
    }
  };

  const place = (frame, parent, start) => {
    frames.push(Object.assign(frame, {parent, start, level: parent ? parent.level + 1 : 0}));
    if (frame.code) placeCallees(frame);
    if (frame.code || (frame.members && parent)) return;
    const parts = partsOf(frame.path);
    const [from, to] = frame.ranks ?? [0, parts.length];
    let rank = from;
    for (; rank < to && parts[rank].weight >= least; ++rank) {
      const part = parts[rank];
      place(part.code ? {...part, ranks: [rank, rank + 1]} : part, frame, start);
      start += part.weight;
    }
    // One bundle of everything would zoom to the same picture, so that case gets several.
    const size = frame.members && rank === from ? Math.ceil((to - from) / 10) : to - rank;
    for (; rank < to; rank += size) {
      const bundle = bundleOf(frame.path, parts, rank, Math.min(rank + size, to));
      if (bundle.weight >= least) place(bundle, frame, start);
      start += bundle.weight;
    }
  };

  if (top.weight > 0) place(top, null, 0);
  return frames;
}

const isZoomed = () => view.zoom !== root || view.ranks !== null;

// The flame graph, and the trail of scopes that it is zoomed into.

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
    return `${path.title}\n${sides.join(' \u2192 ')}\n${amountText(path)}`;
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
  if (steps.length > longestTrail) steps.splice(1, steps.length - longestTrail + 1, faint('\u2026'));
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

function drawFlame(selected, changes) {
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

function connectFlame() {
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

// The table of scopes. Only the lines in sight are in the page.

const table = byId('table');
const indentWidth = 14;
const lineHeight = () => view.layout === 'flat' ? 40 : 26;

let listed = {lines: []};
let columns = [];
let deepestIndent = 0;
let placedAt = 0; // where drawing left the table scrolled to

const selectedIndex = () => listed.lines.findIndex(line => line.scope === listed.selected);
const heightForLines = () => table.clientHeight - byId('headings').offsetHeight;

// The lines that lead to the selected one are open only on its account. This keeps them open once
// the selection has moved on, so that the table does not shift under the reader.
function foldsAsShown() {
  const folds = new Map(view.folds);
  for (const path of listed.selected?.parent?.ancestry ?? []) folds.set(path, true);
  return folds;
}

const selecting = scope => ({selected: scope, folds: foldsAsShown()});

function folding(path, open) {
)page",
R"page(  const hidesSelected = !open && listed.selected?.ancestry.includes(path);
  return {folds: foldsAsShown().set(path, open), ...hidesSelected && {selected: path}};
}

function zoomToLine(scope) {
  if (!scope.paths) navigate({zoom: scope, ranks: null});
}

// They stand beside the name, which no screen is too narrow for.
function badgesOf(scope) {
  const sides = comparing ? [oldRun, newRun].map(run => [scopeIn(scope, run), run])
    .filter(([side, run]) => side.row(run)) : [[scope, view.tree]];
  const open = sides.map(([side, tree]) => side.details(tree).open);
  const running = [...new Set(open.map(found => readable(found?.calls ?? 0)))].join(' \u2192 ');
  const oldest = open.findLast(Boolean)?.longest;
  const badge = (text, title = '') => make('small', {className: 'badge', title}, text);
  return [
    scope.details(view.tree).latency && badge('task'),
    oldest !== undefined &&
      badge(`${running} open`, `The oldest began ${readable(oldest, nanoseconds)} ago.`),
    fateOf(scope) && badge(fateOf(scope)),
    comparing && sides.some(([side, run]) => side.row(run).dropped > 0) &&
      badge('!', 'dropped calls'),
  ].filter(Boolean);
}

function nameCell({scope, open}) {
  const label = nameLabel(scope.name);
  label.classList.toggle('match', isFiltering() && matches(scope));
  const cell = make('div', {className: 'scope', title: scope.title}, label, ...badgesOf(scope));
  if (view.layout === 'flat' && scope.depth > 0) cell.append(pathLabel(scope.parent.title));
  if (view.layout !== 'tree') return cell;

  const twist = make('span', {className: 'twist'}, open === undefined ? '' : open ? '\u25be' : '\u25b8');
  if (open !== undefined)
    twist.onclick = click => {
      click.stopPropagation();
      adjust(folding(scope, !open));
    };
  twist.style.marginLeft = `${Math.min(scope.depth, deepestIndent) * indentWidth}px`;
  if (scope.depth > deepestIndent)
    cell.prepend(make('small', {className: 'level', title: 'level'}, scope.depth + 1));
  cell.prepend(twist);
  return cell;
}

function lineElement(line, index) {
  const {scope, open} = line;
  const cells = [nameCell(line), ...columns.map(column => make('div', {}, column.cell(scope)))];
  for (const cell of cells) cell.role = 'gridcell';
  const element = make('div', {
    id: `line-${index}`,
    className: 'line',
    role: 'row',
    ariaRowIndex: index + 2,
    ariaLevel: view.layout === 'tree' ? scope.depth + 1 : null,
    ariaExpanded: open ?? null,
    ariaSelected: scope === listed.selected,
    onclick: click => click.detail === 2 ? zoomToLine(scope) : adjust(selecting(scope)),
  }, ...cells);
  element.style.top = `${index * lineHeight()}px`;
  return element;
}

function drawLinesInSight() {
  const spare = 5;
  const first = Math.max(0, Math.floor(table.scrollTop / lineHeight()) - spare);
  const inSight = listed.lines.slice(first, first + innerHeight / lineHeight() + 2 * spare);
  byId('lines').replaceChildren(...inSight.map((line, at) => lineElement(line, first + at)));
}

function sortBy(name) {
  const descending = sortColumn().name === name ? !view.descending : name !== nameColumn.name;
  adjust({sort: name, descending, top: 0});
}

// For the columns that have no room.
function drawSortChoice() {
  const names = allColumns().map(column => column.name);
  byId('sort').hidden = names.length === 1 + columns.length;
  byId('sort').replaceChildren(...names.map(value => make('option', {value}, `Sort by ${value}`)));
  byId('sort').value = sortColumn().name;
}

function drawHeadings() {
  const sorted = sortColumn().name;
  byId('headings').replaceChildren(...[nameColumn, ...columns].map(column => make('button', {
    role: 'columnheader',
    ariaSort: column.name !== sorted ? null : view.descending ? 'descending' : 'ascending',
    onclick: () => {
      sortBy(column.name);
      byId('headings').querySelector('[aria-sort]').focus();
    },
  }, column.heading || column.name)));
}

function statusText() {
  const {matchCount, reason} = listed;
  const noun = view.layout === 'names' ? 'name' : 'path';
  const filter = `\u201c${view.filter.trim()}\u201d`;
  if (paths.length === 0) return 'No scope has run.';
  if (matchCount === 0)
    return isFiltering() ? `No ${noun} matches ${filter}.` : 'No scope ran here.';
  return [
    isFiltering() && `${plural(matchCount, noun)} ${matchCount === 1 ? 'matches' : 'match'}.`,
    view.layout === 'names' && 'A call inside another of its name counts once.',
    reason,
  ].filter(Boolean).join(' ');
}

function scrollTable(scrollTop) {
  if (scrollTop > 0) byId('lines').style.minHeight = `${scrollTop + heightForLines()}px`;
  table.scrollTop = scrollTop;
}

// Keeps the first line in sight for the address, unless any screen would open on that line.
function notePlace() {
  placedAt = table.scrollTop;
  view.top = placedAt === 0 && selectedIndex() < 4 ? null : Math.floor(placedAt / lineHeight());
}

// Scrolls the table, and not the page, until the selected line is in the part that is on screen.
function revealSelected() {
  const top = selectedIndex() * lineHeight();
  if (top < 0) return;
  const onScreen = innerHeight - byId('headings').getBoundingClientRect().bottom;
  const room = onScreen < lineHeight() ? heightForLines() : Math.min(onScreen, heightForLines());
  const height = room - room % lineHeight();
  scrollTable(Math.min(top, Math.max(table.scrollTop, top + lineHeight() - height)));
}

function drawTable(newLines, changes) {
  listed = newLines;
  const width = table.clientWidth;
  columns = columnsFor(width);
  const nameWidth = columns.reduce((rest, column) => rest - column.width, width);
  deepestIndent = Math.max(2, Math.floor((nameWidth - 140) / indentWidth));
  table.style.setProperty('--columns', columns.map(column => `${column.width}px`).join(' '));
  table.style.setProperty('--line-height', `${lineHeight()}px`);
  table.ariaRowCount = listed.lines.length + 1;
  table.setAttribute('aria-activedescendant', selectedIndex() < 0 ? '' : `line-${selectedIndex()}`);
  byId('lines').style.height = `${listed.lines.length * lineHeight()}px`;
  byId('status').textContent = statusText();
  for (const button of byId('layouts').children) button.ariaPressed = button.value === view.layout;
  if (byId('filter').value !== view.filter) byId('filter').value = view.filter;
  drawHeadings();
  drawSortChoice();
  if (['layout', 'filter', 'tree'].some(part => part in changes)) {
    byId('lines').style.minHeight = '';
    table.scrollTop = 0;
  }
  if (Number.isInteger(changes.top))
    scrollTable(Math.min(changes.top, listed.lines.length - 1) * lineHeight());
  else if (['selected', 'event', 'layout', 'filter', 'tree'].some(part => part in changes))
    revealSelected();
  notePlace();
  drawLinesInSight();
}

// The change that a key asks for, if any.
function changeForKey(key) {
  const {lines} = listed;
  const at = selectedIndex();
  const {scope, open} = lines[at] ?? {};
  const page = Math.max(1, Math.floor(heightForLines() / lineHeight()) - 1);
  const moveTo = index => selecting(lines[Math.max(0, Math.min(index, lines.length - 1))].scope);
  switch (key) {
    case 'ArrowDown': return moveTo(at + 1);
    case 'ArrowUp': return moveTo(at - 1);
    case 'PageDown': return moveTo(at + page);
    case 'PageUp': return moveTo(at - page);
    case 'Home': return moveTo(0);
    case 'End': return moveTo(lines.length - 1);
    case 'ArrowRight': return open ? moveTo(at + 1) : open === false ? folding(scope, true) : {};
    case 'ArrowLeft':
      if (open) return folding(scope, false);
      return view.layout === 'tree' && scope?.depth > 0 ? selecting(scope.parent) : {};
    default: return undefined;
  }
}

function steerTable(press) {
  if (listed.lines.length === 0 || press.altKey || press.metaKey) return;
  if (press.key === 'Enter' && press.target === table && listed.selected)
    zoomToLine(listed.selected);
  const changes = changeForKey(press.key);
  if (!changes) return;
  press.preventDefault();
  table.focus();
  (press.repeat ? preview : adjust)(changes);
  byId(`line-${selectedIndex()}`)?.scrollIntoView({block: 'nearest'});
}

function connectTable() {
  table.onscroll = drawLinesInSight;
  table.onscrollend = () => {
    if (table.scrollTop === placedAt) return;
    notePlace();
    writeAddress();
  };
  byId('sort').onchange = ({target}) => sortBy(target.value);
  table.onkeydown = steerTable;
  table.onkeyup = () => writeAddress();
  byId('filter').oninput = ({target}) => adjust(filtering(target.value));
  for (const button of byId('layouts').children)
    button.onclick = () => adjust({layout: button.value});
}

// Connects the parts of the page, and draws them whenever the view changes.

function drawPage(changes) {
  if ('event' in changes || 'tree' in changes) drawHeader();
  if (!view.event) {
    byId('graph').hidden = byId('detail').hidden = true;
    byId('status').textContent = 'No scope has run.';
    return;
  }
  const listing = listLines();
  drawFlame(listing.selected, changes);
  drawDetail(listing.selected);
  drawTable(listing, changes);
}

if (comparing) document.title = 'pmc comparison';
connectHeader();
connectFlame();
connectTable();
followView(drawPage);
addEventListener('resize', () => preview({}));
</script>
</body>
</html>
)page",
};
// clang-format on

PMC_DETAIL_END
