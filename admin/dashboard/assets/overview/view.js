// Turns a status into everything on the page but the charts.

import { byId, h, show } from '../dom.js';
import { describe, number, percent, span, usd } from '../format.js';
import { badge, bar, empty, figure, name, table } from '../widgets.js';

const MAX_ROWS = 6;
const MAX_MODELS = 30;
const MAX_MEMBERS = 16;
const NO_DISPATCHER = 'Unknown: no dispatcher is heard.';

export function showStatus(status) {
  const { traffic, health, money, rates, queue, spend } = status;
  show(byId('answers'), answer('Who is flooding?', traffic), answer('What is down?', health), answer('What does it cost?', money));
  show(byId('notices'), status.notices.map(notice), status.pauses.map(pause));
  show(byId('flow-figures'),
    figure('offered', 'Offered', number(rates.offered)),
    figure('refused', 'Refused', number(rates.refused)),
    figure('sent', 'Sent on', number(queue && rates.sent)),
    figure('limit', 'Limit', queue && rates.limit == null ? 'none' : number(rates.limit)));
  show(byId('queue-figures'),
    figure('queued', 'Waiting', number(queue?.queued)),
    figure('wait', 'Expected wait', queue && queue.expected_wait_seconds == null ? 'stuck' : span(queue?.expected_wait_seconds)),
    figure('bare', 'Oldest', span(queue?.oldest_wait_seconds)),
    figure('bare', 'Running', number(queue?.running)));
  show(byId('spend-figures'),
    figure('hour', 'This hour', usd(spend?.hours_usd.at(-1))),
    figure('total', 'Today', usd(spend?.system.spent_usd)),
    figure('limit', 'Budget', spend && !spend.system.budget_usd ? 'none' : usd(spend?.system.budget_usd)),
    figure('bare', 'On hold', usd(spend?.system.held_usd)));
  byId('day').textContent = spend ? `${spend.day}, ${spend.timezone}` : '';
  show(byId('models'), queue ? models(status.models.slice(0, MAX_MODELS), status.pauses) : empty(NO_DISPATCHER),
    status.models.length > MAX_MODELS && empty(`And ${status.models.length - MAX_MODELS} more, which “sluice status” lists.`));
  const pools = status.models.slice(0, MAX_MODELS).filter((m) => m.members);
  byId('pools-panel').hidden = !pools.length;
  show(byId('pools'), pools.flatMap((pool) => members(pool, status.pauses)));
  show(byId('users'), callers('User', status.users, rates.offered));
  show(byId('keys'), callers('Key', status.keys, rates.offered));
  show(byId('budgets'), spend ? budgets(spend) : empty(NO_DISPATCHER));
  show(byId('processes'), processes(status.processes));
}

const answer = (question, { level, title, detail, suspect }) =>
  h(`article.answer.${level}`,
    h('header', h('h2', question), suspect && action('pause', suspect, suspect.user ? 'Pause user…' : 'Pause key…')),
    h('p.title', title),
    h('p.detail', detail));

const notice = ({ level, title, detail }) => h(`li.${level}`, h('p', h('strong', `${title}. `), detail));

const pause = (target) => h('li.paused', h('p', h('strong', 'Paused: '), describe(target)), action('resume', target, 'Resume…'));

const action = (verb, target, label) =>
  h('button', { 'data-verb': verb, 'data-target': JSON.stringify(target), 'aria-label': `${verb} ${describe(target)}` }, label);

const toggle = (target, paused) => (paused ? action('resume', target, 'Resume') : action('pause', target, 'Pause'));

function modelState(m) {
  if (m.paused) return badge('paused', 'Paused');
  if (m.breaker === 'open') return badge('critical', `Down: breaker open, ${span(Math.ceil(m.open_for_seconds))}`);
  if (m.breaker === 'half_open') return badge('warning', 'On trial: breaker half open');
  if (m.throttled_for_seconds > 0) return badge('warning', `Throttled, ${span(Math.ceil(m.throttled_for_seconds))}`);
  return badge('ok', 'Up');
}

const modelName = (m) => name(m.name === '*' ? '* (any other name)' : m.name);

const lastError = (m) => (m.breaker !== 'closed' || (m.success_rate ?? 1) < 1) && m.last_error && h('small.error', name(m.last_error));

// targetToggle pauses a model or a member, or ends the pause that holds it, which may be a wider one.
function targetToggle(own, { provider, paused }, pauses) {
  const holds = (model) => (p) => p.model === model && (p.provider ? p.provider === provider : model);
  const holding = pauses.find(holds(own.model)) ?? pauses.find(holds(undefined)) ?? pauses.find(holds('*'));
  return toggle((paused && holding) || own, paused);
}

function models(rows, pauses) {
  return table('table.stacked', rows, (m) => m.name, [
    ['Model', '.lead', (m) => [
      h('div.line', modelName(m), h('small', m.members ? `pool of ${m.members.length}` : name(m.provider))),
      !m.members && lastError(m),
    ]],
    ['State', '.state', modelState],
    ['Success', '.number', (m) => percent(m.success_rate)],
    ['Mean', '.number', (m) => span(m.mean_latency_seconds)],
    ['p95', '.number', (m) => span(m.p95_latency_seconds)],
    ['Waiting', '.number', (m) => number(m.queued)],
    ['Running', '.number', (m) => number(m.running)],
    ['Limit/min', '.number', (m) => (m.rpm ? number(m.rpm) : 'none')],
    ['', '.action', (m) => targetToggle({ model: m.name }, m, pauses)],
  ]);
}

function members(pool, pauses) {
  const ranked = pool.members.some((m) => m.rank !== pool.members[0].rank);
  const ailing = (m) => m.paused || m.breaker !== 'closed';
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
      ['', '.action', (m) => targetToggle({ model: pool.name, provider: m.provider }, m, pauses)],
    ]),
    rows.length < pool.members.length && empty(`And ${pool.members.length - rows.length} more, which “sluice status” lists.`),
  ];
}

const who = ({ key, user }) =>
  h('div.line', name(user || key || 'no key'), user && key && h('small', name(key)));

function callers(heading, rows, offered) {
  if (!rows.length) return empty('Nobody has called in the last minute.');
  return table('table', rows.slice(0, MAX_ROWS), (c) => [c.key, c.user], [
    [heading, '.lead', who],
    ['Share', '.share', (c) => bar(offered && c.offered / offered, 'offered')],
    ['Calls/s', '.number', (c) => number(c.offered)],
    heading === 'User' && ['Last minute', '.number.extra', (c) => number(c.last_minute)],
    ['Jobs', '.number', (c) => number(c.jobs)],
    ['', '.action', ({ key, user, paused }) => (key || user) && toggle({ key, user }, paused)],
  ].filter(Boolean));
}

function budgets({ system, teams, keys, users, month }) {
  const used = (account) => account.spent_usd / account.budget_usd || 0;
  const row = (label, account) =>
    h('li', label,
      h('span.amount', usd(account.spent_usd), account.budget_usd && h('small', ` of ${usd(account.budget_usd)}`)),
      account.budget_usd && bar(used(account), used(account) >= 0.99 ? 'critical' : used(account) >= 0.8 ? 'warning' : 'ok'));
  const pressing = (account, i) => i < MAX_ROWS || (account.budget_usd && used(account) >= 0.8);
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
