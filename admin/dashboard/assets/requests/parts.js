// What the list and the timeline both say of a request.

import { number, usd } from '../format.js';
import { badge } from '../widgets.js';

const LEVELS = { succeeded: 'ok', failed: 'critical', expired: 'critical', refused: 'warning', queued: 'queued', running: 'queued' };

export const address = (query) => `#requests?${new URLSearchParams(query)}`;

export const ending = ({ status, http_status: http, count }) =>
  badge(LEVELS[status] ?? 'unknown', [status, http >= 300 && http, count > 1 && `×${number(count)}`].filter(Boolean).join(' '));

// when writes a moment in the browser's time zone, with its day unless that is today.
export function when(moment, fractionalSecondDigits) {
  const date = new Date(moment);
  const day = date.toDateString() === new Date().toDateString() ? {} : { day: 'numeric', month: 'short' };
  return date.toLocaleString('en-GB', { ...day, hour: '2-digit', minute: '2-digit', second: '2-digit', fractionalSecondDigits });
}

const about = (usage) => (usage.estimated ? '~' : '');

export const cost = ({ usage, cost_usd: amount }) => amount > 0 && about(usage) + usd(amount);

export function tokens({ usage }) {
  const { input_tokens: input, cached_tokens: cached, output_tokens: output } = usage;
  return input + output > 0 && `${about(usage)}${number(input)} in${cached ? ` (${number(cached)} cached)` : ''}, ${about(usage)}${number(output)} out`;
}
