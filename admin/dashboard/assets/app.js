// Signs in, shows the page that the address names, and asks for the status each second.

import { fetchStatus, token } from './api.js';
import { byId, h, show } from './dom.js';
import { clock } from './format.js';
import { keys } from './keys/keys.js';
import { teams } from './keys/teams.js';
import { overview } from './overview/page.js';
import { requests } from './requests/page.js';
import { usage } from './usage/page.js';

// A page is {id, title, open, update}, and lives in the element `${id}-page`, at the address #id?query.
// While it is visible, open(query) is called for each new address, and update(status) each second. Either may be left out, or throw.
const pages = [
  overview,
  requests,
  usage,
  keys,
  teams,
];

const REFRESH_MS = 1000;

const main = document.querySelector('main');
let page, timer, lastHeard;

async function showingErrors(step) {
  try {
    await step();
    byId('page-error').textContent = '';
  } catch (error) {
    byId('page-error').textContent = error.message;
  }
}

function openPage() {
  const [, id, query] = location.hash.match(/^#?([^?]*)(.*)$/);
  page = pages.find((p) => p.id === id) ?? pages[0];
  show(byId('pages'), pages.map((p) => h('a', { href: `#${p.id}`, 'aria-current': p === page && 'page' }, p.title)));
  for (const p of pages) byId(`${p.id}-page`).hidden = p !== page;
  showingErrors(() => page.open?.(new URLSearchParams(query)));
}

function showLink(state, text) {
  document.body.dataset.link = state;
  if (byId('link').textContent !== text) byId('link').textContent = text; // or a screen reader would repeat it
}

function askForToken() {
  byId('sign-in').hidden = false;
  main.hidden = byId('pages').hidden = true;
  showLink('locked', 'Locked');
  byId('sign-in-error').textContent = token.get() ? 'That is not the admin token.' : '';
  token.forget();
  byId('token').focus();
}

function unlock() {
  byId('sign-in').hidden = true;
  main.hidden = byId('pages').hidden = false;
  openPage();
}

async function refresh() {
  clearTimeout(timer);
  let status;
  try {
    status = await fetchStatus();
  } catch (error) {
    if (error.status === 401) return askForToken();
    document.title = '(?) Sluice';
    showLink('lost', `This process does not answer.${lastHeard ? ` The figures are from ${clock(lastHeard)}.` : ''}`);
  }
  clearTimeout(timer); // another refresh may have ended meanwhile
  timer = setTimeout(refresh, REFRESH_MS);
  if (!status) return;

  lastHeard = new Date();
  showLink('live', 'Live');
  document.title = [status.traffic, status.health, status.money].some((f) => f.level === 'critical') ? '(!) Sluice' : 'Sluice';
  if (main.hidden) unlock();
  if (page.update) showingErrors(() => page.update(status));
}

addEventListener('hashchange', () => {
  if (main.hidden) return;
  openPage();
  refresh();
});
byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  token.set(byId('token').value.trim());
  event.target.reset();
  refresh();
});
refresh();
