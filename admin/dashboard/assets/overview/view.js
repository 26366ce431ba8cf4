// Turns a status into everything on the page but the charts.

import { byId, h, show } from '../dom.js';
import { about, describe, number, percent, span, spent, usd } from '../format.js';
import { badge, bar, empty, figure, name, table } from '../widgets.js';
import { showCallers, who } from './callers.js';
import { action, includes, pausedBadge, toggle } from './pauses.js';

const MAX_ROWS = 6;
const MAX_MODELS = 30;
const MAX_MEMBERS = 16;
const NO_DISPATCHER = 'Unknown: no dispatcher is heard.';

export function showStatus(status) {
  const { traffic, health, money, rates, queue, spend, backlogs = [], batches = [] } = status;
  show(byId('answers'), answer('Who is flooding?', traffic), answer('What is down?', health), answer('What does it cost?', money));
  show(byId('notices'), status.notices.map(notice), status.pauses.map((target) => pause(target, includes(status.blocks, target))));
  show(byId('flow-figures'),
    figure('offered', 'Offered', number(rates.offered)),
    figure('refused', 'Refused', number(rates.refused)),
    figure('sent', 'Sent on', number(queue && rates.sent)),
    figure('limit', 'Limit', queue && rates.limit == null ? 'none' : number(rates.limit)));
  show(byId('queue-figures'),
    figure('queued', 'Waiting', number(queue && queue.in_line + queue.stalled)),
    figure('wait', 'Expected wait', expectedWait(queue)),
    figure('bare', 'Oldest', span(queue?.oldest_wait_seconds)),
    figure('bare', 'Running', number(queue?.running)),
    queue?.stalled > 0 && figure('bare', 'Stalled', number(queue.stalled)),
    queue?.paused > 0 && figure('bare', 'Paused', number(queue.paused)),
    queue?.background > 0 && figure('bare', 'Background', number(queue.background)));
  show(byId('spend-figures'),
    figure('hour', 'This hour', usd(spend?.hours_usd.at(-1))),
    figure('total', 'Today', spent(spend?.system)),
    figure('limit', 'Budget', spend && !spend.system.budget_usd ? 'none' : usd(spend?.system.budget_usd)),
    figure('bare', 'On hold', usd(spend?.system.held_usd)));
  byId('day').textContent = spend ? `${spend.day}, ${spend.timezone}` : '';
  show(byId('models'), queue ? models(status.models.slice(0, MAX_MODELS)) : empty(NO_DISPATCHER),
    status.models.length > MAX_MODELS && empty(`And ${status.models.length - MAX_MODELS} more, which “sluice status” lists.`));
  const pools = status.models.slice(0, MAX_MODELS).filter((m) => m.members);
  byId('pools-panel').hidden = !pools.length;
  show(byId('pools'), pools.flatMap(members));
  showCallers('users', 'User', status);
  showCallers('keys', 'Key', status);
  byId('batches-panel').hidden = !batches.length;
  show(byId('batches'), batchTable(batches));
  byId('background-panel').hidden = !backlogs.length;
  show(byId('background'), background(backlogs));
  show(byId('budgets'), spend ? budgets(spend) : empty(NO_DISPATCHER));
  show(byId('processes'), processes(status.processes));
}

function expectedWait(queue) {
  if (queue?.expected_wait_seconds === null) return 'stuck';
  return about(queue?.queued && !queue.in_line ? null : queue?.expected_wait_seconds); // with nobody in line, there is no wait to tell
}

const remedy = ({ suspect, still_sending: sender }) =>
  (suspect && action('pause', suspect, suspect.user ? 'Pause user…' : 'Pause key…')) || (sender && action('block', sender, 'Block…'));

const answer = (question, finding) =>
  h(`article.answer.${finding.level}`,
    h('header', h('h2', question), remedy(finding)),
    h('p.title', finding.title),
    h('p.detail', finding.detail));

