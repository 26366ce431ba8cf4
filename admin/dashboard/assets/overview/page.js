// The first page: who is flooding, what is down and what it costs.

import { call } from '../api.js';
import { byId } from '../dom.js';
import { makeCharts } from './charts.js';
import { confirmAction, pauseByName } from './pauses.js';
import { showStatus } from './view.js';

let drawCharts;

export const overview = {
  id: 'overview',
  title: 'Overview',
  async update(status) {
    showStatus(status);
    drawCharts ??= makeCharts();
    drawCharts(status, await call('GET', 'history'), Number(byId('window').querySelector(':checked').value));
  },
};

byId('overview-page').addEventListener('click', ({ target: { dataset } }) => {
  if (dataset.verb) confirmAction(dataset.verb, JSON.parse(dataset.target));
});
byId('pause-by-name').addEventListener('click', pauseByName);
