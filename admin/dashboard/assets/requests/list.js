// A page of requests, newest first.

import { h } from '../dom.js';
import { span } from '../format.js';
import { empty, name, table } from '../widgets.js';
import { address, cost, ending, when } from './parts.js';

const NONE = '–';

// filter shows a name as a link that narrows the search to it.
const filter = (query, field) => (request) =>
  request[field] ? h('a.filter', { href: address({ ...query, [field]: request[field] }) }, name(request[field])) : NONE;

export function list({ data, next }, search) {
  if (!data.length) return empty('The log has no such request. A job that is still queued or running is found by its id.');
  const query = Object.fromEntries([...search].filter(([field]) => field !== 'after'));
  return [
    table('table.stacked', data, (r) => [r.id, r.ended_at], [
      ['Ended', '.ended', (r) => h('a', { href: address({ id: r.id }), title: r.id }, when(r.ended_at))],
      ['Status', '.ending', (r) => [ending(r), r.code && h('code', r.code)]],
      ['Key', '.text', filter(query, 'key')],
      ['User', '.text', filter(query, 'user')],
      ['Model', '.text', filter(query, 'model')],
      ['Wait', '.number', (r) => (r.wait_seconds ? span(r.wait_seconds) : NONE)],
      ['Attempts', '.number', (r) => `${r.attempts.length + (r.attempts_omitted ?? 0) || NONE}`],
      ['Cost', '.number', (r) => cost(r) || NONE],
    ]),
    next && h('a.older', { href: address({ ...query, after: next }) }, 'Older requests'),
  ];
}
