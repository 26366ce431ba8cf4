package overview_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func userOfShop(name string) work.Owner { return work.Owner{Key: "shop", User: name} }

// refuse has a rate limit refuse so many calls of each user, on top of what is offered.
func (s *system) refuse(calls int, users ...work.Owner) {
	traffic := &s.processes[0].Traffic
	for _, user := range users {
		key := work.Owner{Key: user.Key}
		traffic.Offered, traffic.Refused = traffic.Offered+calls, traffic.Refused+calls
		traffic.Busiest, traffic.Keys = append(traffic.Busiest, load(user, calls)), append(traffic.Keys, load(key, calls))
		traffic.Excess = append(traffic.Excess, load(user, calls), load(key, calls))
	}
}

// queue gives ann all of 100 queued jobs, of which some are moving.
func (s *system) queue(moving int, stalls ...status.Stall) {
	counts := func(jobs int) status.QueueCounts {
		return status.QueueCounts{Jobs: jobs, Keys: map[string]status.KeyCounts{"shop": {Jobs: jobs}}, Heaviest: []status.OwnerCount{load(ann, jobs)}}
	}
	d := s.dispatcher
	d.Queued, d.Load, d.Moving, d.Stalls, d.DrainTime = 100, counts(100), new(counts(moving)), stalls, time.Duration(moving)*time.Second
}

