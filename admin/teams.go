package admin

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/pkg/policy"
)

// Team is a team's settings as the API takes and shows them. Amounts are in US dollars.
type Team struct {
	Name          string  `json:"name"`
	DailyBudget   float64 `json:"daily_budget,omitempty"`
	MonthlyBudget float64 `json:"monthly_budget,omitempty"`
}

// TeamList is every team, by name.
type TeamList struct {
	Teams []ListedTeam `json:"teams"`
}

// ListedTeam is a team that exists.
type ListedTeam struct {
	Team

	Source control.Source `json:"source"`
	Keys   []string       `json:"keys"`
	// Shadowed marks a created team that has no effect, because the policy file has one of the same name.
	Shadowed bool `json:"shadowed,omitempty"`
}

// TeamUpdate has a new amount for some of a Team's budgets, by their JSON names. Null clears one.
type TeamUpdate map[string]*float64

// RemovedTeam names a team that is gone.
type RemovedTeam struct {
	Name string `json:"name"`
}

func (s *Server) listTeams(*http.Request) (TeamList, error) {
	return TeamList{s.listedTeams(s.cfg.Control.Teams()...)}, nil
}

func (s *Server) listedTeams(teams ...control.TeamInfo) []ListedTeam {
	keys, members := s.cfg.Control.State().Policy.Keys, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		members[keys[name].Team] = append(members[keys[name].Team], name)
	}
	list := make([]ListedTeam, len(teams))
	for i, t := range teams {
		list[i] = ListedTeam{Team{t.Name, t.DailyBudget.USD(), t.MonthlyBudget.USD()}, t.Source, []string{}, t.Shadowed}
		if !t.Shadowed {
			list[i].Keys = append(list[i].Keys, members[t.Name]...)
		}
	}
	return list
}

func (s *Server) createTeam(r *http.Request) (created ListedTeam, err error) {
	body, err := readJSON[Team](r)
	if err != nil {
		return created, err
	}
	team := policy.Team{Name: body.Name}
	team.DailyBudget, err = exactMoney("daily_budget", body.DailyBudget)
	if err != nil {
		return created, err
	}
	team.MonthlyBudget, err = exactMoney("monthly_budget", body.MonthlyBudget)
	if err != nil {
		return created, err
	}
	if err := s.cfg.Control.CreateTeam(r.Context(), team); err != nil {
		return created, err
	}
	s.logChange(r, "created a team", "name", team.Name, "daily_budget", body.DailyBudget, "monthly_budget", body.MonthlyBudget)
	return s.listedTeams(control.TeamInfo{Team: team, Source: control.Created})[0], nil
}

func (s *Server) updateTeam(r *http.Request) (ListedTeam, error) {
	name := r.PathValue("name")
	update, err := readJSON[TeamUpdate](r)
	if err != nil {
		return ListedTeam{}, err
	}
	amounts, err := update.amounts()
	if err != nil {
		return ListedTeam{}, err
	}
	updated, err := s.cfg.Control.UpdateTeam(r.Context(), name, func(team *policy.Team) {
		for setting, amount := range amounts {
			*budgetsOf(team)[setting] = amount
		}
	})
	if err != nil {
		return ListedTeam{}, err
	}
	settings, _ := json.Marshal(update) // it came from JSON
	s.logChange(r, "updated a team", "name", name, "settings", string(settings))
	return s.listedTeams(updated)[0], nil
}

func budgetsOf(team *policy.Team) map[string]*policy.Money {
	return map[string]*policy.Money{"daily_budget": &team.DailyBudget, "monthly_budget": &team.MonthlyBudget}
}

// amounts checks the update. A budget that it clears is zero.
func (u TeamUpdate) amounts() (amounts map[string]policy.Money, err error) {
	if len(u) == 0 {
		return nil, apierror.Newf(apierror.InvalidRequest, "no setting is named: give daily_budget or monthly_budget")
	}
	amounts = map[string]policy.Money{}
	for setting, dollars := range u {
		switch {
		case budgetsOf(&policy.Team{})[setting] == nil:
			err = apierror.Newf(apierror.InvalidRequest, "%.60q is not a setting of a team: give daily_budget or monthly_budget", setting)
		case dollars == nil:
			amounts[setting] = 0
		case *dollars == 0:
			err = zeroBudget(setting)
		default:
			amounts[setting], err = exactMoney(setting, *dollars)
		}
		if err != nil {
			return nil, err
		}
	}
	return amounts, nil
}

func (s *Server) removeTeam(r *http.Request) (RemovedTeam, error) {
	name := r.PathValue("name")
	if err := s.cfg.Control.RemoveTeam(r.Context(), name); err != nil {
		return RemovedTeam{}, err
	}
	s.logChange(r, "removed a team", "name", name)
	return RemovedTeam{name}, nil
}
