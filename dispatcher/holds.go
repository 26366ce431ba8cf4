package dispatcher

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/dispatcher/internal/liveness"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// holdSweepInterval is long enough for a settlement that is on its way to be stored.
	holdSweepInterval = 2 * time.Second
	// settlementTimeout is how long a living worker gets to store a settlement, as after the store has changed its leader.
	settlementTimeout = 10 * time.Second
)

// holdEntry returns the record of a grant's hold. It has all that is needed to charge for the attempt if that is lost.
func holdEntry(p *policy.Policy, grant core.Grant, at time.Time) spend.Entry {
	e := spend.Entry{
		Kind: spend.Hold, Attempt: grant.Attempt, At: at, Amount: grant.Hold,
		Owner: grant.Owner, Team: p.TeamOf(grant.Owner.Key), Model: grant.Model, Provider: grant.Spec.Provider.Name,
		Usage: work.Usage{Input: grant.Size.Input, Output: grant.Size.MaxOutput(grant.Spec)},
	}
	if grant.Resume != nil {
		e.Usage.Input += grant.Resume.Tokens
	}
	if grant.Size.Choices > 1 {
		e.Choices = grant.Size.Choices
	}
	if multiplier := grant.Size.Assumed(grant.Spec); multiplier > policy.Unchanged {
		e.Multiplier = multiplier
	}
	for b := range budget.Of(p, grant.Owner, grant.Tier) {
		e.UserBudget = e.UserBudget || b.Scope == budget.User && b.Period == budget.Monthly
	}
	return e
}

// An unownedHold is a hold whose attempt no worker is making.
type unownedHold struct {
	since       time.Time
	lastRunning time.Time // the last word of its epoch's attempts before that
}

// sweepHoldsLocked charges for the holds that nobody is left to settle, and records that the others' attempts still run.
func (d *Dispatcher) sweepHoldsLocked(now time.Time) {
	running, runningEpochs, unowned := d.workers.Attempts(), map[uint64]bool{}, map[attempt.ID]unownedHold{}
	for _, hold := range d.spend.OpenHolds() {
		if running[hold.Attempt] {
			runningEpochs[hold.Attempt.Epoch] = true
			continue
		}
		u, seen := d.term.unownedHolds[hold.Attempt]
		if seen {
			d.forfeitLocked(now, hold, u)
		} else {
			u = unownedHold{since: now, lastRunning: d.spend.LastRunning(hold.Attempt.Epoch)}
		}
		unowned[hold.Attempt] = u
	}
	d.term.unownedHolds = unowned
	for epoch := range runningEpochs {
		d.cfg.Spend.Write(spend.Entry{Kind: spend.Running, Attempt: attempt.ID{Epoch: epoch}, At: now})
	}
}

// forfeitLocked charges for a hold by how long its attempt can have run. That ends when its worker did, however long Sluice was down.
func (d *Dispatcher) forfeitLocked(now time.Time, hold spend.Entry, u unownedHold) {
	lastLoss := d.workers.LastLoss().Add(liveness.ReportWindow)
	// This process knows every worker that can have had a grant of its own, or one made since it has been listening.
	knowsWorkers := hold.Attempt.Epoch == d.term.lease.Epoch || hold.At.After(d.started.Add(liveness.ReportWindow))
	switch {
	case !knowsWorkers:
		d.cfg.Spend.Write(forfeit(d.control.Policy, hold, max(0, u.lastRunning.Sub(hold.At))+holdSweepInterval))
	case lastLoss.After(hold.At):
		d.cfg.Spend.Write(forfeit(d.control.Policy, hold, lastLoss.Sub(hold.At)))
	case now.Sub(u.since) >= settlementTimeout: // a worker that got the grant would be alive, and would have settled it
		d.cfg.Spend.Write(spend.Entry{Kind: spend.Forfeit, Attempt: hold.Attempt, Usage: work.Usage{Estimated: true}})
	}
}

// forfeit returns the entry that charges for a lost attempt as for one that was cut after running so long.
// It takes the whole hold where the price or the size is not known.
func forfeit(p *policy.Policy, hold spend.Entry, ran time.Duration) spend.Entry {
	e := spend.Entry{Kind: spend.Forfeit, Attempt: hold.Attempt}
	model := p.Model(hold.Model)
	if model == nil {
		return e
	}
	for _, target := range model.Targets() {
		if target.Provider.Name != hold.Provider || target.Price == nil {
			continue
		}
		output := min(hold.Usage.Output, max(1, work.GuessOutput(min(ran, target.Timeouts.Total), max(1, hold.Choices))))
		cost := target.Price.Cost(hold.Usage.Input, 0, output).Times(max(hold.Multiplier, policy.Unchanged))
		if cost > e.Amount {
			e.Amount, e.Usage = cost, work.Usage{Input: hold.Usage.Input, Output: output, Estimated: true}
		}
	}
	return e
}
