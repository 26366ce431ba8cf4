package spend

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	must(t, err)
	return location
}

func inTeam(e Entry, team string) Entry {
	e.Team, e.Provider = team, "p"
	return e
}

func monthAt(t *totals, at time.Time, o work.Owner, team string) budget.ByScope {
	_, month := t.balancesAt(at, payer{Owner: o, team: team})
	return month
}

// recode passes a value through gob, as a checkpoint does.
func recode[To, From any](from From, to To) error {
	var stored bytes.Buffer
	if err := gob.NewEncoder(&stored).Encode(from); err != nil {
		return err
	}
	return gob.NewDecoder(&stored).Decode(to)
}

func TestMonthsAndTeamsAgreeWithTheFateOfEachAttempt(t *testing.T) {
	t.Parallel()
	// The clocks go back in New York on 1 November 2026, and in Asuncion they skipped the midnight that began October 2023.
	starts := []time.Time{
		time.Date(2026, 10, 31, 18, 0, 0, 0, zone(t, "America/New_York")),
		time.Date(2023, 9, 30, 18, 0, 0, 0, zone(t, "America/Asuncion")),
		time.Date(2026, 12, 31, 18, 0, 0, 0, zone(t, "Asia/Kathmandu")),
	}
	type teamFate struct {
		fate

		team string
	}
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom(starts).Draw(t, "start")
		now, b := start, policy.Budget{Timezone: start.Location()}
		sum, money := newTotals(b), rapid.Int64Range(1, 50)
		var fates []*teamFate
		begin := func(t *rapid.T) (*teamFate, Entry) {
			user := rapid.IntRange(0, 3).Draw(t, "user")
			f := &teamFate{fate{owner: work.Owner{Key: fmt.Sprint(user % 2), User: fmt.Sprint(user)}, at: now}, rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "team")}
			e := inTeam(holdOf(len(fates), now, policy.Money(money.Draw(t, "amount"))), f.team)
			e.Owner, fates = f.owner, append(fates, f)
			return f, e
		}
		pick := func(t *rapid.T) (int, policy.Money) {
			if len(fates) == 0 {
				t.Skip()
			}
			return rapid.IntRange(0, len(fates)-1).Draw(t, "attempt"), policy.Money(money.Draw(t, "cost"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(*rapid.T) {
				if now.Sub(start) < 20*time.Hour {
					now = now.Add(150 * time.Minute)
				}
			},
			"spend": func(t *rapid.T) {
				f, e := begin(t)
				e.Kind, f.balance.Spent, f.settled = Settle, e.Amount, true
				put(sum, now, e)
			},
			"hold": func(t *rapid.T) {
				f, e := begin(t)
				f.balance.Held = e.Amount
				put(sum, now, e)
			},
			"settle": func(t *rapid.T) {
				n, cost := pick(t)
				if f := fates[n]; !f.settled {
					f.balance, f.settled = budget.Balance{Spent: cost}, true
				}
				put(sum, now, settleOf(n, cost))
			},
			"forfeit by estimate": func(t *rapid.T) {
				n, cost := pick(t)
				if f := fates[n]; !f.settled && !f.forfeited {
					f.balance, f.forfeited = budget.Balance{Spent: min(cost, f.balance.Held)}, true
				}
				put(sum, now, Entry{Kind: Forfeit, Attempt: attemptID(n), Amount: cost, Usage: work.Usage{Input: 9, Estimated: true}})
			},
			"checkpoint": func(t *rapid.T) {
				loaded := newTotals(b)
				expect(t, "recoding", recode(sum, loaded), nil)
				sum = loaded
			},
			"": func(t *rapid.T) {
				for _, f := range fates {
					var want budget.ByScope
					for _, g := range fates {
						for balance, shared := range map[*budget.Balance]bool{
							&want.System: true, &want.Team: f.team != "" && f.team == g.team, &want.Key: f.owner.Key == g.owner.Key, &want.User: f.owner == g.owner,
						} {
							if shared && g.at.Month() == f.at.Month() {
								*balance = budget.Balance{Spent: balance.Spent + g.balance.Spent, Held: balance.Held + g.balance.Held}
							}
						}
					}
					day, month := sum.balancesAt(f.at, payer{Owner: f.owner, team: f.team})
					expect(t, "month", month, want)
					expect(t, "day, the only one of its month", day, want)
					var used policy.Money
					if usage := sum.Sheets[b.Day(f.at)]; usage != nil {
						for row := range usage.all("") {
							if f.team != "" && row.Team == f.team {
								used += row.Cost
							}
						}
					}
					expect(t, "the team's usage", used, want.Team.Spent)
				}
			},
		})
	})
}

