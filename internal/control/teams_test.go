package control_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/pkg/policy"
)

func TestACreatedTeamNeverLeavesAKeyFreeOfItsBudget(t *testing.T) {
	t.Parallel()
	server, ctx := brokertest.Start(t), t.Context()
	c := open(t, server, keyless+"teams: {filed: {}}")
	must(t, c.CreateTeam(ctx, policy.Team{Name: "web"}))
	_, err := c.CreateKey(ctx, policy.Key{Name: "a", Team: "web"})
	must(t, err)

	limit := func(team *policy.Team) { team.DailyBudget = policy.Dollar }
	_, unpriced := c.UpdateTeam(ctx, "web", limit)
	_, filed := c.UpdateTeam(ctx, "filed", limit)
	for want, err := range map[string]error{
		`key "a": model "m" has no price`: unpriced,
		"change it there":                 filed,
		"remove it there":                 c.RemoveTeam(ctx, "filed"),
		`key "a" is still in team`:        c.RemoveTeam(ctx, "web"),
		"no team named":                   c.RemoveTeam(ctx, "wep"),
		`"web" already exists`:            c.CreateTeam(ctx, policy.Team{Name: "web"}),
		`"filed" already exists`:          c.CreateTeam(ctx, policy.Team{Name: "filed"}),
		"cannot be empty":                 c.CreateTeam(ctx, policy.Team{}),
		"out of range":                    c.CreateTeam(ctx, policy.Team{Name: "x", MonthlyBudget: -1}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	later := open(t, server, keyless)
	if team := later.State().Policy.Teams["web"]; team == nil || *team != (policy.Team{Name: "web"}) {
		t.Errorf("a later process has %+v", team)
	}
	must(t, c.RevokeKey(ctx, "a"))
	must(t, c.RemoveTeam(ctx, "web"))
	await(t, later, func(s *control.State) bool { return len(s.Policy.Teams) == 0 })
}

func TestATeamCanMoveIntoThePolicyFile(t *testing.T) {
	t.Parallel()
	c := open(t, brokertest.Start(t), keyless)
	must(t, c.CreateTeam(t.Context(), policy.Team{Name: "web"}))
	_, err := c.CreateKey(t.Context(), policy.Key{Name: "a", Team: "web"})
	must(t, err)
	c.SetPolicy(parse(t, strings.Replace(keyless, "provider: p", "provider: p, price: 0", 1)+"teams: {web: {daily_budget: 1}}"))
	if teams := c.Teams(); len(teams) != 2 || !teams[1].Shadowed || c.State().Policy.Teams["web"].DailyBudget != policy.Dollar {
		t.Errorf("teams: %+v", teams)
	}
	must(t, c.RemoveTeam(t.Context(), "web"))
}

func TestCreatedTeamsArePutBackWhenTheFirstReleaseDropsThem(t *testing.T) {
	t.Parallel()
	server, ctx := brokertest.Start(t), t.Context()
	c := open(t, server, keyless)
	must(t, c.CreateTeam(ctx, policy.Team{Name: "web"}))
	kv, err := brokertest.Connect(t, server).JS.KeyValue(ctx, "SLUICE_CONTROL")
	must(t, err)
	_, err = kv.PutString(ctx, "state", `{"v":1,"pauses":[{"model":"m"}]}`) // all that it writes when it pauses a model
	must(t, err)
	await(t, c, func(s *control.State) bool { return len(s.Pauses) == 1 })
	if later := open(t, server, keyless).State(); later.Policy.Teams["web"] == nil || len(later.Pauses) != 1 {
		t.Errorf("a later process has the teams %v and the pauses %v", later.Policy.Teams, later.Pauses)
	}
}
