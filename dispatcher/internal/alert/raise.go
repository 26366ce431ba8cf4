package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// Spent raises an alert for each threshold that an owner's budgets have reached. An empty tier skips the user's budget.
func (a *Alerter) Spent(now time.Time, owner work.Owner, tier string, balances budget.Balances) {
	a.Exhausted(now, owner, tier, "", "", balances)
}

// Exhausted is Spent for a job that was refused or parked because the budget of a scope and a period could not pay for it.
func (a *Alerter) Exhausted(now time.Time, owner work.Owner, tier string, scope budget.Scope, period budget.Period, balances budget.Balances) {
	p := a.current()
	if tier == "" {
		owner.User = ""
	}
	// The widest budget comes first, since its alerts matter most.
	budgets := slices.AppendSeq(make([]budget.Budget, 0, budget.MaxPerOwner), budget.Of(p, owner, tier))
	for _, b := range slices.Backward(budgets) {
		spent := balances.For(b.ID).Spent
		raiseAt := func(level float64) {
			crossed := crossing{Day: b.Period.Name(p, now), Scope: b.Scope, Owner: b.Owner, Team: b.Team, Limit: b.Limit, Level: level}
			a.raise(alert{Due: now, Crossing: crossed, Spent: spent, Total: balances.For(budget.ID{Scope: budget.System, Period: b.Period}).Spent})
		}
		for _, level := range p.Alerts.Thresholds {
			if float64(spent)/float64(b.Limit) >= level {
				raiseAt(level)
			}
		}
		if b.Scope == scope && b.Period == period || spent >= b.Limit {
			raiseAt(exhausted)
		}
	}
}

// Breaker raises an alert about a breaker's new state. Member is empty unless the model is a pool.
// Within the cooldown of the model's last alert, only the latest state is sent, when that ends.
func (a *Alerter) Breaker(now time.Time, model, member string, state status.BreakerState, reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queueLocked(alert{Due: now, Model: model, Member: member, State: state, Reason: clip(reason, maxReason)})
}

// AccountFault says that a model's provider has begun to refuse calls for a wrong key, a lack of credit or the like.
func (a *Alerter) AccountFault(now time.Time, model, member, reason string) {
	a.Breaker(now, model, member, accountFault, reason)
}

// Losses raises an alert for each loss that has had none.
func (a *Alerter) Losses(losses []status.Loss) {
	for _, loss := range losses {
		text := loss.Text + " It was found at " + loss.Found.Format(time.RFC3339) + "."
		a.raise(alert{Format: lossFormat, Due: loss.Found, Crossing: crossing{Day: a.current().Budget.Day(loss.Found), Scope: budget.System, Loss: text}})
	}
}

func (a *Alerter) raise(al alert) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.periodLocked(al.Crossing.Day)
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
	queued.Format = cmp.Or(al.Format, format)
	a.inbox = append(a.inbox, &queued)
	a.raised.send()
	return true
}

// periodLocked returns the record of a day or a month. Starting one forgets those of its kind before the one before.
func (a *Alerter) periodLocked(name string) *period {
	if a.periods[name] == nil {
		layout := time.DateOnly[:min(len(name), len(time.DateOnly))]
		start, _ := time.Parse(layout, name) // it was made in this form
		previous := start.AddDate(0, 0, -1).Format(layout)
		maps.DeleteFunc(a.periods, func(other string, _ *period) bool { return len(other) == len(name) && other < previous })
		a.periods[name] = &period{crossings: map[crossing]bool{}}
	}
	return a.periods[name]
}

func (d *period) note(c crossing) {
	if !d.crossings[c] && c.Scope == budget.User {
		d.users++
	}
	d.crossings[c] = true
}
