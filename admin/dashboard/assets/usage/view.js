// Shows a report's totals and rows.

import { byId, h, show } from '../dom.js';
import { compact, number, plain, usd } from '../format.js';
import { bar, empty, figure, name, table } from '../widgets.js';

const MAX_ROWS = 400; // as many as there can be days

// unnamed is what a row stands for if it has no name in a dimension.
export const unnamed = (dimension) => `(no ${dimension})`;

// An adjustment can make an amount negative.
export const signed = (dollars) => (dollars === 0 ? '$0' : `${dollars < 0 ? '−' : ''}${usd(Math.abs(dollars))}`);
const cost = (amounts) => `${amounts.estimated ? '~' : ''}${signed(amounts.cost_usd)}`;

// addressOf gives the address of the same report with some changes.
export function showReport({ rows, total, adjustments = [], from, to }, by, addressOf) {
  show(byId('usage-figures'),
    figure('bare', 'Cost', cost(total)), figure('bare', 'Calls', number(total.calls)),
    figure('bare', 'Input tokens', compact(total.input_tokens)), figure('bare', 'Output tokens', compact(total.output_tokens)));
  byId('usage-title').textContent = `By ${by}`;
  if (rows.length === 0) return show(byId('usage-rows'), empty(`Nothing was used from ${from} to ${to}.`));

  const shown = rows.slice(0, MAX_ROWS);
  const greatest = Math.max(...shown.map((row) => row.cost_usd));
  show(byId('usage-rows'),
    table('table.stacked', shown, (row) => [by, row[by], row.key, row.others], [
      [by[0].toUpperCase() + by.slice(1), '.lead', (row) => label(row, by, addressOf)],
      ['Calls', '.number', (row) => number(row.calls)],
      ['Input', '.number', (row) => compact(row.input_tokens)],
      ['Cached input', '.number.extra', (row) => compact(row.cached_tokens)],
      ['Output', '.number', (row) => compact(row.output_tokens)],
      ['Cost', '.number.cost', cost],
      ['', '.share', (row) => bar(row.cost_usd / greatest, 'total')],
    ]),
    rows.length > MAX_ROWS && h('p.note', `These are the ${MAX_ROWS} most costly of ${number(rows.length)}. The CSV has them all.`),
    total.estimated && h('p.note', '~ includes calls whose usage the provider did not report, charged by estimate.'),
    adjustments.slice(-MAX_ROWS).map((a) =>
      h('p.note', `Includes an adjustment of ${signed(a.amount_usd)} on ${a.booked_at.slice(0, 10)}${a.key ? ` for ${plain(a.key)}` : ''}: ${plain(a.reason)}`)));
}

// A team's name leads to its keys, and a key's to its users.
function label(row, by, addressOf) {
  const text = name(row.others ? '(others)' : row[by] ?? unnamed(by));
  const closer = row[by] && { team: 'key', key: 'user' }[by];
  return h('div.line',
    closer ? h('a', { href: addressOf({ [by]: row[by], by: closer }) }, text) : text,
    by === 'user' && row.key && row.key !== row.user && h('small', name(row.key)));
}