const notice = (finding) =>
  h(`li.${finding.level}`, { 'data-id': JSON.stringify(finding.suspect ?? finding.still_sending ?? null) },
    h('p', h('strong', `${finding.title}. `), finding.detail), remedy(finding));

const pause = (target, blocked) =>
  h('li.paused', { 'data-id': JSON.stringify(['paused', target]) },
    h('p', h('strong', blocked ? 'Blocked: ' : 'Paused: '), describe(target)),
    !blocked && !target.provider && action('block', target, 'Block…'),
    action('resume', target, 'Resume…'));

function modelState(m) {
  if (m.paused) return pausedBadge(m);
  if (m.breaker === 'open') return badge('critical', `Down: breaker open, ${span(Math.ceil(m.open_for_seconds))}`);
  if (m.breaker === 'half_open') return badge('warning', 'On trial: breaker half open');
  if (m.silent_for_seconds > 0) return badge('warning', `Silent, ${span(Math.floor(m.silent_for_seconds))}`);
  if (m.throttled_for_seconds > 0) return badge('warning', `Throttled, ${span(Math.ceil(m.throttled_for_seconds))}`);
  return badge('ok', 'Up');
}

const modelName = (m) => name(m.name === '*' ? '* (any other name)' : m.name);

const lastError = (m) => (m.breaker !== 'closed' || (m.success_rate ?? 1) < 1) && m.last_error && h('small.error', name(m.last_error));

function models(rows) {
  return table('table.stacked', rows, (m) => m.name, [
    ['Model', '.lead', (m) => [
      h('div.line', modelName(m), h('small', m.members ? `pool of ${m.members.length}` : name(m.provider))),
      !m.members && lastError(m),
    ]],
    ['State', '.state', modelState],
    ['Success', '.number', (m) => percent(m.success_rate)],
    ['Mean', '.number', (m) => span(m.mean_latency_seconds)],
    ['p95', '.number', (m) => span(m.p95_latency_seconds)],
    ['Queued', '.number', (m) => number(m.queued)],
    ['Running', '.number', (m) => number(m.running)],
    ['Limit/min', '.number', (m) => (m.rpm ? number(m.rpm) : 'none')],
    ['', '.action', (m) => toggle({ model: m.name }, m)],
  ]);
}

function members(pool) {
  const ranked = pool.members.some((m) => m.rank !== pool.members[0].rank);
  const ailing = (m) => m.paused || m.breaker !== 'closed' || m.silent_for_seconds > 0;
  const rows = pool.members.filter((m, i) => i < MAX_MEMBERS || ailing(m));
  return [
    h('h3', modelName(pool)),
    table('table.stacked', rows, (m) => [pool.name, m.name], [
      ['Member', '.lead', (m) => [h('div.line', name(m.name), ranked && h('small', `rank ${m.rank}`)), lastError(m)]],
      ['State', '.state', modelState],
      ['Load', '.number', (m) => percent(m.load)],
      ['Cached', '.number', (m) => percent(m.cached_share)],
      ['Spills', '.number', (m) => number(m.spills)],
      ['Success', '.number', (m) => percent(m.success_rate)],
      ['Mean', '.number', (m) => span(m.mean_latency_seconds)],
      ['Running', '.number', (m) => number(m.running)],
      ['', '.action', (m) => toggle({ model: pool.name, provider: m.provider }, m)],
    ]),
    rows.length < pool.members.length && empty(`And ${pool.members.length - rows.length} more, which “sluice status” lists.`),
  ];
}

const deadline = ({ deadline_in_seconds: left }) => (left == null ? 'none' : left < 0 ? 'passed' : `in ${span(left)}`);

const heldTo = ({ held_to: rate }) => rate && h('small', `waits for the rate of ${rate.tier ? `tier “${rate.tier}”` : 'its key'}, ${rate.per_second} a second`);