func suspects(s overview.Status) string {
	var names []string
	for _, f := range append(s.Notices, s.Traffic) {
		if f.Suspect != nil {
			names = append(names, f.Suspect.Key+"/"+f.Suspect.User)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestEveryFlooderIsNamedAndNobodyElse(t *testing.T) {
	var many []work.Owner
	for i := range 30 {
		many = append(many, userOfShop(fmt.Sprint("paused-", i)))
	}
	for _, c := range []story{
		{"three alike", func(s *system) { s.refuse(50, userOfShop("a"), userOfShop("b"), work.Owner{Key: "app", User: "c"}) }, "app/c shop/a shop/b"},
		{"one beside a heavier caller who is served", func(s *system) { s.refuse(10, bot) }, "shop/bot"},
		{"one beside a light user whom its key's limit refuses too", func(s *system) { s.refuse(100, bot); s.refuse(2, userOfShop("light")) }, "shop/bot"},
		{"a small one after a paused one", func(s *system) {
			s.refuse(900, bot)
			s.refuse(20, userOfShop("next"))
			s.Pauses = []work.Selector{{Key: "shop", User: "bot"}}
		}, "shop/next"},
		{"one after thirty paused ones", func(s *system) {
			s.refuse(100, many...)
			s.refuse(20, bot)
			for _, user := range many {
				s.Pauses = append(s.Pauses, work.Selector{Key: user.Key, User: user.User})
			}
		}, "shop/bot"},
		{"one whose key is paused", func(s *system) { s.refuse(90, bot); s.Pauses = []work.Selector{{Key: "shop"}} }, ""},
		{"calls with no valid key", func(s *system) { s.processes[0].Traffic.Offered, s.processes[0].Traffic.Refused = 35, 15 }, ""},
		{"a queue that is full of paused jobs", func(s *system) {
			s.queue(0)
			s.processes[0].Traffic.Refused, s.processes[0].Traffic.Excused = 20, 20
		}, ""},
		{"background work", func(s *system) {
			s.offer(0, load(ann, 500))
			s.queue(0)
			s.processes[0].Traffic.Background, s.dispatcher.BackgroundQueued = 500, 100
		}, ""},
	} {
		s := healthy(t)
		s.offer(0, load(ann, 20))
		c.happen(s)
		if got := suspects(s.run(8)); got != c.want {
			t.Errorf("%s: the suspects are %q, want %q", c.name, got, c.want)
		}
	}
}

func TestStalledJobsAreBlamedOnTheirCause(t *testing.T) {
	stalled := func(stall status.Stall) func(*system) {
		stall.Jobs = 100
		return func(s *system) { s.offer(0, load(ann, 1)); s.queue(0, stall) }
	}
	down := stalled(status.Stall{Cause: status.ModelDown, Model: "a"})
	tell(t, func(s overview.Status) overview.Finding { return s.Traffic }, []story{
		{"down", down, "warning: 100 jobs wait for model “a”, which is down"},
		{"paused", stalled(status.Stall{Cause: status.ModelPaused, Model: "a"}), "warning: 100 jobs wait for model “a”, which is paused"},
		{"holds", stalled(status.Stall{Cause: status.BudgetHeld, Budget: budget.ID{Scope: budget.Team, Period: budget.Monthly, Team: "web"}}),
			"warning: 100 jobs wait for the monthly budget of team “web”"},
		{"parked", func(s *system) {
			s.queue(0)
			s.dispatcher.Parked = []status.Parked{{Cause: status.BudgetSpent, Name: "the system's daily budget", Jobs: 100}}
		}, "warning: 100 jobs wait for the system's daily budget"},
		{"back again", func(s *system) { down(s); s.run(2); s.queue(100) }, "warning: The queue is catching up"},
		{"a later backlog", func(s *system) {
			down(s)
			for _, moving := range []int{100, 0, 100} {
				s.run(2)
				s.queue(moving)
			}
		}, "critical: User “ann” of key “shop” fills the queue"},
	})
}

func TestABudgetThatRefusesCallsIsNamed(t *testing.T) {
	short := func(id budget.ID, refused, parked int) func(*system) {
		return func(s *system) {
			s.dispatcher.Shortages = []status.Shortage{{
				Budget: id, Limit: policy.Dollar, Spent: 3 * policy.Dollar / 4, Hold: 3 * policy.Dollar / 10, Refused: refused, LastRefusal: time.Second, Parked: parked,
			}}
		}
	}
	tell(t, func(s overview.Status) overview.Finding { return s.Money }, []story{
		{"the system's", short(budget.ID{Scope: budget.System, Period: budget.Daily}, 7, 0),
			"critical: Calls are refused by the daily budget of the whole system. It has $0.25 of $1.00 left, and a call can cost up to $0.30. " +
				"It has refused 7 calls, the last 1 s ago. It resets in 12 h."},
		{"a user's", short(budget.ID{Scope: budget.User, Period: budget.Monthly, Owner: ann}, 1, 0),
			"critical: Calls are refused by the monthly budget of user “ann” of key “shop”"},
		{"a key's, which parks", short(budget.ID{Scope: budget.Key, Period: budget.Daily, Owner: shop}, 0, 3),
			"critical: Jobs wait for the daily budget of key “shop”"},
		{"only held", func(s *system) {
			s.queue(0, status.Stall{Cause: status.BudgetHeld, Budget: budget.ID{Scope: budget.System, Period: budget.Daily}, Jobs: 2})
		}, "warning: $0.00 of $50.00 spent today. Running calls hold what is left of the daily budget of the whole system, which stalls 2 jobs."},
		{"an estimate", func(s *system) {
			s.dispatcher.Spend = status.Spend{System: budget.Balance{Spent: policy.Dollar}, Estimated: []budget.ID{{Scope: budget.System, Period: budget.Daily}}}
			s.run(70)
		}, "ok: ~$1.00 of $50.00 spent today"},
	})
}

func TestASilentTargetIsAWarning(t *testing.T) {
	for want, s := range map[string]*system{"Model “a”": healthy(t), "Member “x” of model “m”": pooled(t)} {
		s.dispatcher.Models[0].SilentFor, s.dispatcher.Models[0].Unanswered = 70*time.Second, 140
		wantFinding(t, want, s.run(5).Health, "warning: "+want+" has gone silent. Its provider has said nothing for 70 s, with 140 calls unanswered.")
	}
}

func TestARowKnowsWhichPauseHoldsIt(t *testing.T) {
	s := healthy(t)
	s.offer(0, load(ann, 5), load(bot, 1))
	s.dispatcher.Models = []status.Model{{Name: "x", Provider: "free"}, {Name: "y", Provider: "free"}}
	s.Pauses = []work.Selector{{Model: "*"}, {Model: "y"}, {Key: "shop"}, {Key: "shop", User: "bot"}}
	got := s.run(5)
	holding := []work.Selector{*got.Models[0].PausedBy, *got.Models[1].PausedBy, *got.Users[0].PausedBy, *got.Users[1].PausedBy}
	if !slices.Equal(holding, s.Pauses) {
		t.Errorf("got %v, want %v", holding, s.Pauses)
	}
}
