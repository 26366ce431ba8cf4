// Draws usage over time as stacked bars: a colour for each of the greatest few, and grey for the rest.

import { axis, bottomAxis, chart, colour, fromZero, line } from '../chart.js';
import { byId, h, show } from '../dom.js';
import { compact, number, plain } from '../format.js';
import { name } from '../widgets.js';
import { addDays, daysFrom, monthOf } from './days.js';
import { signed, unnamed } from './view.js';

const COLOURS = ['first', 'second', 'third', 'fourth', 'fifth', 'rest'];
const MAX_DAILY_BARS = 92;
const DAYS_KEPT = 400;

const MEASURES = {
  cost: { of: (row) => row.cost_usd, write: signed, tick: (dollars) => `$${compact(dollars)}` },
  calls: { of: (row) => row.calls, write: number, tick: compact },
  tokens: { of: (row) => row.input_tokens + row.output_tokens, write: compact, tick: compact },
};

// periodOf says what one bar stands for.
export const periodOf = ({ by, from, to }) => (by === 'month' || (by !== 'day' && Date.parse(to) > Date.parse(from) + MAX_DAILY_BARS * 864e5) ? 'month' : 'day');

// What the chart now shows. It is made once, and reads these at each draw.
let periods = [], layers = [], measure, draw;

// The bars are drawn from the top of the stack down, each from zero, so that the next covers all but its own part.
const series = COLOURS.toReversed().map((tone) =>
  line('', tone, (_, i) => measure.write(layers[COLOURS.indexOf(tone)].values[i]), { width: 0, fill: colour(tone) }));

function makeChart() {
  const tick = (i) => periods[i] && new Date(periods[i]).toLocaleDateString('en-GB',
    { timeZone: 'UTC', month: 'short', ...(periods[i] === monthOf(periods[i]) ? { year: 'numeric' } : { day: 'numeric' }) });
  for (const s of series) s.paths = uPlot.paths.bars({ size: [0.72, 64] });
  return chart('usage-chart', (i) => periods[i], {
    series,
    axes: [bottomAxis(tick, [1, 2, 3, 7, 14, 28, 56, 112, 224], 64), axis((value) => measure.tick(value), { size: 56 })],
    scales: { y: fromZero(0.0001) },
  });
}

// drawChart takes a report by period, and also by the dimension split unless that is empty.
export function drawChart({ rows, from, to }, { period, split, measure: measureName, today }) {
  byId('usage-chart').hidden = byId('usage-legend').hidden = rows.length === 0;
  if (rows.length === 0) return;
  const days = daysFrom([from, addDays(today, -DAYS_KEPT)].sort()[1], [to, today].sort()[0]);
  periods = [...new Set([...(period === 'day' ? days : days.map(monthOf)), ...rows.map((row) => row[period])])].sort();
  measure = MEASURES[measureName] ?? MEASURES.cost;
  layers = layersOf(rows, period, (row) => (split ? row[split] ?? unnamed(split) : 'All'));

  const heights = periods.map(() => 0);
  const tops = COLOURS.map((_, n) => heights.map((_, i) => (layers[n] ? (heights[i] += Math.max(0, layers[n].values[i])) : null)));
  series.toReversed().forEach((s, n) => (s.label = layers[n] && plain(layers[n].label)));
  byId('usage-chart').ariaLabel = `A chart of ${measureName} for each ${period}. The table below has the figures.`;
  show(byId('usage-legend'), split && layers.map((layer, n) => h(`li.${COLOURS[n]}`, name(layer.label))));
  draw ??= makeChart();
  draw(-0.5, periods.length - 0.5, [periods.map((_, i) => i), ...tops.toReversed()]);
}

// layersOf sums the rows into a layer for each of the greatest names, and one for all the others.
function layersOf(rows, period, nameOf) {
  const totals = new Map();
  for (const row of rows) totals.set(nameOf(row), (totals.get(nameOf(row)) ?? 0) + measure.of(row));
  const named = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, COLOURS.length - 1);
  const others = totals.size - named.length;
  const all = [...named, ...(others > 0 ? [`${number(others)} more`] : [])].map((label) => ({ label, values: periods.map(() => 0) }));
  for (const row of rows) all.at(named.indexOf(nameOf(row))).values[periods.indexOf(row[period])] += measure.of(row); // -1 is the last
  return all;
}
