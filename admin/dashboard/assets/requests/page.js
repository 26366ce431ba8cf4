// The request log: a search, and one request as a timeline. The address holds the search, so it can be shared, and Back works.

import { call } from '../api.js';
import { byId, h, show } from '../dom.js';
import { empty } from '../widgets.js';
import { list } from './list.js';
import { timeline } from './timeline.js';

const form = byId('request-search');
const results = byId('request-results');

// search is the latest one. An earlier one's answer may still arrive, and is dropped.
let search;

async function load(current) {
  const id = current.query.get('id');
  let view;
  current.unfinished = false;
  try {
    if (id) {
      const request = await call('GET', `requests/${encodeURIComponent(id)}`);
      current.unfinished = !request.ended_at;
      view = timeline(request);
    } else {
      view = list(await call('GET', `requests?${current.query}`), current.query);
    }
  } catch (error) {
    view = h('p.error', { role: 'alert' }, error.message);
  }
  if (current === search) show(results, view);
}

function open(query) {
  for (const input of form.querySelectorAll('input')) input.value = query.get(input.name) ?? '';
  form.classList.toggle('by-id', query.has('id'));
  show(results, empty('Searching…'));
  search = { query };
  return load(search);
}

export const requests = {
  id: 'requests',
  title: 'Requests',
  open,
  update: () => search.unfinished && load(search),
};

// An id needs no filters, and they are hidden while there is one.
form.addEventListener('input', () => form.classList.toggle('by-id', form.elements.id.value.trim() !== ''));

form.addEventListener('submit', (event) => {
  event.preventDefault();
  const id = form.elements.id.value.trim();
  const query = new URLSearchParams(id ? { id } : [...new FormData(form)].filter(([field, value]) => field !== 'id' && value));
  if (`${query}` === `${search.query}`) open(query);
  else location.hash = `requests?${query}`;
});
