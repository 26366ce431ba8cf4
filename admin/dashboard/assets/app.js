// Asks the admin API for the status each second, and carries out the operator's pauses.

import { makeCharts } from './charts.js';
import { byId } from './dom.js';
import { clock, describe } from './format.js';
import { showStatus } from './view.js';

const REFRESH_MS = 1000;
const TOKEN = 'sluice-admin-token';

const main = document.querySelector('main');
let drawCharts, timer, lastHeard;

async function call(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(`admin/v1/${path}`, {
    // A header carries bytes, and the server compares them with the token's UTF-8.
    headers: token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {},
    signal: AbortSignal.timeout(body ? 60_000 : 5000),
    ...(body && { method: 'POST', body: new Blob([JSON.stringify(body)], { type: 'application/json' }) }),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error.message), { status: response.status });
  return answer;
}

function showLink(state, text) {
  document.body.dataset.link = state;
  byId('link').textContent = text;
}

function askForToken(asking) {
  byId('sign-in').hidden = !asking;
  main.hidden = byId('window').hidden = asking;
  if (!asking) return;
  showLink('locked', 'Locked');
  byId('sign-in-error').textContent = sessionStorage.getItem(TOKEN) ? 'That is not the admin token.' : '';
  sessionStorage.removeItem(TOKEN);
  byId('token').focus();
}

async function refresh() {
  clearTimeout(timer);
  let status, history;
  try {
    [status, history] = await Promise.all([call('status'), call('history')]);
  } catch (error) {
    if (error.status === 401) return askForToken(true);
    showLink('lost', `This process does not answer.${lastHeard ? ` The figures are from ${clock(lastHeard)}.` : ''}`);
  }
  clearTimeout(timer); // another refresh may have ended meanwhile
  timer = setTimeout(refresh, REFRESH_MS);
  if (!status) return;

  lastHeard = new Date();
  askForToken(false);
  showLink('live', 'Live');
  showStatus(status);
  drawCharts ??= makeCharts();
  drawCharts(status, history, Number(byId('window').querySelector(':checked').value));
}

// Rows move while the figures change, so an action first names its target and asks.
function confirmAction(verb, target) {
  const dialog = byId('confirm');
  const pausing = verb === 'pause';
  const label = pausing ? 'Pause' : 'Resume';
  byId('confirm-title').textContent = `${label} ${describe(target)}?`;
  byId('confirm-text').textContent = !pausing ? 'Its jobs will leave again, at the usual pace.'
    : target.provider ? 'No call goes to it until you resume it. Its jobs go to other members, fall back or wait.'
    : target.model ? 'No call goes to it until you resume it. Its jobs fall back or wait.'
    : 'None of its jobs leaves until you resume it.';
  byId('cancel-choice').hidden = !pausing || Boolean(target.provider);
  byId('cancel-queued').checked = false;
  byId('confirm-error').textContent = '';
  byId('go').textContent = label;
  dialog.querySelector('form').onsubmit = async (event) => {
    event.preventDefault();
    try {
      await call(verb, pausing ? { ...target, cancel: byId('cancel-queued').checked } : target);
      dialog.close();
      refresh();
    } catch (error) {
      byId('confirm-error').textContent = error.message;
    }
  };
  dialog.showModal();
}

main.addEventListener('click', ({ target: { dataset } }) => {
  if (dataset.verb) confirmAction(dataset.verb, JSON.parse(dataset.target));
});
byId('back').addEventListener('click', () => byId('confirm').close());
byId('window').addEventListener('change', refresh);
byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN, byId('token').value.trim());
  event.target.reset();
  refresh();
});
refresh();
