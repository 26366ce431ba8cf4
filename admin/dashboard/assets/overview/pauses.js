// The buttons and dialogs that pause, block and resume.

import { call } from '../api.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { count, describe } from '../format.js';
import { badge } from '../widgets.js';

const same = (a, b) => ['model', 'provider', 'key', 'user'].every((field) => (a[field] || '') === (b[field] || ''));

export const includes = (targets, target) => targets.some((other) => same(other, target));

// A button's id is its target, so it never comes to stand for another while it has the focus.
export const action = (verb, target, label) =>
  h('button', {
    'data-verb': verb,
    'data-target': JSON.stringify(target),
    'data-id': JSON.stringify([target, verb === 'block']),
    'aria-label': `${verb} ${describe(target)}`,
  }, label);

// toggle offers to pause a row's target, or to end its own pause. A wider pause has its button among the notices.
export function toggle(target, { paused_by: pause }) {
  if (!pause) return action('pause', target, 'Pause');
  if (same(pause, target)) return action('resume', target, 'Resume');
  return h('small', { title: `Paused with ${describe(pause)}` }, pause.model === '*' ? 'with *' : `with its ${pause.provider ? 'provider' : pause.model ? 'model' : 'key'}`);
}

export const pausedBadge = ({ blocked }) => badge('paused', blocked ? 'Blocked' : 'Paused');

const choice = (id, text) => h('label', h('input', { id, type: 'checkbox' }), ` ${text}`);

const choices = () => [
  choice('cancel-queued', 'Also cancel the jobs it has queued'),
  choice('block-calls', 'Block it: cancel them, and refuse its new calls too'),
];

const chosen = ({ elements }) => ({ cancel: elements['cancel-queued']?.checked, block: elements['block-calls']?.checked });

async function pause(target, how) {
  const { blocked, cancelled } = await call('POST', 'pause', { ...target, ...how });
  return `${blocked ? 'Blocked' : 'Paused'} ${describe(target)}${how.cancel || how.block ? `, and cancelled ${count(cancelled, 'queued job')}` : ''}.`;
}

const dialogs = {
  pause: (target) => ({
    label: 'Pause',
    text: target.provider ? 'No call goes to it until you resume it. Its jobs go to other members, fall back or wait.'
      : target.model ? 'No call goes to it until you resume it. Its jobs fall back or wait.'
      : 'None of its jobs leaves until you resume it. It can still queue more.',
    fields: target.provider ? [] : choices(),
    action: (form) => pause(target, chosen(form)),
  }),
  block: (target) => ({
    label: 'Block',
    text: 'Its queued jobs are cancelled, and its new calls are refused until you resume it.',
    action: () => pause(target, { block: true }),
  }),
  resume: (target) => ({
    label: 'Resume',
    text: 'Its calls are taken, and its jobs leave at the usual pace.',
    async action() {
      await call('POST', 'resume', target);
      return `Resumed ${describe(target)}.`;
    },
  }),
};

// Rows move while the figures change, so an action first names its target and asks.
export function confirmAction(verb, target) {
  const dialog = dialogs[verb](target);
  ask({ ...dialog, title: `${dialog.label} ${describe(target)}?` });
}

// pauseByName reaches whatever no table lists.
export function pauseByName() {
  const fields = { key: 'Key', user: 'User, if only one of the key’s', model: 'Or a model', provider: 'Or a provider' };
  ask({
    title: 'Pause by name',
    fields: [
      ...Object.entries(fields).map(([name, label]) => h('label.field', label, h('input', { name, autocapitalize: 'off', autocomplete: 'off' }))),
      ...choices(),
    ],
    label: 'Pause',
    action: (form) => pause(Object.fromEntries(new FormData(form)), chosen(form)),
  });
}
