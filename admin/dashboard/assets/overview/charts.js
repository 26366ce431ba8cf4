// Draws the overview's three charts.

import { area, axis, bottomAxis, chart, colour, fromZero, limit, line, rightAxis } from '../chart.js';
import { clock, compact, number, span, usd } from '../format.js';

const time = (seconds) => clock(new Date(seconds * 1000));
const dollars = (amount) => `$${compact(amount)}`;
const hour = (n) => `${String(Math.floor(n)).padStart(2, '0')}:00`;

// makeCharts needs the page to be visible. It returns a function that draws at most so many seconds.
export function makeCharts() {
  const timeAxis = () => bottomAxis(time, [5, 15, 30, 60, 120, 300], 80);
  const flow = chart('flow-chart', time, {
    series: [area('Offered', 'offered', number), line('Refused', 'refused', number), area('Sent on', 'sent', number), limit('Limit', number)],
    axes: [timeAxis(), axis(compact)],
    scales: { y: fromZero(1) },
  });
  const queue = chart('queue-chart', time, {
    series: [area('Waiting', 'queued', number), line('Expected wait', 'wait', span, { scale: 'wait' })],
    axes: [timeAxis(), axis(compact), rightAxis((s) => `${compact(s)} s`, 'wait')],
    scales: { y: fromZero(4), wait: fromZero(4, 1.6) },
  });
  const spend = chart('spend-chart', hour, {
    series: [
      line('In this hour', 'hour', usd, { fill: colour('hour'), width: 0, paths: uPlot.paths.bars({ size: [0.7] }) }),
      line('So far', 'total', usd, { scale: 'total' }),
      limit('Budget', usd, { scale: 'total' }),
    ],
    axes: [bottomAxis(hour, [3, 6, 12], 60), axis((amount) => `${dollars(amount)}/h`, { size: 62 }), rightAxis(dollars, 'total')],
    scales: { y: fromZero(0.04, 1.8), total: fromZero(0.04) },
  });

  return (status, history, most) => {
    const seconds = Math.min(most, Math.max(30, history.time.length - 1)); // a young process still fills its charts
    const now = history.time.at(-1) ?? Date.now() / 1000;
    const recent = (...columns) => columns.map((column) => column.slice(-seconds - 1));
    flow(now - seconds, now, recent(history.time, history.offered, history.refused, history.sent, history.limit));
    queue(now - seconds, now, recent(history.time, history.waiting, history.expected_wait_seconds));
    spend(0, 24, spendColumns(status.spend));
  };
}

function spendColumns(spend) {
  const middles = Array.from({ length: 24 }, (_, n) => n + 0.5);
  const hours = middles.map((_, n) => spend?.hours_usd[n] ?? null);
  let sum = 0;
  const totals = hours.map((amount) => (amount == null ? null : (sum += amount)));
  return [middles, hours, totals, middles.map(() => spend?.system.budget_usd ?? null)];
}
