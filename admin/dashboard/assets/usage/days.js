// Reckons with budget days, which are written 2026-01-31 and belong to no zone here.

const DAY_MS = 24 * 3600 * 1000;

export const addDays = (day, n) => new Date(Date.parse(day) + n * DAY_MS).toISOString().slice(0, 10);

export const daysFrom = (first, last) => Array.from({ length: (Date.parse(last) - Date.parse(first)) / DAY_MS + 1 }, (_, n) => addDays(first, n));

export const monthOf = (day) => day.slice(0, 7);

// usualRanges returns [label, first day, last day] for each.
export function usualRanges(today) {
  const first = `${monthOf(today)}-01`;
  const endOfLastMonth = addDays(first, -1);
  return [
    ['Today', today, today],
    ['7 days', addDays(today, -6), today],
    ['30 days', addDays(today, -29), today],
    ['This month', first, today],
    ['Last month', `${monthOf(endOfLastMonth)}-01`, endOfLastMonth],
    ['A year', addDays(today, -364), today],
  ];
}
