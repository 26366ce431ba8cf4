package spend

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxSkew is how far an entry's time is believed to differ from the time at which it was stored.
	maxSkew = 24 * time.Hour
	// closeAfter is how long a day stays open: enough for maxSkew and a change of time zone.
	closeAfter = 72 * time.Hour
	// writerRetention is how long a batch can be retried without being counted twice.
	writerRetention = 30 * 24 * time.Hour
)

// totals is the sum of the stream's messages up to Seq, with no I/O and no clock of its own.
// Its exported fields, at every depth, are the checkpoint: add to them, but never rename them.
type totals struct {
	Seq    uint64    // the last message folded
	Stored time.Time // when the server stored it
	Swept  time.Time // when sweep last ran

	Writers  map[string]writerMark
	Holds    map[attempt.ID]hold
	LastHold attempt.ID // the highest seen

	Days     []*day
	DaysMade uint64 // the source of their ids

	Months    map[monthID]*month
	HasMonths bool // false in a checkpoint of the first release
	// Assigned has, by key, the team that gets its spend of no known team.
	Assigned  map[string]string
	RunningAt map[uint64]time.Time // by epoch, when its attempts were last known to run

	// Sheets is the usage of each date, under the name that checkpoints store. It is nil in a Follower, which needs none.
	Sheets   map[string]*dailyUsage
	Archived []string // the dates whose usage has moved to the archive

	budget policy.Budget
}

// writerMark is the last batch counted from one Writer, by which a repeated batch is known.
type writerMark struct {
	N      uint64
	Stored time.Time
}

// A hold is kept until it is settled or its day closes.
type hold struct {
	Entry

	// Day, Month and Date are fixed when it is made, since the time zone may change before it is settled.
	Day   uint64
	Month monthID
	Date  string
	// Forfeited says that Amount and Usage are what it was charged.
	Forfeited bool
}

func newTotals(budget policy.Budget) *totals {
	return &totals{
		Writers:   map[string]writerMark{},
		Holds:     map[attempt.ID]hold{},
		Sheets:    map[string]*dailyUsage{},
		Months:    map[monthID]*month{},
		HasMonths: true,
		Assigned:  map[string]string{},
		RunningAt: map[uint64]time.Time{},
		budget:    budget,
	}
}

func compareAttempts(a, b attempt.ID) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.N, b.N))
}

// fold counts one message, and returns the owners whose money was settled or forfeited.
func (t *totals) fold(m message) (changed []work.Owner) {
	t.Seq, t.Stored = m.seq, m.stored
	if m.stored.Sub(t.Swept).Abs() >= time.Hour {
		t.sweep()
	}
	if m.N <= t.Writers[m.Writer].N {
		return nil
	}
	t.Writers[m.Writer] = writerMark{m.N, m.stored}
	for _, l := range m.Lines {
		if l.At.Sub(m.stored).Abs() > maxSkew {
			l.At = m.stored
		}
		if owner, ok := t.apply(l); ok {
			changed = append(changed, owner)
		}
	}
	return changed
}

func (t *totals) apply(l line) (_ work.Owner, changed bool) {
	if l.unheld() {
		t.addUnheld(l)
		return l.Owner, l.Amount != 0
	}
	h, known := t.Holds[l.Attempt]
	switch {
	case l.Kind == Hold && !known:
		t.hold(l.Entry)
	case l.Kind == Forfeit && known && !h.Forfeited:
		t.forfeit(h, l.Entry)
		return h.Owner, true
	case l.Kind == Settle && known:
		t.settle(h, l.Entry)
		return h.Owner, true
	case l.Kind == Running:
		t.RunningAt[l.Attempt.Epoch] = l.At
	case l.Kind == assign:
		t.assign(l.Owner.Key, l.Team)
	}
	return work.Owner{}, false
}

func (t *totals) addUnheld(l line) {
	if l.Amount != 0 {
		p, adjusted := t.payerOf(l.Entry), l.Correction != nil
		if !adjusted {
			t.openDay(l.At).addUnheld(p, l.At, l.Amount)
		} else if !l.Correction.MonthOnly {
			t.openDay(l.At).adjust(p, l.Amount)
		}
		t.openMonth(t.monthAt(l.At)).add(p, budget.Balance{Spent: l.Amount}, adjusted)
		if l.Usage.Estimated {
			t.noteEstimate(hold{Entry: l.Entry, Day: t.openDay(l.At).ID, Month: t.monthAt(l.At)}, l.Amount)
		}
	}
	if t.Sheets != nil {
		t.addUsage(t.budget.Day(l.At), l.Entry, tallyOf(l))
	}
}

