// The tables of the heaviest users and keys.

import { byId, h, show } from '../dom.js';
import { number } from '../format.js';
import { bar, empty, name, table } from '../widgets.js';
import { includes, pausedBadge, toggle } from './pauses.js';

const FIRST_ROWS = 6;

const identify = ({ key, user }) => ({ key, user });

export const who = ({ key, user }, ...more) =>
  h('div.line', name(user || key || 'no key'), user && key && h('small', name(key)), ...more);

// showCallers fills the element of an id, which is also the name of the status's list.
export function showCallers(id, heading, status) {
  const all = status[id];
  const showAll = byId(`all-${id}`);
  showAll.parentElement.hidden = all.length <= FIRST_ROWS;
  const rows = withFocusedRow(byId(id), showAll.checked ? all : all.slice(0, FIRST_ROWS), all, status.pauses);
  if (!rows.length) return show(byId(id), empty('Nobody has called in the last minute.'));
  show(byId(id), table('table.callers', rows, identify, [
    [heading, '.lead', (c) => who(c, c.paused && pausedBadge(c))],
    ['Share', '.share', (c) => bar(status.rates.offered && c.offered / status.rates.offered, 'offered')],
    ['Calls/s', '.number', (c) => number(c.offered)],
    id === 'users' && ['Last minute', '.number.extra', (c) => number(c.last_minute)],
    ['Jobs', '.number', (c) => number(c.jobs)],
    ['', '.action', (c) => (c.key || c.user) && toggle(identify(c), c)],
  ].filter(Boolean)));
}

// The row that has the focus stays, even when its caller is no longer among the heaviest.
function withFocusedRow(container, rows, all, pauses) {
  const focused = container.contains(document.activeElement) && document.activeElement.closest('tr').dataset.id;
  const isFocused = (c) => JSON.stringify(identify(c)) === focused;
  if (!focused || rows.some(isFocused)) return rows;
  const caller = JSON.parse(focused);
  return [...rows, all.find(isFocused) ?? { ...caller, paused_by: includes(pauses, caller) && caller }];
}
