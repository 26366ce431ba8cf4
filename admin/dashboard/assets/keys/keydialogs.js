// Creates, changes, rotates and revokes a key.

import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { amount, edits, folded, input, pair, select, setting } from '../forms.js';
import { budgetSettings, change, created, directory, inForce, pathOf, quote } from './directory.js';
import { forgetSecret, localTime, showSecret } from './secret.js';

const OVERLAPS = { '': 'Stops at once', '1h': 'Works for an hour', '24h': 'Works for a day', '7d': 'Works for a week', '30d': 'Works for 30 days' };

export const teamSetting = (key) => setting('team', 'Team', select(inForce(directory.teams).map((team) => team.name), key.team ?? '', 'No team'));

// keyForm returns the fields for a key's settings, and a function that gives those that were edited.
function keyForm(key) {
  const team = teamSetting(key);
  const tier = setting('tier', 'Tier', select(directory.tiers, key.tier));
  const budgets = budgetSettings(key);
  const models = setting('models', 'Models', input({ value: key.models?.join(', ') ?? '', placeholder: 'All' }),
    { read: (text) => text.split(',').map((model) => model.trim()).filter(Boolean), hint: 'Names, with commas between' });
  const expires = setting('expires', 'Last day', input({ type: 'date', max: '9999-12-31', value: key.expires?.slice(0, 10) ?? '' }),
    { hint: 'Empty if it never expires' });
  const limits = [
    amount('rate', 'Calls a second', key.rate),
    amount('burst', 'Burst', key.burst, { step: 1, placeholder: 'By rate' }),
    amount('max_queued', 'Most queued', key.max_queued, { step: 1, placeholder: 'Default' }),
  ];
  const namesUsers = setting('names_users', 'It names its users', input({ type: 'checkbox', checked: key.names_users }),
    { hint: 'Its X-User-Id and X-User-Tier headers are believed.' });
  const hook = [
    setting('url', 'Webhook address', input({ type: 'url', value: key.webhook?.url ?? '', placeholder: 'None' })),
    setting('secret', 'Webhook secret', input({ type: 'password', autocomplete: 'new-password', placeholder: key.webhook ? 'Unchanged' : '' })),
  ];
  return {
    fields: [
      pair(team, tier), pair(...budgets), pair(models, expires),
      folded('Limits, users and webhook', pair(...limits), namesUsers.element, hook.map((s) => s.element)),
    ],
    edited() {
      const values = edits([team, tier, ...budgets, models, expires, ...limits, namesUsers]);
      const webhook = edits(hook);
      if (Object.keys(webhook).length > 0) values.webhook = webhook.url === null ? null : webhook;
      return values;
    },
  };
}

export function createKey() {
  const name = setting('name', 'Name', input({ required: true }), { read: (text) => text.trim(), hint: 'Spend is kept under it, so it cannot be changed.' });
  const form = keyForm({ tier: 'standard' });
  ask({
    title: 'Create a key',
    text: directory.keyless ? 'This is the first key. Once it exists, every caller needs one.' : '',
    fields: [name.element, ...form.fields],
    label: 'Create',
    async action() {
      const answer = await change('POST', 'keys', { name: name.value(), ...form.edited() });
      showSecret(answer, answer.first ? 'From now on every caller needs a key.' : '');
    },
  });
}

export function editKey(name) {
  const form = keyForm(created(directory.keys, name));
  ask({
    title: `Edit key ${quote(name)}`,
    fields: form.fields,
    label: 'Save',
    async action() {
      const values = form.edited();
      if (Object.keys(values).length === 0) return '';
      await change('PATCH', pathOf('keys', name), values);
      return `Saved key ${quote(name)}.`;
    },
  });
}

export function rotateKey(name) {
  const overlap = setting('overlap', 'The old secret', h('select', Object.entries(OVERLAPS).map(([value, label]) => new Option(label, value))));
  ask({
    title: `Rotate key ${quote(name)}?`,
    text: 'It gets a new secret, and keeps its settings, spend and jobs.',
    fields: [overlap.element],
    label: 'Rotate',
    async action() {
      const answer = await change('POST', `${pathOf('keys', name)}/rotate`, edits([overlap]));
      showSecret(answer, `The old one ${answer.overlap_ends_at ? `works until ${localTime(answer.overlap_ends_at)}` : 'has stopped working'}.`);
    },
  });
}

export function revokeKey(name) {
  ask({
    title: `Revoke key ${quote(name)}?`,
    text: created(directory.keys, name).shadowed
      ? 'This removes the created key. The policy file’s key of that name stays as it is.'
      : 'Its secret stops working, and its queued jobs are cancelled. This cannot be undone.',
    label: 'Revoke',
    async action() {
      const { queued } = await change('DELETE', pathOf('keys', name));
      forgetSecret(name);
      const jobs = queued == null ? 'Any jobs that it had queued will be cancelled.' : `It had ${count(queued, 'job')} queued${queued > 0 ? ', now cancelled' : ''}.`;
      return `Revoked key ${quote(name)}. ${jobs}`;
    },
  });
}
