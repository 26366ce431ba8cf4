// The small parts that every page is made of.

import { h } from './dom.js';
import { plain } from './format.js';

export const figure = (series, label, value) => h(`div.${series}`, h('dt', label), h('dd', value));

export const empty = (text) => h('p.empty', text);

export const badge = (level, text) => h(`span.badge.${level}`, text);

// name shows text that a caller or an operator chose.
export const name = (text) => h('bdi.name', { title: plain(text) }, plain(text));

export const bar = (fraction, level) => h(`progress.${level}`, { max: 1, value: Math.min(1, fraction || 0) });

// table takes columns of [heading, classes, cell], and a function that says which row is which from one refresh to the next.
// A phone shows each row of a stacked table as a block, with its own labels.
export function table(selector, rows, identify, columns) {
  return h(selector,
    h('thead', h('tr', columns.map(([heading, classes]) => h(`th${classes}`, heading)))),
    h('tbody', rows.map((row) =>
      h('tr', { 'data-id': JSON.stringify(identify(row)) },
        columns.map(([heading, classes, cell]) => h(`td${classes}`, { 'data-label': heading }, cell(row)))))));
}
