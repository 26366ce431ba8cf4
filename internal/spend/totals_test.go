package spend

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

var (
	utc   = policy.Budget{Timezone: time.UTC}
	inUTC = &policy.Policy{Budget: utc}
	noon  = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	alice = work.Owner{Key: "shop", User: "alice"}
)

func attemptID(n int) attempt.ID { return attempt.ID{Epoch: 1, N: uint64(n)} }

func holdOf(n int, at time.Time, amount policy.Money) Entry {
	return Entry{Kind: Hold, Attempt: attemptID(n), Owner: alice, Model: "m", At: at, Amount: amount}
}

func settleOf(n int, amount policy.Money) Entry {
	return Entry{Kind: Settle, Attempt: attemptID(n), Amount: amount, Usage: work.Usage{Input: 2, Output: 3}, Held: true}
}

func unheldOf(o work.Owner, at time.Time, amount policy.Money) Entry {
	return Entry{Kind: Settle, Owner: o, Model: "m", At: at, Amount: amount, Usage: work.Usage{Input: 2, Output: 3}}
}

// put folds entries as the next message.
func put(t *totals, stored time.Time, entries ...Entry) message {
	m := message{batch: batch{Writer: "w", N: t.Seq + 1}, seq: t.Seq + 1, stored: stored}
	for _, e := range entries {
		m.Lines = append(m.Lines, line{Entry: e})
	}
	t.fold(m)
	return m
}

func balancesAt(t *totals, at time.Time, o work.Owner) budget.Balances {
	day, _ := t.balancesAt(at, payer{Owner: o})
	return budget.NewBalances(day, budget.ByScope{})
}

func expect[T any](t interface {
	Helper()
	Fatalf(string, ...any)
}, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// A fate is what became of one attempt, kept apart from the fold as an independent answer.
type fate struct {
	owner     work.Owner
	at        time.Time
	balance   budget.Balance
	settled   bool
	forfeited bool
}

func TestFoldAgreesWithTheFateOfEachAttempt(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		now := noon.Add(11 * time.Hour) // so that most runs cross midnight
		sum := newTotals(utc)
		var fates []*fate
		var sent []message
		money := rapid.Custom(func(t *rapid.T) policy.Money { return policy.Money(rapid.IntRange(0, 50).Draw(t, "amount")) })
		begin := func(t *rapid.T) *fate {
			user := rapid.IntRange(0, 2*topUsers).Draw(t, "user")
			fates = append(fates, &fate{owner: work.Owner{Key: fmt.Sprint(user % 3), User: fmt.Sprint(user)}, at: now})
			return fates[len(fates)-1]
		}
		pick := func(t *rapid.T) int {
			if len(fates) == 0 {
				t.Skip()
			}
			return rapid.IntRange(0, len(fates)-1).Draw(t, "attempt")
		}
		spend := func(t *rapid.T) {
			f := begin(t)
			f.balance.Spent, f.settled = money.Draw(t, "cost"), true
			sent = append(sent, put(sum, now, unheldOf(f.owner, now, f.balance.Spent)))
		}
		for range rapid.IntRange(0, 60).Draw(t, "earlier calls") {
			spend(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"wait":  func(*rapid.T) { now = now.Add(15 * time.Minute) },
			"spend": spend,
			"hold": func(t *rapid.T) {
				f := begin(t)
				f.balance.Held = money.Draw(t, "hold")
				e := holdOf(len(fates)-1, now, f.balance.Held)
				e.Owner = f.owner
				sent = append(sent, put(sum, now, e))
			},
			"settle": func(t *rapid.T) {
				n, cost := pick(t), money.Draw(t, "cost")
				if f := fates[n]; !f.settled {
					f.balance, f.settled = budget.Balance{Spent: cost}, true
				}
				sent = append(sent, put(sum, now, settleOf(n, cost)))
			},
			"forfeit": func(t *rapid.T) {
				n := pick(t)
				if f := fates[n]; !f.settled && !f.forfeited {
					f.balance, f.forfeited = budget.Balance{Spent: f.balance.Held}, true
				}
				sent = append(sent, put(sum, now, Entry{Kind: Forfeit, Attempt: attemptID(n)}))
			},
			"repeat": func(t *rapid.T) {
				m := sent[pick(t)]
				m.seq, m.stored = sum.Seq+1, now
				sum.fold(m)
			},
			"checkpoint": func(t *rapid.T) {
				var stored bytes.Buffer
				expect(t, "encoding", gob.NewEncoder(&stored).Encode(sum), nil)
				sum = newTotals(utc)
				expect(t, "decoding", gob.NewDecoder(&stored).Decode(sum), nil)
			},
			"": func(t *rapid.T) {
				checkDay(t, sum, fates, noon)
				checkDay(t, sum, fates, noon.AddDate(0, 0, 1))
			},
		})
	})
}

func checkDay(t *rapid.T, sum *totals, fates []*fate, at time.Time) {
	var system budget.Balance
	var hours [24]policy.Money
	var calls int64
	keys, users := map[string]budget.Balance{}, map[work.Owner]budget.Balance{}
	for _, f := range fates {
		if f.at.Day() != at.Day() {
			continue
		}
		add := func(a budget.Balance) budget.Balance {
			return budget.Balance{Spent: a.Spent + f.balance.Spent, Held: a.Held + f.balance.Held}
		}
		system, keys[f.owner.Key], users[f.owner] = add(system), add(keys[f.owner.Key]), add(users[f.owner])
		hours[f.at.Hour()] += f.balance.Spent
		if f.settled || f.forfeited {
			calls++
		}
	}
	var top []status.Spender
	for o, balance := range users {
		expect(t, "balances", balancesAt(sum, at, o), budget.Balances{System: system, Key: keys[o.Key], User: balance})
		if balance.Spent > 0 {
			top = append(top, status.Spender{Owner: o, Balance: balance})
		}
	}
	slices.SortFunc(top, bySpendDescending)
	if d := sum.dayOf(at); d != nil {
		summary := d.summary(time.UTC)
		expect(t, "top users", summary.Users, top[:min(len(top), topUsers)])
		expect(t, "hours", summary.Hours, hours)
	}
	var used UsageRow
	if s := sum.Sheets[utc.Day(at)]; s != nil {
		used = total(slices.Collect(s.all("")))
	}
	expect(t, "usage", used, UsageRow{Calls: calls, Cost: system.Spent})
}