const outlook = (b) => (b.at_risk ? badge('warning', 'Will be late') : b.finish_in_seconds == null ? badge('unknown', 'Waiting') : badge('ok', 'Under way'));

function batchTable(rows) {
  const ended = (b) => b.completed + b.failed;
  const state = (b) => (b.stalled ? badge('warning', 'Stalled') : b.status === 'in_progress' ? outlook(b) : badge('unknown', b.status[0].toUpperCase() + b.status.slice(1)));
  return table('table.stacked', rows, (b) => [b.id], [
    ['Batch', '.lead', (b) => [name(b.id), b.key && h('small', name(b.key)), bar(ended(b) / b.total || 0, 'ok')]],
    ['State', '.state', (b) => [state(b), heldTo(b)]],
    ['Ended', '.number', (b) => `${number(ended(b))} of ${number(b.total)}`],
    ['Failed', '.number', (b) => number(b.failed)],
    ['Cost', '.number', (b) => usd(b.cost_usd)],
    ['Finishes in', '.number', (b) => about(b.finish_in_seconds)],
    ['Deadline', '.number', deadline],
  ]);
}

function background(rows) {
  return table('table.stacked', rows, (b) => [b.key, b.user, b.batch], [
    ['Whose', '.lead', (b) => [who(b), b.batch && h('small', name(b.batch))]],
    ['State', '.state', (b) => [outlook(b), heldTo(b)]],
    ['Jobs left', '.number', (b) => number(b.left)],
    ['Finishes in', '.number', (b) => about(b.finish_in_seconds)],
    ['Deadline', '.number', deadline],
  ]);
}

function budgets({ system, teams, keys, users, month }) {
  const used = (account) => account.spent_usd / account.budget_usd || 0;
  const row = (label, account) =>
    h('li', label,
      h('span.amount', account.refusing && badge('critical', 'Refusing'), spent(account), account.budget_usd && h('small', ` of ${usd(account.budget_usd)}`)),
      account.budget_usd && bar(used(account), account.refusing || used(account) >= 0.99 ? 'critical' : used(account) >= 0.8 ? 'warning' : 'ok'));
  const pressing = (account, i) => i < MAX_ROWS || account.refusing || (account.budget_usd && used(account) >= 0.8);
  const named = (accounts, scope) =>
    accounts.filter((a) => a[scope]).filter(pressing).map((a) => row(h('div.line', name(a[scope]), h('small', scope)), a));
  const period = (p) => h('ul.accounts', row(h('div.line', 'Whole system'), p.system), named(p.teams, 'team'), named(p.keys, 'key'));
  return [
    period({ system, teams, keys }),
    month.name && h('h3', 'This month'),
    month.name && period(month),
    users.length > 0 && h('h3', 'Users who spent most'),
    h('ul.accounts', users.slice(0, 3).map((u) => row(who(u), u))),
  ];
}

function processes(rows) {
  if (!rows.length) return empty('No process is heard.');
  const states = { up: ['ok', 'Up'], draining: ['warning', 'Draining'], silent: ['critical', 'Silent'] };
  const role = (p) => (r) => (r === 'dispatcher' ? `${r} (${p.dispatching ? 'active' : 'standby'})` : r);
  return table('table.stacked', rows, (p) => p.id, [
    ['Host', '.lead', (p) => h('div.line', name(p.host), h('small', `pid ${p.pid}`))],
    ['State', '.state', (p) => badge(...states[p.state])],
    ['Roles', '.roles', (p) => p.roles.map(role(p)).join(', ')],
    ['Policy', '.text', (p) => [
      h('code', p.policy.slice(0, 8)),
      p.policy_differs && badge('warning', 'Differs'),
      p.policy_error && badge('warning', 'File refused'),
    ]],
    ['Version', '.text', (p) => name(p.version)],
    ['Uptime', '.number', (p) => span(p.uptime_seconds)],
  ]);
}
