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

// Ledger is a live view of the accounts. It is safe for concurrent use, and no read waits for NATS.
type Follower struct {
	store   *store
	changed func(work.Owner)

	mu     sync.Mutex
	totals *totals
	loaded bool
	// pending has the holds of this process that are not yet seen in the stream, and pendingSums their money.
	pending     map[attempt.ID]Entry
	pendingSums balances
	advanced    chan struct{} // closed when the totals or failure change; nil while nobody waits
	failure     error         // why Run gave up
}

// Follow returns a Ledger, which is empty until it is Run. Run calls changed, with no lock held,
// after money of an owner was settled or forfeited.
func (b *Writer) Follow(budget policy.Budget, changed func(work.Owner)) *Follower {
	return &Follower{
		store:       b.store,
		changed:     changed,
		totals:      newTotals(budget),
		pending:     map[attempt.ID]Entry{},
		pendingSums: newBalances(),
	}
}

// SetBudget changes the time zone. The day's spend carries on, in the new zone's day of its last entry.
func (l *Follower) SetBudget(budget policy.Budget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.budget = budget
}

func (l *Follower) budget() policy.Budget {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals.budget
}

// Accounts returns today's money of an owner, of its key and of the system.
func (l *Follower) Balances(now time.Time, o work.Owner) budget.Balances {
	l.mu.Lock()
	defer l.mu.Unlock()
	var a budget.Balances
	if d := l.totals.dayOf(now); d != nil {
		a = d.Accounts.of(o)
	}
	pending := l.pendingSums.of(o)
	a.System.Held += pending.System.Held
	a.Key.Held += pending.Key.Held
	a.User.Held += pending.User.Held
	return a
}

// Hold counts a hold in this process at once, until the same hold is seen in the stream.
// The caller then writes it to the Book. Holds are made in the order of their ids.
func (l *Follower) Hold(now time.Time, id attempt.ID, o work.Owner, model string, amount policy.Money) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, stored := l.totals.Holds[id]; stored {
		return
	}
	l.dropPendingLocked(id)
	l.pending[id] = Entry{Kind: Hold, Attempt: id, Owner: o, Model: model, At: now, Amount: amount}
	l.pendingSums.add(o, budget.Balance{Held: amount})
}

func (l *Follower) dropPendingLocked(id attempt.ID) {
	if e, ok := l.pending[id]; ok {
		l.pendingSums.add(e.Owner, budget.Balance{Held: -e.Amount})
		delete(l.pending, id)
	}
}

// OpenHolds returns the holds, pending ones too, that are neither settled nor forfeited, oldest first.
func (l *Follower) OpenHolds() []Entry {
	l.mu.Lock()
	open := l.openHoldsLocked()
	l.mu.Unlock()
	slices.SortFunc(open, func(a, b Entry) int { return compareAttempts(a.Attempt, b.Attempt) })
	return open
}

func (l *Follower) openHoldsLocked() (open []Entry) {
	for _, h := range l.totals.Holds {
		if !h.Forfeited {
			open = append(open, h.Entry)
		}
	}
	for _, e := range l.pending {
		open = append(open, e)
	}
	return open
}

// Spend returns today's money, as far as it is stored.
func (l *Follower) Spend(now time.Time) (s status.Spend) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if d := l.totals.dayOf(now); d != nil {
		s = d.summary(l.totals.budget.Timezone)
	}
	s.Day = l.totals.budget.Day(now)
	return s
}
