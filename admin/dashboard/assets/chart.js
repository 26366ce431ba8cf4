// What every chart is made of. uPlot draws them, in the colours of the style sheet.

import { byId, h, show } from './dom.js';

// uPlot calls these at each draw, so the charts follow a change between light and dark.
export const colour = (name, alpha = '') => () => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + alpha;

export const line = (label, name, write, more) => ({ label, name, write, stroke: colour(name), width: 2, points: { show: false }, ...more });
export const area = (label, name, write) => line(label, name, write, { fill: colour(name, '24') });
export const limit = (label, write, more) => line(label, 'limit', write, { width: 1.25, dash: [5 * devicePixelRatio, 4 * devicePixelRatio], ...more });

export const axis = (write, more) => ({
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
export const bottomAxis = (write, incrs, space) => axis(write, { grid: { show: false }, size: 26, incrs, space });
export const rightAxis = (write, scale) => axis(write, { scale, side: 1, size: 54, grid: { show: false }, stroke: colour(scale) });

// Of two scales in one chart, one is given more headroom, or its series would hide the other's.
export const fromZero = (least, headroom = 1.1) => ({ range: (_, __, max) => [0, Math.max(least, (max ?? 0) * headroom)] });

// chart returns a function that draws columns of data between two values of x.
export function chart(id, writeX, { series, axes, scales }) {
  const container = byId(id);
  const tip = h('div.tip', { hidden: '' });
  const size = () => ({ width: container.clientWidth, height: container.clientHeight });
  let range = [0, 1];

  function showTip({ cursor: { idx, left }, data, over }) {
    tip.hidden = idx == null;
    if (tip.hidden) return;
    show(tip, h('strong', writeX(data[0][idx])),
      series.map((s, i) => s.label && h(`div.${s.name}`, h('span', s.label), s.write(data[i + 1][idx], idx))));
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
