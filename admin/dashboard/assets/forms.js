// The fields of a dialog. A setting knows whether it was edited, so that a change sends nothing else and undoes no other operator's.

import { h } from './dom.js';
import { plain } from './format.js';

export const input = (properties) => Object.assign(h('input'), { autocomplete: 'off', spellcheck: false }, properties);

// options takes names, and the label for choosing none of them, if that is allowed.
export const options = (names, none) => [none && new Option(none, ''), ...names.map((name) => new Option(plain(name), name))].filter(Boolean);

export const select = (names, value, none) => Object.assign(h('select', options(names, none)), { value });

// setting is a labelled control for the API's field of that name. read turns its text into the field's value, and may throw.
export function setting(name, label, control, { read = String, hint } = {}) {
  const isBox = control.type === 'checkbox';
  const state = () => (isBox ? control.checked : control.value);
  const first = state();
  control.name = name;
  return {
    name,
    element: isBox ? h('label.check', control, h('span', label, hint && h('small', hint))) : h('label.field', label, control, hint && h('small', hint)),
    edited: () => state() !== first,
    value: () => (isBox ? state() : state() === '' ? null : read(state())),
  };
}

// edits returns the values of the settings that were edited, by name. An emptied one is null.
export const edits = (settings) => Object.fromEntries(settings.filter((s) => s.edited()).map((s) => [s.name, s.value()]));

export const pair = (...settings) => h('div.pair', settings.map((s) => s.element));

// folded hides the rarer settings, but opens to show one that the browser refuses.
export function folded(title, ...children) {
  const details = h('details', h('summary', title), h('div', ...children));
  details.addEventListener('invalid', () => (details.open = true), true);
  return details;
}

export const amount = (name, label, value, { step = 'any', placeholder = 'No limit', read = Number } = {}) =>
  setting(name, label, input({ type: 'number', min: 0, step, placeholder, value: value ?? '' }), { read });
