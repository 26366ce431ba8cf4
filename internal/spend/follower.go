package spend

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Follower is a live view of the balances. It is safe for concurrent use, and no read waits for NATS.
type Follower struct {
	store   *store
	writer  *Writer
	changed func(work.Owner)

	mu     sync.Mutex
	policy *policy.Policy // says which team each key is in
	totals *totals
	loaded bool
	// pending has the holds of this process that are not yet seen in the stream, and pendingSums their money.
	pending     map[attempt.ID]Entry
	pendingSums balances
	advanced    chan struct{} // closed when the totals or failure change; nil while nobody waits
	failure     error         // why Run gave up
}

// Follow returns a Follower, which is empty until it is Run. Run calls changed, with no lock held,
// after money of an owner was settled, forfeited or adjusted.
func (w *Writer) Follow(p *policy.Policy, changed func(work.Owner)) *Follower {
	return &Follower{
		store:       w.store,
		writer:      w,
		changed:     changed,
		policy:      p,
		totals:      newTotals(p.Budget),
		pending:     map[attempt.ID]Entry{},
		pendingSums: newBalances(),
	}
}

// SetPolicy changes the keys' teams and the time zone. The day's spend carries on, in the new zone's day of its last entry.
func (f *Follower) SetPolicy(p *policy.Policy) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.policy, f.totals.budget = p, p.Budget
	f.assignAllLocked()
}

func (f *Follower) budget() policy.Budget {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.totals.budget
}

// Balances returns the day's and the month's money of an owner, its key, its team and the system.
func (f *Follower) Balances(now time.Time, o work.Owner) budget.Balances {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := payer{Owner: o, team: f.policy.TeamOf(o.Key)}
	day, month := f.totals.balancesAt(now, p)
	pending := f.pendingSums.of(p)
	return budget.NewBalances(plusHeld(day, pending), plusHeld(month, pending))
}

// Hold counts a hold in this process at once, until the same hold is seen in the stream.
// The caller then writes it to the Writer. Holds are made in the order of their ids.
func (f *Follower) Hold(now time.Time, id attempt.ID, o work.Owner, model string, amount policy.Money) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, stored := f.totals.Holds[id]; stored {
		return
	}
	f.dropPendingLocked(id)
	p := payer{Owner: o, team: f.policy.TeamOf(o.Key)}
	f.pending[id] = Entry{Kind: Hold, Attempt: id, Owner: o, Team: p.team, Model: model, At: now, Amount: amount}
	f.pendingSums.add(p, budget.Balance{Held: amount})
}

func (f *Follower) dropPendingLocked(id attempt.ID) {
	if e, ok := f.pending[id]; ok {
		f.pendingSums.add(payer{Owner: e.Owner, team: e.Team}, budget.Balance{Held: -e.Amount})
		delete(f.pending, id)
	}
}

// OpenHolds returns the holds, pending ones too, that are neither settled nor forfeited, oldest first.
func (f *Follower) OpenHolds() []Entry {
	f.mu.Lock()
	open := f.openHoldsLocked()
	f.mu.Unlock()
	slices.SortFunc(open, func(a, b Entry) int { return compareAttempts(a.Attempt, b.Attempt) })
	return open
}

func (f *Follower) openHoldsLocked() (open []Entry) {
	for _, h := range f.totals.Holds {
		if !h.Forfeited {
			open = append(open, h.Entry)
		}
	}
	for _, e := range f.pending {
		open = append(open, e)
	}
	return open
}

// LastRunning returns when attempts of an epoch were last said to be Running, or the zero time.
func (f *Follower) LastRunning(epoch uint64) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.totals.RunningAt[epoch]
}

// Spend returns the money of today and of this month, as far as it is stored.
func (f *Follower) Spend(now time.Time) (s status.Spend) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d := f.totals.dayOf(now); d != nil {
		s = d.summary(f.totals.budget.Timezone)
	}
	if m := f.totals.Months[f.totals.monthAt(now)]; m != nil {
		s.Month = m.summary(f.policy.Keys)
	}
	s.Day, s.Month.Name = f.totals.budget.Day(now), f.totals.budget.Month(now)
	return s
}
