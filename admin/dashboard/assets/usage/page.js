// The page for usage over any range. The address holds the question, so that a report can be bookmarked.

import { call } from '../api.js';
import { tell } from '../dialog.js';
import { byId, h, show } from '../dom.js';
import { options } from '../forms.js';
import { drawChart, periodOf } from './chart.js';
import { addDays, usualRanges } from './days.js';
import { showReport } from './view.js';

const form = byId('usage-query');
const panels = byId('usage-page').querySelectorAll('.report');
let latest, question;

export const usage = {
  id: 'usage',
  title: 'Usage',
  async open(query) {
    const mine = (latest = Symbol());
    byId('usage-page').ariaBusy = true;
    try {
      await load(query, () => latest === mine);
    } catch (error) {
      if (latest !== mine) return;
      for (const panel of panels) panel.hidden = true; // they answer another question
      throw error;
    } finally {
      if (latest === mine) byId('usage-page').ariaBusy = false;
    }
  },
};

async function load(query, isLatest) {
  const [{ day: today, timezone }, { keys }, { teams }] = await Promise.all(['spend', 'keys', 'teams'].map((path) => call('GET', path)));
  if (!isLatest()) return;
  question = { from: addDays(today, -29), to: today, team: '', key: '', by: 'key', chart: 'cost' };
  for (const field in question) question[field] = query.get(field) || question[field];
  byId('usage-zone').textContent = `days in ${timezone}`;
  showQuestion(today, { key: keys, team: teams });

  // Users may be so many that a row for each on each day would be too much, so their chart is of keys.
  const period = periodOf(question);
  const split = { user: 'key', day: '', month: '' }[question.by] ?? question.by;
  const [report, overTime] = await Promise.all([[question.by], [period, split]].map((by) => call('GET', reportPath('usage', by))));
  if (!isLatest()) return;
  for (const panel of panels) panel.hidden = false;
  byId('usage-daily-csv').hidden = !split;
  showReport(report, question.by, addressOf);
  drawChart(overTime, { period, split, measure: question.chart, today });
}

function showQuestion(today, lists) {
  for (const [field, list] of Object.entries(lists)) { // one that is gone may still have usage
    const names = new Set([...list.map((entry) => entry.name), question[field]].filter(Boolean));
    form.elements[field].replaceChildren(...options([...names], 'All'));
  }
  for (const field in question) form.elements[field].value = question[field];
  show(byId('usage-ranges'), usualRanges(today).map(([label, from, to]) =>
    h('a', { href: addressOf({ from, to }), 'aria-current': from === question.from && to === question.to }, label)));
}

const addressOf = (changes) => `#usage?${new URLSearchParams(Object.entries({ ...question, ...changes }).filter(([, value]) => value))}`;

function reportPath(route, by) {
  const { from, to, key, team } = question;
  return `${route}?${new URLSearchParams({ from, to, key, team, by: by.filter(Boolean) })}`;
}

async function download(by) {
  const name = `usage-by-${by.join('-')}-${question.from}-to-${question.to}.csv`;
  try {
    // Without the byte order mark, Excel garbles names that are not ASCII.
    const href = URL.createObjectURL(new Blob(['\ufeff', await call('GET', reportPath('usage.csv', by))], { type: 'text/csv' }));
    h('a', { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } catch (error) {
    tell('critical', `No CSV was made. ${error.message}`);
  }
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  const before = location.hash;
  location.hash = addressOf(Object.fromEntries(new FormData(form)));
  if (location.hash === before) dispatchEvent(new HashChangeEvent('hashchange')); // the same question, asked afresh
});
// A date changes with each digit that is typed, so it waits for Show.
byId('usage-page').addEventListener('change', ({ target }) => target.matches('select') && form.requestSubmit());
byId('usage-csv').addEventListener('click', () => download([question.by]));
byId('usage-daily-csv').addEventListener('click', () => download(['day', question.by]));
