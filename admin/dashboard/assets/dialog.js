// Asks the operator before a change, and says how it went.

import { byId, h, show } from './dom.js';

const dialog = byId('confirm');
const form = dialog.querySelector('form');

// ask opens the dialog. On confirmation it calls action(form), and stays busy until that ends.
// If action throws, the dialog stays open with the error. If it returns a sentence, that is shown as the outcome.
export function ask({ title, text = '', fields = [], label, action }) {
  byId('confirm-title').textContent = title;
  byId('confirm-text').textContent = text;
  byId('confirm-fields').replaceChildren(...fields.filter(Boolean));
  showState(label);

  async function submit(event) {
    event.preventDefault();
    // The operator may leave a slow action, and open the dialog for another.
    const stillAsking = () => dialog.open && form.onsubmit === submit;
    showState('Working…', { busy: true });
    try {
      const outcome = await action(form);
      if (stillAsking()) dialog.close();
      if (outcome) tell('ok', outcome);
    } catch (error) {
      if (stillAsking()) showState(label, { error: error.message });
      else tell('critical', `${title} ${error.message}`);
    }
  }
  form.onsubmit = submit;
  dialog.showModal();
}

function showState(label, { busy = false, error = '' } = {}) {
  form.ariaBusy = busy;
  byId('go').textContent = label;
  byId('go').disabled = busy;
  byId('confirm-error').textContent = error;
  if (error) byId('go').focus(); // it lost the focus while disabled, and in a tall dialog this scrolls to the error
}

// tell shows a sentence at the foot of the window, until it is closed or another takes its place.
export function tell(level, sentence) {
  show(byId('outcome'), h(`div.${level}`, h('p', sentence), h('button', 'Close')));
}

byId('back').addEventListener('click', () => dialog.close());
byId('outcome').addEventListener('click', ({ target }) => target.matches('button') && show(byId('outcome')));
