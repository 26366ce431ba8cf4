// One request: what it was, and each wait and attempt on a common scale of time.

import { h } from '../dom.js';
import { number, plain, span } from '../format.js';
import { badge } from '../widgets.js';
import { cost, ending, tokens, when } from './parts.js';

const SHORTEST_WAIT_SECONDS = 0.001;

const CAUSES = {
  rpm: 'its turn within rpm',
  tpm: 'its turn within tpm',
  concurrency: 'a free slot within concurrency',
  throttled: 'the end of the provider’s throttling',
  backoff: 'the backoff after its last attempt',
  model_down: 'a model that was down',
  pause: 'an operator to resume',
  budget: 'room in a budget',
  policy: 'a change to the policy',
  workers: 'a worker',
  dispatcher: 'a dispatcher',
  spare_capacity: 'spare capacity',
};

const VERDICT_LEVELS = { answered: 'ok', running: 'queued', throttled: 'warning', stopped: 'unknown', interrupted: 'unknown' };

const some = (...parts) => parts.filter(Boolean).join(' · ');

const waitStep = (end, seconds, causes) => seconds >= SHORTEST_WAIT_SECONDS && {
  start: end - seconds * 1000, seconds, level: 'wait', title: 'In the queue',
  detail: causes.length > 0 && `Waiting for ${causes.map((cause) => CAUSES[cause] ?? cause).join('; ')}`,
};

function attemptStep(a) {
  const level = VERDICT_LEVELS[a.verdict] ?? 'critical';
  return {
    start: Date.parse(a.started_at), seconds: a.seconds, level,
    title: [h('bdi', plain(a.model)), ' at ', h('bdi', plain(a.provider)), ' ', badge(level, `${a.verdict} ${a.status || ''}`)],
    detail: some(a.error, a.first_token_seconds && `first token after ${span(a.first_token_seconds)}`, tokens(a), cost(a), a.provider_request_id),
  };
}

function steps(r, start) {
  const end = start + r.seconds * 1000;
  return [
    { start, title: r.count > 1 ? `The first of ${number(r.count)} arrived` : 'Arrived' },
    ...r.attempts.flatMap((a, i) => [
      i === 1 && r.attempts_omitted && { title: `Attempts left out: ${number(r.attempts_omitted)}` },
      waitStep(Date.parse(a.started_at), a.wait_seconds, a.waited_for),
      attemptStep(a),
    ]),
    r.last_wait && waitStep(end, r.last_wait.seconds, r.last_wait.waited_for),
    { start: end, title: [r.ended_at ? 'Ended ' : 'Still ', ending(r)] },
  ].filter(Boolean);
}

// track is an SVG, because the page's content security policy allows no style attribute.
function track(from, width) {
  const svg = (tag, attributes) => {
    const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const shown = Math.min(100, Math.max(0.6, width * 100));
  const element = svg('svg', { 'aria-hidden': true });
  element.append(svg('rect', { x: `${Math.max(0, Math.min(from * 100, 100 - shown))}%`, width: `${shown}%`, height: '100%', rx: 2 }));
  return element;
}

const facts = (r) => [
  ['Cause', r.cause], ['Code', r.code], ['Key', r.key], ['User', r.user], ['Tier', r.tier], ['Model', r.model],
  ['Call', some(r.endpoint, r.stream && 'streamed', r.async && 'async', r.background && 'background')],
  ['Took', r.attempts.length + r.wait_seconds > 0 && `${span(r.seconds)}, of which ${span(r.wait_seconds)} in the queue`],
  ['Tokens', tokens(r)], ['Cost', cost(r)], ['Trace', r.trace_id],
].filter(([, value]) => value);

export function timeline(r) {
  const start = Date.parse(r.created_at);
  const whole = Math.max(r.seconds, SHORTEST_WAIT_SECONDS);
  return [
    h('h2', r.id, ' ', ending(r)),
    h('dl.facts', facts(r).map(([label, value]) => h('div', { 'data-id': label }, h('dt', label), h('dd', h('bdi', plain(value)))))),
    h('ol.timeline', steps(r, start).map((step) =>
      h(`li.${step.level ?? 'unknown'}`,
        h('time', step.start && when(step.start, 3)),
        h('div', h('p', step.title), step.detail && h('small', plain(step.detail))),
        step.level && [h('span.number', span(step.seconds)), track((step.start - start) / 1000 / whole, step.seconds / whole)]))),
  ];
}
