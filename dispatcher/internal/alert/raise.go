package alert

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// Spent raises an alert for each threshold that an owner's budgets have reached. An empty tier skips the user's budget.
func (a *Alerter) Spent(now time.Time, owner work.Owner, tier string, balances budget.Balances) {
	a.Exhausted(now, owner, tier, "", balances)
}

// Exhausted is Spent for a job that was refused or parked because the budget of a scope could not pay for it.
func (a *Alerter) Exhausted(now time.Time, owner work.Owner, tier string, scope budget.Scope, balances budget.Balances) {
	p := a.current()
	if tier == "" {
		owner.User = ""
	}
	// The widest budget comes first, since its alerts matter most.
	budgets := slices.AppendSeq(make([]budget.Budget, 0, 3), budget.Of(p, owner, tier))
	for _, b := range slices.Backward(budgets) {
		spent := balances.For(b.ID).Spent
		raiseAt := func(level float64) {
			crossed := crossing{Day: p.Budget.Day(now), Scope: b.Scope, Owner: b.Owner, Limit: b.Limit, Level: level}
			a.raise(alert{Due: now, Crossing: crossed, Spent: spent, Total: balances.System.Spent})
		}
		for _, level := range p.Alerts.Thresholds {
			if float64(spent)/float64(b.Limit) >= level {
				raiseAt(level)
			}
		}
		if b.Scope == scope || spent >= b.Limit {
			raiseAt(exhausted)
		}
	}
}

// Breaker raises an alert about a breaker's new state.
// Within the cooldown of the model's last alert, only the latest state is sent, when that ends.
func (a *Alerter) Breaker(now time.Time, model string, state status.BreakerState, reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queueLocked(alert{Due: now, Model: model, State: state, Reason: clip(reason, maxReason)})
}

// AccountFault says that a model's provider has begun to refuse calls for a wrong key, a lack of credit or the like.
func (a *Alerter) AccountFault(now time.Time, model, reason string) {
	a.Breaker(now, model, accountFault, reason)
}

func (a *Alerter) raise(al alert) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.dayLocked(al.Crossing.Day)
	if d.crossings[al.Crossing] {
		return
	}
	if al.aboutUser() && d.users >= maxUserAlerts {
		al.Crossing = crossing{Day: al.Crossing.Day, Scope: budget.System, Level: muted}
	}
	if d.crossings[al.Crossing] {
		return
	}
	queued := a.queueLocked(al)
	if queued {
		d.note(al.Crossing)
	}
}

func (a *Alerter) queueLocked(al alert) bool {
	if len(a.inbox) >= maxBacklog {
		return false
	}
	queued := al // so that only a queued alert goes to the heap
	queued.Format = format
	a.inbox = append(a.inbox, &queued)
	a.raised.send()
	return true
}

// dayLocked returns the record of a day. Starting one forgets those before the day before.
func (a *Alerter) dayLocked(date string) *day {
	if a.days[date] == nil {
		start, _ := time.Parse(time.DateOnly, date) // it was made in this form
		yesterday := start.AddDate(0, 0, -1).Format(time.DateOnly)
		maps.DeleteFunc(a.days, func(date string, _ *day) bool { return date < yesterday })
		a.days[date] = &day{crossings: map[crossing]bool{}}
	}
	return a.days[date]
}

func (d *day) note(c crossing) {
	if !d.crossings[c] && c.Scope == budget.User {
		d.users++
	}
	d.crossings[c] = true
}
