// The HTML report's script: the flame graph.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* html_flame = R"page(
const frameHeight = 24;
const narrowestFrame = 3; // pixels; thinner siblings share a frame, which keeps large trees quick
const narrowestLabel = 44;

function hueOf(name) {
  let hash = 0;
  for (let at = 0; at < name.length; ++at) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
  return 8 + hash % 40;
}

function frameOf(node) {
  const count = countOf(node);
  const amount = count.total !== undefined ? figure(count, 'total')
                 : readable(node.weight, view.event) + (node === root ? '' : ' inside');
  const frame = make('div', {
    className: 'frame',
    onclick: () => zoomTo(node === view.zoom ? node.parent ?? root : node),
    onmouseenter: () => frame.title = `${pathOf(node) || node.name}\n${amount}, ` +
        `${percent(node.weight / root.weight)} of all\nself: ${figure(count, 'self')}`,
  }, `${node.name}  ${amount}`);
  frame.style.setProperty('--hue', hueOf(node.name));
  frame.classList.toggle('plain', count.total === undefined);
  frame.classList.toggle('dim', !matches(node));
  frame.classList.toggle('chosen', node === view.chosen);
  return frame;
}

function drawFlame() {
  const flame = byId('flame');
  const whole = view.zoom.weight;
  const least = whole * narrowestFrame / Math.max(flame.clientWidth, 300);
  const frames = document.createDocumentFragment();
  let levels = 1;
  const put = (frame, start, weight, level) => {
    Object.assign(frame.style, {left: `${100 * start / whole}%`, width: `${100 * weight / whole}%`,
                                top: `${level * frameHeight}px`});
    if (weight / least * narrowestFrame < narrowestLabel) frame.textContent = '';
    frames.append(frame);
    levels = Math.max(levels, level + 1);
  };
  const visit = (node, start, level) => {
    put(frameOf(node), start, node.weight, level);
    let thin = 0, thinWeight = 0;
    for (const child of [...node.children].sort((left, right) => right.weight - left.weight)) {
      if (child.weight >= least) {
        visit(child, start, level + 1);
        start += child.weight;
      } else if (child.weight > 0) {
        thin += 1;
        thinWeight += child.weight;
      }
    }
    const rest = plural(thin, 'smaller scope');
    if (thinWeight >= least)
      put(make('div', {className: 'frame plain', title: rest, onclick: () => zoomTo(node)}, rest),
          start, thinWeight, level + 1);
  };
  if (whole > 0) visit(view.zoom, 0, 0);
  else frames.append(make('p', {className: 'faint'}, `No ${view.event.name} to draw.`));
  flame.replaceChildren(frames);
  flame.style.height = `${levels * frameHeight}px`;

  const steps = [root, ...ancestry(view.zoom)].flatMap(
      node => [' / ', make('button', {onclick: () => zoomTo(node)}, node.name)]);
  byId('trail').replaceChildren(...view.zoom === root ? ['Click a frame to zoom'] : steps.slice(1));
}

function zoomTo(node) {
  view.zoom = node;
  if (node === root) drawFlame();
  else choose(node);
}
)page";

PMC_DETAIL_END
