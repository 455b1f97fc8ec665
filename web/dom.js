// Building elements. Text reaches the page only through make(), which never parses markup.
import {plural} from './numbers.js';

export const byId = id => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const section = (title, ...content) => [make('h3', {}, title), ...content];
export const remark = text => make('p', {className: 'faint'}, text);
export const faint = (...children) => make('span', {className: 'faint'}, ...children);

// A name that loses its middle where there is no room, since names often differ only at the end.
export function nameLabel(name) {
  const ending = name.length > 20 ? Array.from(name.slice(-16)).slice(-8).join('') : '';
  return make('span', {className: 'name'},
              make('span', {}, name.slice(0, name.length - ending.length)),
              make('span', {}, ending));
}

// A name in full, on as many lines as it needs. C++ names may differ anywhere.
export const wholeName = (name, title = name) => make('span', {className: 'whole', title}, name);

// A path that loses its start where there is no room, so that the nearest parent stays.
export const pathLabel = path => make('span', {className: 'path'}, make('bdi', {dir: 'ltr'}, path));

// Short facts in a row. A line may break between them, but not inside one.
export const facts = parts =>
  make('p', {className: 'facts'}, ...parts.filter(Boolean).map(part => make('span', {}, part)));

// A row of one cell takes the whole width.
export function smallTable(headings, rows) {
  const cellOf = (cell, column, row) => make('td', column > 0 ? {} : {
    title: cell.title || (cell.textContent ?? cell),
    colSpan: row.length === 1 ? headings.length : 1,
  }, cell);
  return make('table', {},
              make('tr', {}, ...headings.map(text => make('th', {}, text))),
              ...rows.map(cells => make('tr', {}, ...cells.map(cellOf))));
}

// The rows for a function and its figures. A name of over `room` letters has its own.
export const functionRows = (label, figures, room) =>
  label.textContent.length > room ? [[label], ['', ...figures]] : [[label, ...figures]];

// A small table of the first items, with a button that adds the rest.
export function longTable(headings, items, rowsOf, noun) {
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
export function meter(fraction, text) {
  const element = make('span', {className: 'meter'}, text);
  element.style.setProperty('--filled', Math.min(1, fraction || 0));
  return element;
}
