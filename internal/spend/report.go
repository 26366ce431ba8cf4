package spend

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// UsageRow is what one user used of one model at one provider on one day.
type UsageRow struct {
	work.Owner
	work.Usage

	Day, Team, Model, Provider string
	Calls                      int64
	Cost, Adjusted             policy.Money // Adjusted is the part of Cost that operators booked
	// Others marks the row that gathers a key's users beyond the number that a day keeps by name.
	Others bool

	unassigned bool // it was recorded with no word of teams
}

// Filter chooses usage. An empty Key, User or Team lets all through.
type Filter struct {
	From, To        string // days, as 2006-01-02, both included
	Key, User, Team string
	// Keyless lets through only what was used without a key.
	Keyless bool
}

func (f Filter) hasOwner(o work.Owner) bool {
	return (f.Key == "" && !f.Keyless || f.Key == o.Key) && (f.User == "" || f.User == o.User)
}

func (f Filter) hasTeam(team string) bool { return f.Team == "" || f.Team == team }

// A Snapshot is the usage that was stored at one moment. It never changes.
type Snapshot struct {
	store  *store
	totals *totals
}

// Snapshot counts all that was stored before the call, and needs no dispatcher. While NATS is away it tries until ctx ends.
func (w *Writer) Snapshot(ctx context.Context, budget policy.Budget) (*Snapshot, error) {
	if stored := w.flush(); stored != nil {
		select {
		case <-stored:
		case <-time.After(linger):
		}
	}
	t, _, err := w.store.read(ctx, budget)
	if err != nil {
		return nil, fmt.Errorf("read usage: %w", err)
	}
	return &Snapshot{w.store, t}, nil
}

// Rows returns how many rows it holds in memory, which are those of the last few days.
func (s *Snapshot) Rows() (rows int) {
	for _, usage := range s.totals.Sheets {
		rows += len(usage.Rows)
	}
	return rows
}

// Spent is what the budgets of a team or a key count as spent.
type Spent struct {
	Today, Month                   policy.Money
	TodayEstimated, MonthEstimated bool // whether a part was charged by estimate
}

// Spent returns the spend of each team and key that has any, by name.
func (s *Snapshot) Spent(now time.Time) (teams, keys map[string]Spent) {
	d, m := cmp.Or(s.totals.dayOf(now), &day{}), cmp.Or(s.totals.Months[s.totals.monthAt(now)], &month{})
	byName := func(today, thisMonth map[string]budget.Balance, idOf func(name string) budget.ID) map[string]Spent {
		spent := map[string]Spent{}
		for _, period := range []map[string]budget.Balance{today, thisMonth} {
			for name := range period {
				daily, monthly := idOf(name), idOf(name)
				daily.Period, monthly.Period = budget.Daily, budget.Monthly
				spent[name] = Spent{today[name].Spent, thisMonth[name].Spent, d.Estimates[daily] > 0, m.Estimates[monthly] > 0}
			}
		}
		return spent
	}
	team := func(name string) budget.ID { return budget.ID{Scope: budget.Team, Team: name} }
	key := func(name string) budget.ID { return budget.ID{Scope: budget.Key, Owner: work.Owner{Key: name}} }
	return byName(d.Accounts.Teams, m.Accounts.Teams, team), byName(d.Accounts.Keys, m.Accounts.Keys, key)
}

// Usage hands visit each row that a filter chooses, day by day, and returns the adjustments among them, oldest first.
// It stops once visit returns a problem.
func (s *Snapshot) Usage(ctx context.Context, p *policy.Policy, filter Filter, visit func(UsageRow) *apierror.Problem) ([]Adjustment, error) {
	var adjustments []Adjustment
	for _, date := range s.totals.dates(time.Now()) {
		if date < filter.From || date > filter.To {
			continue
		}
		usage, err := s.store.usageOf(ctx, s.totals, date)
		if err != nil {
			return nil, err
		}
		for row := range usage.of(date, filter) {
			if row.unassigned {
				row.Team, row.unassigned = cmp.Or(s.totals.Assigned[row.Key], p.TeamOf(row.Key)), false
			}
			if !filter.hasTeam(row.Team) {
				continue
			}
			if problem := visit(row); problem != nil {
				return nil, problem
			}
		}
		for _, a := range usage.Adjustments {
			if filter.hasOwner(a.Owner) && filter.hasTeam(a.Team) {
				adjustments = append(adjustments, a)
			}
		}
	}
	return adjustments, nil
}
