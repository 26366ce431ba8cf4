package control

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/pkg/policy"
)

// storedTeam is a created team as the record keeps it. It converts to a policy.Team.
type storedTeam struct {
	Name          string       `json:"name"`
	DailyBudget   policy.Money `json:"daily_budget,omitempty"`
	MonthlyBudget policy.Money `json:"monthly_budget,omitempty"`
}

// TeamInfo is a team and where it comes from.
type TeamInfo struct {
	policy.Team

	Source Source
	// Shadowed marks a created team that has no effect, because the file has one of the same name.
	Shadowed bool
}

// Teams lists the file's teams and the created ones, by name.
func (c *Control) Teams() (teams []TeamInfo) {
	file, r := c.sources()
	for _, team := range file.Teams {
		teams = append(teams, TeamInfo{Team: *team, Source: FromPolicy})
	}
	for _, stored := range r.Teams {
		teams = append(teams, TeamInfo{policy.Team(stored), Created, file.Teams[stored.Name] != nil})
	}
	slices.SortStableFunc(teams, func(a, b TeamInfo) int { return strings.Compare(a.Name, b.Name) })
	return teams
}

// CreateTeam stores a team, which created keys may then join.
func (c *Control) CreateTeam(ctx context.Context, team policy.Team) error {
	if err := team.Check(); err != nil {
		return invalidf("cannot create the team: %v", err)
	}
	file, _ := c.sources()
	return c.change(ctx, func(r *record, retried bool) error {
		switch i := r.teamIndex(team.Name); {
		case i >= 0 && retried && r.Teams[i] == storedTeam(team): // an earlier try got through
		case i >= 0 || file.Teams[team.Name] != nil:
			return invalidf("a team named %q already exists: choose another name", team.Name)
		case len(r.Teams) >= policy.MaxTeams:
			return invalidf("there are already %d created teams: remove some", policy.MaxTeams)
		default:
			r.Teams = append(r.Teams, storedTeam(team))
		}
		return nil
	})
}

// UpdateTeam changes the budgets of a created team. edit is given the latest ones, and may run several times.
func (c *Control) UpdateTeam(ctx context.Context, name string, edit func(*policy.Team)) (updated TeamInfo, err error) {
	file, _ := c.sources()
	if file.Teams[name] != nil {
		return updated, invalidf("team %q is in the policy file: change it there, and Sluice reads it within a second", name)
	}
	err = c.change(ctx, func(r *record, _ bool) error {
		i := r.teamIndex(name)
		if i < 0 {
			return noSuchTeam(name)
		}
		team := policy.Team(r.Teams[i])
		edit(&team)
		if err := team.Check(); err != nil {
			return invalidf("cannot update the team: %v", err)
		}
		r.Teams[i], updated = storedTeam(team), TeamInfo{Team: team, Source: Created}
		if err := r.checkKeys(file); err != nil {
			return invalidf("the budget does not fit %v", err)
		}
		return nil
	})
	return updated, err
}

// RemoveTeam removes a created team that has no keys. Its usage stays.
func (c *Control) RemoveTeam(ctx context.Context, name string) error {
	file, _ := c.sources()
	return c.change(ctx, func(r *record, retried bool) error {
		member := slices.IndexFunc(r.Keys, func(k storedKey) bool { return k.Team == name })
		switch i := r.teamIndex(name); {
		case i >= 0 && member >= 0 && file.Teams[name] == nil:
			return invalidf("key %q is still in team %q: move or revoke the team's keys first", r.Keys[member].Name, name)
		case i >= 0:
			r.Teams = slices.Delete(r.Teams, i, i+1)
		case retried: // an earlier try got through
		case file.Teams[name] != nil:
			return invalidf("team %q is in the policy file: remove it there", name)
		default:
			return noSuchTeam(name)
		}
		return nil
	})
}

func noSuchTeam(name string) error {
	return invalidf("there is no team named %.200q: `sluice teams list` shows them", name)
}

func (r record) teamIndex(name string) int {
	return slices.IndexFunc(r.Teams, func(t storedTeam) bool { return t.Name == name })
}

// addTeams returns the file's policy with the created teams.
func (r record) addTeams(file *policy.Policy) *policy.Policy {
	teams := make([]policy.Team, len(r.Teams))
	for i, stored := range r.Teams {
		teams[i] = policy.Team(stored)
	}
	return file.WithTeams(teams)
}
