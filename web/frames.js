// Where the flame graph's frames go. A frame shows a path, one of its functions, or a bundle of
// either that are too narrow to draw apart.
import {weightOf} from './lines.js';
import {root} from './model.js';
import {view} from './view.js';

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
export function layOutFrames(pixels) {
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

export const isZoomed = () => view.zoom !== root || view.ranks !== null;
