// Carries out the operator's pauses.

import { call } from '../api.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { describe } from '../format.js';

// Rows move while the figures change, so an action first names its target and asks.
export function confirmAction(verb, target) {
  const pausing = verb === 'pause';
  const label = pausing ? 'Pause' : 'Resume';
  const cancel = h('input', { id: 'cancel-queued', type: 'checkbox' });
  ask({
    title: `${label} ${describe(target)}?`,
    text: !pausing ? 'Its jobs will leave again, at the usual pace.'
      : target.provider ? 'No call goes to it until you resume it. Its jobs go to other members, fall back or wait.'
      : target.model ? 'No call goes to it until you resume it. Its jobs fall back or wait.'
      : 'None of its jobs leaves until you resume it.',
    fields: [pausing && !target.provider && h('label', cancel, ' Also cancel the jobs it has queued')],
    label,
    async action() {
      await call('POST', verb, pausing ? { ...target, cancel: cancel.checked } : target);
    },
  });
}
