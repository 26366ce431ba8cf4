package worker

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// settleTimeout bounds how long an answer waits for its cost to be stored.
const settleTimeout = time.Second

// settle records what the attempt cost. Where a budget or a stored result
// depends on it, the answer waits until it is stored; but a store that is
// choosing a leader does not hold the answer up.
func (a *runningAttempt) settle(outcome attempt.Outcome) {
	if outcome.Usage == (work.Usage{}) && a.grant.Hold == 0 {
		return
	}
	if mustWait := a.grant.Hold > 0 || outcome.Cost > 0 && a.job.Kept(); !mustWait {
		a.worker.cfg.Spend.WriteSoon(a.settlement(outcome))
		return
	}
	select {
	case <-a.worker.cfg.Spend.Write(a.settlement(outcome)):
	case <-time.After(settleTimeout):
	}
}

func (a *runningAttempt) settlement(outcome attempt.Outcome) spend.Entry {
	entry := spend.Entry{Kind: spend.Settle, Attempt: a.grant.Attempt, Amount: outcome.Cost, Usage: outcome.Usage, Held: a.grant.Hold > 0}
	if !entry.Held { // a hold has all this already
		entry.Owner, entry.Team = a.job.Owner, a.worker.policy().TeamOf(a.job.Key)
		entry.Model, entry.Provider, entry.At = a.grant.Model, a.target.Provider.Name, a.worker.cfg.Conn.Clock.Now()
	}
	return entry
}

// unsent ends an attempt whose call never left, and frees its hold.
func (a *runningAttempt) unsent(outcome attempt.Outcome) attempt.Outcome {
	if a.grant.Hold > 0 {
		a.worker.cfg.Spend.Write(a.settlement(outcome))
	}
	if outcome.Verdict == attempt.Stopped {
		a.addCostToResult(0)
	}
	return outcome
}

// addCostToResult shows what a job cost in the result that another process gave it, as by cancelling it.
func (a *runningAttempt) addCostToResult(cost policy.Money) {
	if total := a.grant.Spent + cost; total > 0 {
		a.worker.cfg.Jobs.AddCost(a.worker.life, a.grant.Job, total, a.worker.policy().Queue.KeepResults)
	}
}
