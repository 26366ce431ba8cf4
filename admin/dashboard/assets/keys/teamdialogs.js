// Creates, changes and removes a team, and moves keys between teams.

import { ask, tell } from '../dialog.js';
import { edits, input, pair, select, setting } from '../forms.js';
import { budgetSettings, change, created, directory, inForce, isCreated, pathOf, quote } from './directory.js';
import { teamSetting } from './keydialogs.js';

const MOVING = 'What it has spent so far stays where it is. From now on it counts against its new team’s budgets.';

export function createTeam() {
  const name = setting('name', 'Name', input({ required: true }), { read: (text) => text.trim() });
  const budgets = budgetSettings({});
  ask({
    title: 'Create a team',
    fields: [name.element, pair(...budgets)],
    label: 'Create',
    async action() {
      const team = await change('POST', 'teams', edits([name, ...budgets]));
      return `Created team ${quote(team.name)}.`;
    },
  });
}

export function editTeam(name) {
  const budgets = budgetSettings(created(directory.teams, name));
  ask({
    title: `Edit team ${quote(name)}`,
    text: 'The budgets are for all its keys together.',
    fields: [pair(...budgets)],
    label: 'Save',
    async action() {
      if (!budgets.some((budget) => budget.edited())) return '';
      await change('PATCH', pathOf('teams', name), edits(budgets));
      return `Saved team ${quote(name)}.`;
    },
  });
}

export function removeTeam(name) {
  if (created(directory.teams, name).keys.length > 0) return tell('warning', `Team ${quote(name)} still has keys. Move or revoke them first.`);
  ask({
    title: `Remove team ${quote(name)}?`,
    text: 'Its usage stays in the reports.',
    label: 'Remove',
    async action() {
      await change('DELETE', pathOf('teams', name));
      return `Removed team ${quote(name)}.`;
    },
  });
}

export function addKey(team) {
  const others = inForce(directory.keys).filter((key) => isCreated(key) && key.team !== team).map((key) => key.name);
  if (others.length === 0) return tell('warning', 'No key can be added. Create one on the Keys page; a key of the policy file gets its team in the file.');
  const key = setting('key', 'Key', select(others, others[0]));
  ask({ title: `Add a key to team ${quote(team)}`, text: MOVING, fields: [key.element], label: 'Add', action: () => move(key.value(), team) });
}

export function moveKey(name) {
  const team = teamSetting(created(directory.keys, name));
  ask({ title: `Move key ${quote(name)}`, text: MOVING, fields: [team.element], label: 'Move', action: () => move(name, team.value()) });
}

async function move(key, team) {
  await change('PATCH', pathOf('keys', key), { team });
  return `Key ${quote(key)} is now in ${team ? `team ${quote(team)}` : 'no team'}.`;
}
