// Draws the three charts with uPlot, in the colours of the style sheet.

import { byId, h, show } from '../dom.js';
import { clock, compact, number, span, usd } from '../format.js';

// uPlot calls these at each draw, so the charts follow a change between light and dark.
const colour = (name, alpha = '') => () => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + alpha;

const line = (label, name, write, more) => ({ label, name, write, stroke: colour(name), width: 2, points: { show: false }, ...more });
const area = (label, name, write) => line(label, name, write, { fill: colour(name, '24') });
const limit = (label, write, more) => line(label, 'limit', write, { width: 1.25, dash: [5 * devicePixelRatio, 4 * devicePixelRatio], ...more });

const axis = (write, more) => ({
  font: `11px ${getComputedStyle(document.body).fontFamily}`,
  stroke: colour('muted'),
  grid: { stroke: colour('line'), width: 1 },
  ticks: { show: false },
  gap: 6,
  size: 46,
  space: 36,
  values: (_, ticks) => ticks.map((tick) => write(tick)),
  ...more,
});
const bottomAxis = (write, incrs, space) => axis(write, { grid: { show: false }, size: 26, incrs, space });
const rightAxis = (write, scale) => axis(write, { scale, side: 1, size: 54, grid: { show: false }, stroke: colour(scale) });

// Of two scales in one chart, one is given more headroom, or its series would hide the other's.
const fromZero = (least, headroom = 1.1) => ({ range: (_, __, max) => [0, Math.max(least, (max ?? 0) * headroom)] });

// chart returns a function that draws columns of data between two values of x.
function chart(id, writeX, { series, axes, scales }) {
  const container = byId(id);
  const tip = h('div.tip', { hidden: '' });
  const size = () => ({ width: container.clientWidth, height: container.clientHeight });
  let range = [0, 1];

  function showTip({ cursor: { idx, left }, data, over }) {
    tip.hidden = idx == null;
    if (tip.hidden) return;
    show(tip, h('strong', writeX(data[0][idx])),
      series.map((s, i) => h(`div.${s.name}`, h('span', s.label), s.write(data[i + 1][idx]))));
    tip.classList.toggle('left', left > over.clientWidth / 2);
  }

  const plot = new uPlot({
    ...size(),
    padding: [8, null, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { x: { time: false, range: () => range }, ...scales },
    axes,
    series: [{}, ...series],
    hooks: { setCursor: [showTip] },
  }, [[], ...series.map(() => [])], container);
  plot.over.append(tip);
  new ResizeObserver(() => plot.setSize(size())).observe(container);

  return (from, to, columns) => {
    range = [from, to];
    plot.setData(columns);
  };
}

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
