// The HTML report's script: the sortable tree table. Only the lines in sight are in the page.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* html_tree = R"page(
const lineHeight = 26;
const countKey = key => node => countOf(node)[key] ?? -1;
const sortKeys = {
  scope: node => node.name.toLowerCase(), calls: node => rowOf(node).calls,
  total: node => node.weight, self: countKey('self'), share: node => node.weight,
  p50: countKey('p50'), p99: countKey('p99'), max: countKey('max'),
};
let lines = [];

function sorted(siblings) {
  const key = sortKeys[view.sort];
  const sign = view.descending ? -1 : 1;
  return siblings.map(node => [key(node), node])
      .sort(([left], [right]) => left < right ? -sign : left > right ? sign : 0)
      .map(([, node]) => node);
}

function listLines() {
  for (const node of nodes) node.wanted = rowOf(node) !== undefined && matches(node);
  if (view.flat) return sorted(nodes.filter(node => node.wanted));
  for (let at = nodes.length; at-- > 0;) if (nodes[at].wanted) nodes[at].parent.wanted = true;
  const listed = [];
  const visit = parent => {
    for (const node of sorted(parent.children.filter(child => child.wanted))) {
      listed.push(node);
      if (node.open || view.filter) visit(node);
    }
  };
  visit(root);
  return listed;
}

function setOpen(node, open) {
  node.open = open;
  drawTree();
}

function lineOf(node, at) {
  const row = rowOf(node);
  const count = countOf(node);
  const folds = !view.flat && node.children.length > 0;
  const twist = make('span', {className: 'twist'},
                     !folds ? '' : node.open || view.filter ? '\u25be' : '\u25b8');
  if (folds) twist.onclick = click => { click.stopPropagation(); setOpen(node, !node.open); };
  const name = make('div', {title: pathOf(node)}, twist, node.name);
  if (!view.flat) name.style.paddingLeft = `min(${node.depth * 14}px, 60%)`;
  else if (node.depth > 0) name.append(make('span', {className: 'faint'}, `  in ${pathOf(node.parent)}`));

  const amount = key => make('div', {title: count[key]?.toLocaleString('en') ?? ''},
                             row.calls > 0 ? figure(count, key) : '');
  const line = make('div', {className: 'line', role: 'row', ariaLevel: node.depth + 1,
                            ariaSelected: node === view.chosen, onclick: () => choose(node)},
      name, make('div', {}, row.calls + row.dropped > 0 ? readable(row.calls) : 'open'),
      amount('total'), amount('self'), meter('div', count.total, root.weight),
      ...['p50', 'p99', 'max'].map(key => make('div', {}, readable(count[key], view.event))));
  for (const cell of line.children) cell.role = 'gridcell';
  if (folds) line.ariaExpanded = node.open;
  line.style.top = `${at * lineHeight}px`;
  return line;
}

function drawLines() {
  const tree = byId('tree');
  const first = Math.max(0, Math.floor(tree.scrollTop / lineHeight) - 10);
  const inSight = lines.slice(first, first + Math.ceil(tree.clientHeight / lineHeight) + 20);
  byId('lines').replaceChildren(...inSight.map((node, at) => lineOf(node, first + at)));
}

function sortBy(key) {
  view.descending = view.sort === key ? !view.descending : key !== 'scope';
  view.sort = key;
  byId('tree').scrollTop = 0;
  drawTree();
}

function drawTree() {
  for (const heading of byId('headings').children)
    heading.ariaSort = heading.textContent !== view.sort ? null
                       : view.descending ? 'descending' : 'ascending';
  lines = listLines();
  byId('lines').style.height = `${lines.length * lineHeight}px`;
  drawLines();
}

function reveal(node) {
  for (const step of ancestry(node.parent)) step.open = true;
  drawTree();
  const tree = byId('tree');
  const top = lines.indexOf(node) * lineHeight;
  if (top >= 0)
    tree.scrollTop = Math.min(top, Math.max(tree.scrollTop, top + 2 * lineHeight - tree.clientHeight));
}

function steer(press) {
  const step = {ArrowUp: -1, ArrowDown: 1}[press.key];
  const open = {ArrowLeft: false, ArrowRight: true}[press.key];
  if (step === undefined && open === undefined) return;
  press.preventDefault();
  const next = lines[lines.indexOf(view.chosen) + step];
  if (next) choose(next);
  else if (open !== undefined && view.chosen) setOpen(view.chosen, open);
}
)page";

PMC_DETAIL_END
