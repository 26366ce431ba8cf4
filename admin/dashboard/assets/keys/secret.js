// Shows a new secret, this once. It stays on the page and not in a dialog, which one stray key would close for good.

import { byId, h } from '../dom.js';
import { quote } from './directory.js';

export const localTime = (time) => new Date(time).toLocaleString('en-GB', { day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit' });

// showSecret takes the API's answer, and a sentence about what else has changed.
export function showSecret({ name, key }, consequence) {
  const [secret, copy, done] = [h('code', key), h('button.primary', 'Copy'), h('button', 'I have saved it')];
  const title = `The new secret of key ${quote(name)}`;
  const panel = h('section.panel.secret', { 'data-name': name, 'aria-label': title },
    h('h2', title), h('p', `Save it now: it cannot be shown again. ${consequence}`), h('div.toolbar', secret, copy, done));
  copy.addEventListener('click', async () => {
    getSelection().selectAllChildren(secret);
    try {
      await navigator.clipboard.writeText(key);
      copy.textContent = 'Copied';
    } catch { // a page on plain HTTP has no clipboard, except on this machine
      copy.textContent = 'Selected: copy it yourself';
    }
  });
  done.addEventListener('click', () => {
    panel.remove();
    byId('keys-page').querySelector('[data-action=create]').focus();
  });
  forgetSecret(name);
  byId('secrets').prepend(panel);
  setTimeout(() => copy.focus()); // once the dialog has closed
}

// forgetSecret takes away a secret that is no longer the key's.
export const forgetSecret = (name) => [...byId('secrets').children].find((panel) => panel.dataset.name === name)?.remove();