func TestAMonthOutlastsItsDaysAndIsThenForgotten(t *testing.T) {
	sum, now := newTotals(utc), noon
	for range 22 {
		put(sum, now, inTeam(unheldOf(alice, now, 1), "web"))
		now = now.AddDate(0, 0, 1)
	}
	all := budget.Balance{Spent: 22}
	expect(t, "on 31 March", monthAt(sum, now.AddDate(0, 0, -1), alice, "web"), budget.ByScope{System: all, Team: all, Key: all, User: all})
	expect(t, "on 1 April", monthAt(sum, now, alice, "web"), budget.ByScope{})
	put(sum, now.AddDate(0, 0, 4))
	expect(t, "months kept", len(sum.Months), 0)
}

func TestAChangeOfTimeZoneMovesNoSpendIntoAnotherMonth(t *testing.T) {
	now := time.Date(2026, 3, 31, 20, 0, 0, 0, time.UTC)
	sum := newTotals(utc)
	put(sum, now, unheldOf(alice, now, 7), holdOf(1, now, 10))
	sum.budget.Timezone = zone(t, "America/New_York")
	expect(t, "where it is still March", monthAt(sum, now, alice, "").User, budget.Balance{Spent: 7, Held: 10})
	sum.budget.Timezone = zone(t, "Asia/Bangkok")
	put(sum, now, settleOf(1, 4))
	expect(t, "where it is April", monthAt(sum, now, alice, "").User, budget.Balance{})
	sum.budget.Timezone = time.UTC
	expect(t, "back in March", monthAt(sum, now, alice, "").User, budget.Balance{Spent: 11})
}

func TestAFloodOfUsersLeavesMonthlyBudgetsHard(t *testing.T) {
	t.Parallel()
	m := &month{Accounts: newBalances()}
	user := func(n int) payer { return payer{Owner: work.Owner{Key: "shop", User: fmt.Sprint(n)}} }
	call := func(n int, userBudget bool) {
		m.add(user(n), budget.Balance{Held: 5}, userBudget)
		m.add(user(n), budget.Balance{Spent: 2, Held: -5}, userBudget)
	}
	for n := range maxUnbudgetedUsers + 10 {
		call(n, false)
	}
	if users := len(m.Accounts.Users); users > maxUnbudgetedUsers {
		t.Errorf("%d users without a budget have a balance", users)
	}
	expect(t, "the key", m.of(user(0)).Key, budget.Balance{Spent: 2 * (maxUnbudgetedUsers + 10)})
	call(-1, true)
	call(-1, true)
	expect(t, "a latecomer with a budget", m.of(user(-1)).User, budget.Balance{Spent: 4})

	m.addToOthers("elsewhere", 1) // as once maxMonthUsers is reached
	call(-1, true)
	call(-2, true)
	call(-3, true)
	expect(t, "one who has a balance", m.of(user(-1)).User, budget.Balance{Spent: 6})
	expect(t, "one of those who share one", m.of(user(-2)).User, budget.Balance{Spent: 4})
}

