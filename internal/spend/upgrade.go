package spend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// payerOf returns whose balances an entry changes.
func (t *totals) payerOf(e Entry) payer {
	if e.knowsTeam() {
		return payer{Owner: e.Owner, team: e.Team}
	}
	team, assigned := t.Assigned[e.Owner.Key]
	return payer{Owner: e.Owner, team: team, unassigned: !assigned}
}

// assign gives a key's spend of no known team to a team, for good. It reports whether that had not been done before.
func (t *totals) assign(key, team string) bool {
	if _, done := t.Assigned[key]; done || team == "" {
		return false
	}
	t.Assigned[key] = team
	move := func(b *balances) {
		addTo(b.Teams, team, b.Unassigned[key])
		delete(b.Unassigned, key)
	}
	for _, d := range t.Days {
		move(&d.Accounts)
	}
	for _, m := range t.Months {
		move(&m.Accounts)
	}
	return true
}

// assignLocked gives a key's spend of no known team to the team that it is in. That counts
// here at once, and is stored so that it stays with that team if the key moves on.
func (f *Follower) assignLocked(key string) {
	team := f.policy.TeamOf(key)
	first := f.totals.assign(key, team)
	if first {
		f.writer.Write(Entry{Kind: assign, Owner: work.Owner{Key: key}, Team: team})
	}
}

func (f *Follower) assignAllLocked() {
	for _, m := range f.totals.Months {
		for key := range m.Accounts.Unassigned {
			f.assignLocked(key)
		}
	}
}

// addMonths completes a checkpoint of the first release, which has days but no months or teams, from its usage.
func (s *store) addMonths(ctx context.Context, t *totals) error {
	for _, date := range t.dates(time.Now()) {
		if monthOfDate(date) < t.firstOpenMonth() {
			continue
		}
		usage, err := s.usageOf(ctx, t, date)
		if errors.Is(err, jetstream.ErrObjectNotFound) { // to fail would stop every call, for good
			s.log.Error("a day is missing from the archive of usage; it does not count toward its month", "day", date)
			continue
		}
		if err != nil {
			return fmt.Errorf("add up the month: %w", err)
		}
		t.addToMonth(date, usage)
	}
	for _, d := range t.Days {
		d.Accounts.Teams, d.Accounts.Unassigned = map[string]budget.Balance{}, maps.Clone(d.Accounts.Keys)
	}
	for id, h := range t.Holds {
		h.Month = monthOfDate(h.Date)
		t.Holds[id] = h
		if !h.Forfeited {
			t.openMonth(h.Month).add(t.payerOf(h.Entry), budget.Balance{Held: h.Amount}, true)
		}
	}
	t.HasMonths = true
	return nil
}

// addToMonth adds a day's usage to its month. Nothing says which users have budgets, so all are taken to.
func (t *totals) addToMonth(date string, usage *dailyUsage) {
	m, byUser := t.openMonth(monthOfDate(date)), map[work.Owner]policy.Money{}
	byPayer, gathered := map[payer]policy.Money{}, false
	for row := range usage.all(date) {
		byPayer[payer{Owner: row.Owner, team: row.Team, unassigned: row.unassigned}] += row.Cost
		byUser[row.Owner] += row.Cost
		gathered = gathered || row.Others
	}
	for _, credits := range []bool{false, true} { // credits last, since a balance stops at zero
		for p, cost := range byPayer {
			if (cost < 0) == credits {
				m.add(p, budget.Balance{Spent: cost}, true)
			}
		}
	}
	// The balances of the last two days name users whom their usage has only among the others.
	for _, d := range t.Days {
		if gathered && t.budget.Day(d.Last) == date {
			for o, balance := range d.Accounts.Users {
				addTo(m.Accounts.Users, o, budget.Balance{Spent: max(0, balance.Spent-byUser[o])})
			}
		}
	}
}
