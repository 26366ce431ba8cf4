// The page that lists the keys.

import { byId, h, show } from '../dom.js';
import { plain } from '../format.js';
import { badge, empty, name, table } from '../widgets.js';
import { button, directory, isCreated, listPage, matching, spent, usageLink } from './directory.js';
import { createKey, editKey, revokeKey, rotateKey } from './keydialogs.js';
import { localTime } from './secret.js';

const SOON_MS = 7 * 24 * 3600 * 1000;

export const keys = listPage({ id: 'keys', title: 'Keys', draw, actions: { create: createKey, edit: editKey, rotate: rotateKey, revoke: revokeKey } });

function draw() {
  if (directory.keys.length === 0) {
    return show(byId('keys-list'), empty(directory.keyless
      ? 'There are no keys, so anyone who can reach the API may call it. Once you create one, every caller needs a key.'
      : 'There are no keys, so the API refuses every call.'));
  }
  const [shown, note] = matching('keys', directory.keys, (key) => [key.name, key.team]);
  show(byId('keys-list'),
    shown.length > 0 && table('table.stacked', shown, (key) => [key.name, key.source], [
      ['Key', '.lead', (key) => [h('div.line', usageLink({ key: key.name, by: 'model' }, name(key.name))), h('small', limits(key))]],
      ['State', '.standing', standing],
      ['Team', '.text', (key) => (key.team ? name(key.team) : '–')],
      ['Today', '.text', (key) => spent('keys', key, 'today')],
      ['This month', '.text', (key) => spent('keys', key, 'month')],
      ['', '.buttons', buttons],
    ]),
    note,
    !shown.every(isCreated) && h('p.note', 'To change, rotate or remove a key that is set in the policy file, edit the file. Sluice reads it within a second.'));
}

const limits = (key) => [
  `tier ${plain(key.tier)}`,
  key.models && `only ${plain(key.models.join(', '))}`,
  key.rate && `${key.rate} a second`,
  key.max_queued && `${key.max_queued} queued`,
  key.names_users && 'names its users',
  key.webhook && 'webhook',
].filter(Boolean).join(' · ');

function standing(key) {
  if (key.shadowed) return [badge('warning', 'Unusable'), h('small', 'the policy file has this name')];
  const day = key.expires?.slice(0, 10);
  if (key.expired) return [badge('critical', 'Expired'), h('small', `on ${day}`)];
  return [
    key.paused ? badge('paused', key.blocked ? 'Blocked' : 'Paused')
      : new Date(key.expires) - Date.now() < SOON_MS ? badge('warning', 'Expires soon') : badge('ok', 'Active'),
    day && h('small', `until ${day}`),
    key.overlap_ends_at && h('small', `old secret until ${localTime(key.overlap_ends_at)}`),
  ];
}

function buttons(key) {
  if (!isCreated(key)) return h('small', 'Set in the policy file');
  return [!key.shadowed && button('edit', 'Edit', key.name), !key.shadowed && button('rotate', 'Rotate', key.name), button('revoke', 'Revoke', key.name)];
}