func total(rows []UsageRow) (sum UsageRow) {
	for _, row := range rows {
		sum.Calls, sum.Cost = sum.Calls+row.Calls, sum.Cost+row.Cost
	}
	return sum
}

func TestSpendSurvivesAChangeOfTimeZone(t *testing.T) {
	for name, now := range map[string]time.Time{"Pacific/Auckland": noon, "America/Los_Angeles": noon.Add(-10 * time.Hour)} {
		zone, err := time.LoadLocation(name)
		expect(t, "zone", err, nil)
		sum := newTotals(utc)
		put(sum, now.Add(-20*time.Hour), unheldOf(alice, now.Add(-20*time.Hour), 1000))
		put(sum, now, unheldOf(alice, now, 7), holdOf(1, now, 10))

		sum.budget.Timezone = zone
		if sum.budget.Day(now) == utc.Day(now) {
			t.Fatalf("%s has the same date as UTC", name)
		}
		expect(t, name, balancesAt(sum, now, alice).User, budget.Balance{Spent: 7, Held: 10})
		put(sum, now, settleOf(1, 4))
		expect(t, name+", settled", balancesAt(sum, now, alice).User, budget.Balance{Spent: 11})
		expect(t, name+", after its midnight", balancesAt(sum, sum.budget.Reset(now), alice), budget.Balances{})
	}
}

func TestAWrongClockResetsNoBudget(t *testing.T) {
	sum := newTotals(utc)
	put(sum, noon, unheldOf(alice, noon, 1), unheldOf(alice, noon.AddDate(1, 0, 0), 2), unheldOf(alice, time.Time{}, 4),
		unheldOf(alice, noon.Add(13*time.Hour), 8))
	expect(t, "today", balancesAt(sum, noon, alice).System.Spent, 7)
}

func TestAbsurdAmountsDoNotWrapAround(t *testing.T) {
	sum := newTotals(utc)
	for range 20 {
		put(sum, noon, unheldOf(alice, noon, math.MaxInt64))
		if spent := balancesAt(sum, noon, alice).System.Spent; spent < 1e9*policy.Dollar {
			t.Fatalf("spent fell to %s", spent)
		}
	}
}

func TestAGrantGivenBackIsNoCall(t *testing.T) {
	sum := newTotals(utc)
	put(sum, noon, holdOf(1, noon, 10), Entry{Kind: Settle, Attempt: attemptID(1), Held: true})
	expect(t, "days of usage", len(sum.Sheets), 0)
	expect(t, "users", len(sum.dayOf(noon).Accounts.Users), 0)
}

func TestOldDaysAreForgottenAndTheirHoldsCountInFull(t *testing.T) {
	sum := newTotals(utc)
	for n := range 30 {
		now := noon.AddDate(0, 0, n)
		put(sum, now, holdOf(n, now, 10))
	}
	expect(t, "days", len(sum.Days), 2)
	expect(t, "holds", len(sum.Holds), 4)
	expect(t, "first day", slices.Collect(sum.Sheets[utc.Day(noon)].all("d")),
		[]UsageRow{{Day: "d", Owner: alice, Model: "m", Calls: 1, Cost: 10, Usage: work.Usage{Estimated: true}, unassigned: true}})
}

func TestAFloodOfNamesIsBoundedAndTotalsStayExact(t *testing.T) {
	t.Parallel()
	const users, models = maxUnheldUsers + 10, maxRows - maxNamedRows + 10
	sum := newTotals(utc)
	var flood []Entry
	for n := range users {
		flood = append(flood, unheldOf(work.Owner{Key: "shop", User: fmt.Sprint(n)}, noon, 1))
	}
	put(sum, noon, flood...)
	put(sum, noon, holdOf(1, noon, 10), Entry{Kind: Forfeit, Attempt: attemptID(1)}, settleOf(1, 4))

	expect(t, "balances", len(sum.dayOf(noon).Accounts.Users), maxUnheldUsers+1)
	all := budget.Balance{Spent: users + 4}
	expect(t, "a latecomer with a hold", balancesAt(sum, noon, alice), budget.Balances{System: all, Key: all, User: budget.Balance{Spent: 4}})
	s := sum.Sheets[utc.Day(noon)]
	others := s.Rows[rowKey{Owner: work.Owner{Key: "shop"}, Model: "m", Others: true}]
	expect(t, "rows", len(s.Rows), maxNamedRows+1)
	expect(t, "others' cost", others.Cost, users-maxNamedRows+4)
	expect(t, "others' calls", others.Calls, users-maxNamedRows+1)

	for n := range models {
		s.add(alice, fmt.Sprint(n), tally{Calls: 1})
	}
	expect(t, "rows", len(s.Rows), maxRows+1)
	expect(t, "calls of other models", s.Rows[rowKey{Owner: work.Owner{Key: "shop"}, Model: "*", Others: true}].Calls, 11)
}
