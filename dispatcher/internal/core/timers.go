package core

import (
	"github.com/sluice/sluice/internal/apierror"
)

// fireTimers deals with the jobs whose max_wait, fallback_after or backoff is over.
// It leaves half of a Dispatch's work for grants.
func (c *Core) fireTimers() {
	for c.timers.Len() > 0 {
		j, due := c.timers.First()
		if due > c.now || c.stepWork >= maxWork/2 {
			return
		}
		c.stepWork++
		switch {
		case j.cancelled():
			c.abandon(j, apierror.Newf(apierror.JobCancelled, "An operator cancelled this job while it was queued."))
		case j.history != nil && j.history.problem != nil:
			c.abandon(j, j.history.problem)
		case c.now >= j.expiry():
			c.abandon(j, c.expired(j))
		case j.queue != nil && j.history == nil:
			c.setTimer(j)
		default: // its history may have changed its plan
			c.dequeue(j)
			if problem := c.place(j); problem != nil {
				c.abandon(j, problem)
			}
		}
	}
}

// abandon gives up on a waiting job.
func (c *Core) abandon(j *job, problem *apierror.Problem) {
	abandoned := Abandoned{Job: j.id, Problem: problem, Cause: j.causeOf(problem), Waited: c.now - j.since, LastWait: c.waitOf(j)}
	if j.history != nil {
		abandoned.Attempts, abandoned.Spent = j.history.attempts, j.history.spent
		if past := c.providersOwnError(j, problem); past != nil {
			abandoned.Problem, abandoned.Refusal = nil, &past.last
			if t := c.targets[past.id]; t != nil {
				abandoned.Provider = t.spec.Provider.Name
			}
		}
	}
	if problem.Code == apierror.BudgetExceeded {
		b, hold := c.unaffordable(j)
		c.noteShortage(j, b.ID, hold, true)
	}
	c.step.Abandoned = append(c.step.Abandoned, abandoned)
	c.forget(j)
}
