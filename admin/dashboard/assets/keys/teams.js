// The page that shows each team with its budgets and its keys.

import { byId, h, show } from '../dom.js';
import { number } from '../format.js';
import { badge, empty, name } from '../widgets.js';
import { button, directory, inForce, isCreated, listPage, matching, spent, usageLink } from './directory.js';
import { addKey, createTeam, editTeam, moveKey, removeTeam } from './teamdialogs.js';

const MAX_KEYS_SHOWN = 8;

export const teams = listPage({
  id: 'teams', title: 'Teams', draw, actions: { create: createTeam, edit: editTeam, remove: removeTeam, add: addKey, move: moveKey },
});

function draw() {
  if (directory.teams.length === 0) return show(byId('teams-list'), empty('There are no teams yet.'));
  const [shown, note] = matching('teams', directory.teams, (team) => [team.name, ...team.keys]);
  const movable = new Set(inForce(directory.keys).filter(isCreated).map((key) => key.name));
  show(byId('teams-list'), shown.map((team) => card(team, movable)), note);
}

function card(team, movable) {
  return h('section.panel.team', { 'data-id': JSON.stringify([team.name, team.source]) },
    h('div.toolbar', h('h2', name(team.name)),
      isCreated(team) ? [!team.shadowed && button('edit', 'Edit', team.name), button('remove', 'Remove', team.name)] : h('small', 'Set in the policy file')),
    team.shadowed ? h('p.note', badge('warning', 'Unused'), ' The policy file has a team of this name, and its budgets apply.') : [
      h('dl.pair',
        h('div', h('dt', 'Today'), h('dd', spent('teams', team, 'today'))),
        h('div', h('dt', 'This month'), h('dd', spent('teams', team, 'month')))),
      members(team, movable),
      h('footer', button('add', 'Add a key', team.name), usageLink({ team: team.name }, 'Usage')),
    ]);
}

function members({ name: team, keys }, movable) {
  const row = (key) => h('li', { 'data-id': key }, name(key), movable.has(key) ? button('move', 'Move', key) : h('small', 'in the policy file'));
  return h('ul', { 'aria-label': 'Keys' },
    keys.slice(0, MAX_KEYS_SHOWN).map(row),
    keys.length === 0 && h('li.note', 'No keys yet'),
    keys.length > MAX_KEYS_SHOWN && h('li', h('a', { href: `#keys?${new URLSearchParams({ find: team })}` }, `All ${number(keys.length)} keys`)));
}
