package core

import (
	"slices"

	"github.com/sluice/sluice/internal/apierror"
)

// plan returns the lanes that a job may take, money aside, in order of preference; or else why there are none.
// The slice is valid until the next plan.
func (c *Core) plan(j *job) ([]*target, *apierror.Problem) {
	chain := c.chain(j)
	if len(chain) == 0 {
		return nil, modelGone(j)
	}
	size, lanes, fresh := j.size(), c.planned[:0], 0
	for _, l := range chain {
		switch r := j.historyAt(l.modelFor(j)); {
		case !size.Fits(l.spec), j.resume() != nil && !l.spec.Prefill, c.ruledOut(j, r):
		case c.tried(r): // an async job would rather go back here than wait for a model that is down
			lanes = append(lanes, l)
		default:
			lanes = slices.Insert(lanes, fresh, l)
			fresh++
		}
	}
	c.planned = lanes
	if len(lanes) == 0 {
		return nil, noModelLeft(j)
	}
	return lanes, nil
}

func (c *Core) maxAttempts() int { return max(1, c.policy.Retry.Attempts) }

// tried reports whether a job has had its attempts at a model.
func (c *Core) tried(r *targetHistory) bool { return r != nil && r.tries >= c.maxAttempts() }

// ruledOut reports whether a job may never go to a model again. Failures that cost nothing never rule out an async job.
func (c *Core) ruledOut(j *job, r *targetHistory) bool {
	return r != nil && (r.unfit || r.billed >= c.maxAttempts() || !j.async() && c.tried(r))
}

// admit puts a waiting job on its route, or says why it must end.
func (c *Core) place(j *job) *apierror.Problem {
	lanes, problem := c.plan(j)
	if problem != nil {
		return problem
	}
	r := c.queueFor(j, lanes)
	if problem := c.cannotMeetDeadline(j, r); problem != nil {
		return problem
	}
	c.enqueue(j, r)
	return nil
}

// hopeless refuses a new sync job that could not leave in time even if its user had the whole chain to itself.
func (c *Core) cannotMeetDeadline(j *job, r *queue) *apierror.Problem {
	deadline := j.deadline()
	if j.async() || j.history != nil || deadline == never || deadline <= c.now {
		return nil
	}
	room := 0.0
	for _, l := range r.targets {
		room += min(l.limiters[targetLimiter].requests.Room(c.now, deadline), l.limiters[providerLimiter].requests.Room(c.now, deadline))
	}
	ahead := r.jobs.Queued(c.share(j))
	if float64(ahead) < room {
		return nil
	}
	return tooFarBack(j, ahead).After(c.retryAfter(r, ahead+1-int(room)))
}

// reroute moves or ends the head of a route if its policy or money have changed. It reports whether it did.
func (c *Core) replan(j *job) bool {
	lanes, problem := c.plan(j)
	if problem == nil {
		lanes, problem = c.affordable(j, lanes)
	}
	if problem != nil {
		c.abandon(j, problem)
		return true
	}
	r := c.queueFor(j, lanes)
	if r == j.queue {
		return false
	}
	c.dequeue(j)
	c.enqueue(j, r)
	return true
}

// fireTimers deals with the jobs whose wait, patience or backoff is over. It leaves half of a Dispatch's work for grants.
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
		case c.now >= j.deadline():
			c.abandon(j, c.expired(j))
		case j.queue != nil:
			c.setTimer(j)
		default:
			if problem := c.place(j); problem != nil {
				c.abandon(j, problem)
			}
		}
	}
}

// end gives up on a waiting job.
func (c *Core) abandon(j *job, problem *apierror.Problem) {
	end := Abandoned{Job: j.id, Problem: problem, Waited: c.now - j.since}
	if j.history != nil {
		end.Attempts, end.Spent = j.history.attempts, j.history.spent
		if refusal := j.refusal(); refusal != nil && problem.Code == apierror.ProviderUnavailable {
			end.Problem, end.Refusal = nil, refusal
		}
	}
	c.step.Abandoned = append(c.step.Abandoned, end)
	c.forget(j)
}
