// Writes figures as `sluice status` does. What is unknown is a dash.

const known = (write) => (value) => (value == null ? '–' : write(value));
const digits = (value, least, most = least) =>
  value.toLocaleString('en', { minimumFractionDigits: least, maximumFractionDigits: most });

export const number = known((value) => digits(value, 0, value < 9.95 ? 1 : 0));

export const compact = known((value) => value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 }));

export const percent = known((fraction) => `${Math.floor(fraction * 100 + 1e-9)}%`);

export const usd = known((amount) => `$${digits(amount, 2, amount < 0.0001 ? 6 : amount < 0.1 ? 4 : 2)}`);

// spent marks an amount that includes an estimate.
export const spent = known((account) => `${account.estimated ? '~' : ''}${usd(account.spent_usd)}`);

export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? '' : 's'}`;

export const span = known((seconds) => {
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 100) return `${number(seconds)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${number(seconds / 3600)} h`;
  return `${number(seconds / 86400)} days`;
});

// about writes a length of time that is a forecast.
export const about = known((seconds) => `${seconds > 0 ? '~' : ''}${span(seconds)}`);

export const clock = (date) => date.toLocaleTimeString('en-GB');

// The id of a user whose own was too long to keep is its first bytes, a ? for those of half a letter, and a hash.
const HASHED_ID = /^(.{24,}?)\??(~[a-z2-7]{26})$/su;

// The last character before the cut may have lost its marks.
const withoutCut = (_, start, hash) => `${start.slice(0, [...new Intl.Segmenter().segment(start)].at(-1).index)}…${hash}`;

// plain spells out the characters that are invisible, or that reorder the text around them.
export const plain = (text) =>
  text.replace(HASHED_ID, withoutCut).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, '0')}`);

export function describe({ model, provider, key, user }) {
  const quote = (name) => `“${plain(name)}”`;
  if (provider) return `provider ${quote(provider)}${model ? ` for model ${quote(model)}` : ''}`;
  if (model) return `model ${quote(model)}`;
  if (!user) return `key ${quote(key)}`;
  return key ? `user ${quote(user)} of key ${quote(key)}` : `user ${quote(user)}`;
}
