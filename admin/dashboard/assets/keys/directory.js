// What the pages for keys and for teams share: the lists, what each entry has spent, and the way to change one.

import { call } from '../api.js';
import { byId, h } from '../dom.js';
import { number, plain, usd } from '../format.js';
import { amount } from '../forms.js';
import { bar } from '../widgets.js';

const LISTS_EVERY_MS = 3000;
const SPEND_EVERY_MS = 15000; // it costs the store far more to read
const MAX_SHOWN = 100;

// spend is absent until it has been read, and while it cannot be.
export const directory = { keys: [], teams: [], tiers: [], keyless: false, spend: undefined };

// atMostEvery returns a function that calls read when forced to or when its last result is old, and otherwise gives that result again.
function atMostEvery(ms, read) {
  let result, due = 0;
  return (force) => {
    if (force || Date.now() >= due) {
      due = Infinity;
      result = read().finally(() => (due = Date.now() + ms));
    }
    return result;
  };
}

const readLists = atMostEvery(LISTS_EVERY_MS, () => Promise.all([call('GET', 'keys'), call('GET', 'teams')]));
const readSpend = atMostEvery(SPEND_EVERY_MS, () => call('GET', 'spend'));

let refreshOpenPage;

// listPage makes a page that draw fills. A button's data-action names one of the actions, which is given its data-name.
export function listPage({ id, title, draw, actions }) {
  async function refresh(force) {
    // A key must be revocable even when spend cannot be read, so the lists do not wait for it.
    const spend = readSpend(force).catch(() => undefined);
    const [{ keys, tiers, keyless }, { teams }] = await readLists(force);
    Object.assign(directory, { keys, teams, tiers, keyless });
    draw();
    directory.spend = await spend;
    draw();
  }
  byId(`${id}-filter`).addEventListener('input', draw);
  byId(`${id}-page`).addEventListener('click', ({ target: { dataset } }) => actions[dataset.action]?.(dataset.name));
  function open(query) {
    byId(`${id}-filter`).value = query.get('find') ?? '';
    refreshOpenPage = refresh;
    return refresh(true);
  }
  return { id, title, open, update: () => refresh(false) };
}

// change calls the API, and shows the lists as they then are.
export async function change(method, path, body) {
  try {
    return await call(method, path, body);
  } finally {
    refreshOpenPage(true).catch(() => {}); // the next update reports it
  }
}

export function pathOf(list, name) {
  if (/^\.\.?$/.test(name)) throw new Error(`A browser cannot put the name ${quote(name)} in an address. Use the command “sluice ${list}”.`);
  return `${list}/${encodeURIComponent(name)}`;
}

// Only created entries can be changed. One may have the same name as an entry of the policy file.
export const isCreated = (entry) => entry.source === 'created';
export const created = (list, name) => list.find((entry) => isCreated(entry) && entry.name === name);
export const inForce = (list) => list.filter((entry) => !entry.shadowed);

export const quote = (name) => `“${plain(name)}”`;

export const button = (action, label, name) => h('button', { 'data-action': action, 'data-name': name, 'aria-label': `${label} ${plain(name)}` }, label);

export const usageLink = (query, ...children) => h('a', { href: `#usage?${new URLSearchParams(query)}` }, ...children);

// matching returns the first entries that have a name with the page's filter in it, and a note if that is none of them or not all.
export function matching(id, entries, namesOf) {
  const fold = (text) => text.normalize().toLowerCase();
  const wanted = fold(byId(`${id}-filter`).value.trim());
  const found = entries.filter((entry) => namesOf(entry).some((name) => fold(name ?? '').includes(wanted)));
  const note = found.length === 0 ? `No ${id} match.`
    : found.length > MAX_SHOWN && `These are the first ${MAX_SHOWN} of ${number(found.length)}. Type a name to find the others.`;
  return [found.slice(0, MAX_SHOWN), note && h('p.empty', note)];
}

// spent shows what a key or a team has spent in a period, against its budget.
export function spent(list, entry, period) {
  if (entry.shadowed) return '–';
  const known = directory.spend?.[list];
  const own = known && (Object.hasOwn(known, entry.name) ? known[entry.name] : { today_usd: 0, month_usd: 0 });
  const dollars = own?.[`${period}_usd`];
  const budget = period === 'today' ? entry.daily_budget : entry.monthly_budget;
  const used = dollars / budget;
  return h('div.spent',
    h('span', own?.[`${period}_estimated`] && '~', dollars === 0 ? '$0' : usd(dollars), budget && h('small', ` of ${usd(budget)}`)),
    budget && bar(used, used >= 0.99 ? 'critical' : used >= 0.8 ? 'warning' : 'ok'));
}

export function budgetSettings(entry) {
  const read = (text) => {
    if (Number(text) === 0) throw new Error('A budget of 0 could mean nothing or no limit. Leave it empty for no limit, or pause a key to stop it.');
    return Number(text);
  };
  return [amount('daily_budget', 'Daily budget, $', entry.daily_budget, { read }), amount('monthly_budget', 'Monthly budget, $', entry.monthly_budget, { read })];
}
