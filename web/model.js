// The paths of scopes, and their totals by name. A report holds several trees of rows over the same
// paths: tree 0 is all threads and tree N is the Nth thread name. In a comparison, tree 0 is the
// new run and tree 1 the old.
import {readCounts, readDetails, readPath, report, sumOfCounts} from './packed.js';

export const allThreads = 0;
export const events = report.events.map((event, index) => ({...event, index}));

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

export const root = new Path(0, 'all', null, [], []);
export const paths = []; // depth first, without the root

const hasEnded = row => row !== undefined && row.calls + row.dropped > 0;

export const lacksCount = (path, event, tree) =>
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
    this.counts = new Map();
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

export const nameTotals = new Map();

export function totalOf(scope, event, tree) {
  const {total, estimated, partial} = scope.count(event, tree);
  return {value: total, estimated, partial};
}

export function selfOf(scope, event, tree) {
  const {self, selfEstimated, selfPartial} = scope.count(event, tree);
  return {value: self, estimated: selfEstimated, partial: selfPartial};
}

// The scope's own total or, if it has none or is still running, at least that of the scopes inside.
export function totalOrInside(scope, event, tree) {
  const total = totalOf(scope, event, tree);
  return total.value === undefined || isRunning(scope, tree) ? scope.amount(event, tree) : total;
}

// Whether calls are running, so that the scopes inside may have more than the calls that ended.
export const isRunning = (scope, tree) => scope.details(tree).open !== undefined;

// Recursive calls are part of the call around them.
export const outerCalls = row => row && row.calls - row.recursiveCalls;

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