func (t *totals) hold(e Entry) {
	h := hold{Entry: e, Day: t.openDay(e.At).ID, Month: t.monthAt(e.At), Date: t.budget.Day(e.At)}
	t.openMonth(h.Month)
	t.addToBalances(h, budget.Balance{Held: e.Amount})
	t.Holds[e.Attempt] = h
	if compareAttempts(e.Attempt, t.LastHold) > 0 {
		t.LastHold = e.Attempt
	}
}

func (t *totals) forfeit(h hold, e Entry) {
	held := h.Amount
	h.Usage, h.Forfeited = e.Usage, true
	if e.Usage.Estimated {
		h.Amount = min(held, e.Amount)
	}
	t.addToBalances(h, budget.Balance{Spent: h.Amount, Held: -held})
	t.noteEstimate(h, h.Amount)
	t.addUsage(h.Date, h.Entry, h.charged())
	t.Holds[h.Attempt] = h
}

// charged returns what a forfeited hold adds to usage. One that was free counts as no call.
func (h hold) charged() tally {
	if h.Amount == 0 && h.Usage.Estimated {
		return tally{}
	}
	return tally{Calls: 1, Guesses: 1, Input: h.Usage.Input, Output: h.Usage.Output, Cost: h.Amount}
}

func (t *totals) settle(h hold, e Entry) {
	if h.Forfeited {
		t.addToBalances(h, budget.Balance{Spent: e.Amount - h.Amount})
		t.noteEstimate(h, -h.Amount)
		t.addUsage(h.Date, h.Entry, h.charged().negated())
	} else {
		t.addToBalances(h, budget.Balance{Spent: e.Amount, Held: -h.Amount})
	}
	if e.Usage.Estimated {
		t.noteEstimate(h, e.Amount)
	}
	if !e.empty() {
		t.addUsage(h.Date, h.Entry, tallyOf(line{Entry: e}))
	}
	delete(t.Holds, h.Attempt)
}

// addToBalances changes the balances of a hold's day and month, unless those are long past.
func (t *totals) addToBalances(h hold, change budget.Balance) {
	p := t.payerOf(h.Entry)
	for _, d := range t.Days {
		if d.ID == h.Day {
			d.add(p, h.At, change)
		}
	}
	if m := t.Months[h.Month]; m != nil {
		m.add(p, change, h.UserBudget)
	}
}

// addUsage adds to the usage of an entry's owner, model, team and provider.
func (t *totals) addUsage(date string, e Entry, change tally) {
	if t.Sheets == nil || change == (tally{}) {
		return
	}
	if t.Sheets[date] == nil {
		t.Sheets[date] = &dailyUsage{Rows: map[rowKey]tally{}}
	}
	t.Sheets[date].addEntry(e, change)
}

// balancesAt returns a payer's money in the day and the month that contain a time.
func (t *totals) balancesAt(at time.Time, p payer) (day, month budget.ByScope) {
	if d := t.dayOf(at); d != nil {
		day = d.Accounts.of(p)
	}
	if m := t.Months[t.monthAt(at)]; m != nil {
		month = m.of(p)
	}
	return day, month
}

// dayOf returns the day that contains at, or nil. A day goes by the date of its last entry,
// so that after a change of time zone it carries on under its new date.
func (t *totals) dayOf(at time.Time) (found *day) {
	at = at.In(t.budget.Timezone)
	for _, d := range t.Days {
		last := d.Last.In(t.budget.Timezone)
		if last.YearDay() == at.YearDay() && last.Year() == at.Year() && (found == nil || d.Last.After(found.Last)) {
			found = d
		}
	}
	return found
}

func (t *totals) openDay(at time.Time) *day {
	d := t.dayOf(at)
	if d == nil {
		t.DaysMade++
		d = newDay(t.DaysMade)
		t.Days = append(t.Days, d)
	}
	if at.After(d.Last) {
		d.Last = at
	}
	return d
}

// firstOpenDate returns the earliest date whose usage can still change.
func (t *totals) firstOpenDate() string { return t.budget.Day(t.Swept.Add(-closeAfter)) }

// sweep forgets what can no longer change. A hold that is still open by then counts in full.
func (t *totals) sweep() {
	t.Swept = t.Stored
	firstOpen := t.firstOpenDate()
	for id, h := range t.Holds {
		if h.Date < firstOpen {
			if !h.Forfeited {
				t.forfeit(h, Entry{})
			}
			delete(t.Holds, id)
		}
	}
	t.Days = slices.DeleteFunc(t.Days, func(d *day) bool { return t.Stored.Sub(t.budget.Reset(d.Last)) > maxSkew })
	maps.DeleteFunc(t.Months, func(id monthID, _ *month) bool { return id < t.firstOpenMonth() })
	maps.DeleteFunc(t.RunningAt, func(_ uint64, at time.Time) bool { return t.budget.Day(at) < firstOpen })
	maps.DeleteFunc(t.Writers, func(_ string, w writerMark) bool { return t.Stored.Sub(w.Stored) > writerRetention })
}