// released has the shape of the first release's checkpoint.
type released struct {
	Seq           uint64
	Stored, Swept time.Time
	Writers       map[string]writerMark
	Holds         map[attempt.ID]struct {
		Entry struct {
			Kind    Kind
			Attempt attempt.ID
			Owner   work.Owner
			Model   string
			At      time.Time
			Amount  policy.Money
		}
		Day       uint64
		Date      string
		Forfeited bool
	}
	LastHold attempt.ID
	Days     []*struct {
		ID       uint64
		Last     time.Time
		Quarters map[int64]policy.Money
		Accounts struct {
			System budget.Balance
			Keys   map[string]budget.Balance
			Users  map[work.Owner]budget.Balance
		}
	}
	DaysMade uint64
	Sheets   map[string]*struct {
		Rows map[struct {
			Owner  work.Owner
			Model  string
			Others bool
		}]struct {
			Calls, Guesses, Input, Cached, Output int64
			Cost                                  policy.Money
		}
	}
	Archived []string
}

func withTeam(team string) *policy.Policy {
	return &policy.Policy{Budget: utc, Keys: map[string]*policy.Key{"shop": {Name: "shop", Team: team}}}
}

func TestMonthsAreMadeAgainFromACheckpointOfTheFirstRelease(t *testing.T) {
	w, sum := newWriter(t), newTotals(utc)
	year, thisMonth, _ := time.Now().Date()
	now := time.Date(year, thisMonth-1, 20, 12, 0, 0, 0, time.UTC)
	for _, ago := range []int{25, 15, 1} { // last month, the archive, and the checkpoint
		at := now.AddDate(0, 0, -ago)
		put(sum, at, inTeam(unheldOf(alice, at, 100), "a"), inTeam(unheldOf(alice, at, 10), "b"))
	}
	put(sum, now, inTeam(holdOf(1, now, 7), "a"), unheldOf(alice, now, 1))
	must(t, w.store.archiveClosed(t.Context(), sum))
	var old released
	must(t, recode(sum, &old))
	rewritten := new(totals)
	must(t, recode(old, rewritten))
	must(t, putObject(t.Context(), w.store.checkpoints, "old", rewritten))

	loaded, err := w.store.get(t.Context(), utc, checkpoint{Object: "old"})
	must(t, err)
	loaded.assign("shop", "web")
	all := budget.Balance{Spent: 221, Held: 7}
	// The archived day still knows its teams.
	expect(t, "month", monthAt(loaded, now, alice, "web"), budget.ByScope{System: all, Team: budget.Balance{Spent: 111, Held: 7}, Key: all, User: all})
	put(loaded, now, settleOf(1, 4))
	day, month := loaded.balancesAt(now, payer{Owner: alice, team: "web"})
	expect(t, "the team's day and month", []budget.Balance{day.Team, month.Team}, []budget.Balance{{Spent: 5}, {Spent: 115}})
}

func TestSpendOfNoKnownTeamStaysWithTheKeysFirstTeam(t *testing.T) {
	w, now := newWriter(t), time.Now()
	write(w, unheldOf(alice, now, 7), inTeam(unheldOf(alice, now, 100), ""))
	f := follow(t, w)
	f.SetPolicy(withTeam("first"))
	expect(t, "at once", f.Balances(now, alice).Month.Team.Spent, 7)
	f.SetPolicy(withTeam("second"))
	write(w, inTeam(unheldOf(alice, now, 20), "second"))

	successor := w.Follow(withTeam("second"), func(work.Owner) {})
	run(t, successor)
	must(t, successor.CatchUp(t.Context()))
	expect(t, "after a takeover", successor.Spend(now).Month.Teams, map[string]budget.Balance{"first": {Spent: 7}, "second": {Spent: 20}})
	rows, err := readUsage(t.Context(), w, withTeam("second"), Filter{To: "2999", Team: "first"})
	must(t, err)
	expect(t, "usage", total(rows), UsageRow{Calls: 1, Cost: 7})
}
