package core

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/apierror"
)

// plan returns the targets that a job may take, money aside, in order of preference; or else why there are none.
// A target that has failed it for long enough comes last, and not at all while its backoff lasts.
// The slice is valid until the next plan.
func (c *Core) plan(j *job) ([]*target, *apierror.Problem) {
	chain := c.chain(j)
	if len(chain) == 0 {
		return nil, modelGone(j)
	}
	account := j.class.Value().account
	if account != "" && !slices.ContainsFunc(chain, func(t *target) bool { return t.spec.Provider.Name == account }) {
		return nil, accountGone(j)
	}
	size, route, targets, untried := j.size(), j.route(), c.planned[:0], 0
	for _, t := range chain {
		if j.history == nil && account == "" { // nearly every job, and a pool makes this loop long
			if size.At(route, t.spec).Fits(t.spec) {
				targets = append(targets, t)
			}
			continue
		}
		switch past := j.historyAt(t.idFor(j)); {
		case account != "" && account != t.spec.Provider.Name && !route.Translates(t.spec), j.passesOver(t):
		case !size.At(route, t.spec).Fits(t.spec), j.resume() != nil && !t.spec.Prefill, c.ruledOut(j, past):
		case past != nil && (c.tried(past) || c.now >= c.movesOnAt(j, past)): // better than waiting for one that is down
			targets = append(targets, t)
		default:
			targets = slices.Insert(targets, untried, t)
			untried++
		}
	}
	if j.history != nil {
		targets = c.withoutRestingMembers(j, c.orderLastResorts(j, targets, untried))
	}
	c.planned = targets
	if len(targets) == 0 {
		return nil, c.noTargetLeft(j, chain)
	}
	return targets, nil
}

// orderLastResorts sorts the targets from first on, which a job has moved on from, by how long ago each failed it.
// It leaves out those whose backoff lasts, unless nothing else is left.
func (c *Core) orderLastResorts(j *job, targets []*target, first int) []*target {
	past := func(t *target) *targetHistory { return j.historyAt(t.idFor(j)) }
	resting := func(t *target) bool { return c.now < past(t).retryAt }
	last := targets[first:]
	slices.SortStableFunc(last, func(a, b *target) int { return cmp.Compare(past(a).lastAt, past(b).lastAt) })
	if first == 0 && !slices.ContainsFunc(last, func(t *target) bool { return !resting(t) }) {
		return targets
	}
	return append(targets[:first], slices.DeleteFunc(last, resting)...)
}

// place puts a waiting job in its queue, or says why it must be abandoned.
func (c *Core) place(j *job) *apierror.Problem {
	targets, problem := c.plan(j)
	if problem != nil {
		if c.park(j, problem) {
			return nil
		}
		return problem
	}
	q := c.queueFor(j, targets)
	if problem := c.cannotLeaveInTime(j, q); problem != nil {
		return problem
	}
	c.enqueue(j, q)
	return nil
}

// cannotLeaveInTime refuses a new sync job that could not leave in time even if its user had the whole chain to itself.
func (c *Core) cannotLeaveInTime(j *job, q *queue) *apierror.Problem {
	expiry := j.expiry()
	if j.async() || j.class.Value().urgent || j.history != nil || expiry == never || expiry <= c.now {
		return nil
	}
	turns, ahead := 0.0, q.jobs.Ahead(c.share(j))
	for _, t := range q.targets {
		turns += min(t.limiters[targetLimiter].requests.Available(c.now, expiry), t.limiters[providerLimiter].requests.Available(c.now, expiry))
		if float64(ahead) < turns {
			return nil
		}
	}
	return tooFarBack(j, ahead).After(c.retryAfter(q, ahead+1-int(turns)))
}

// replan moves, parks or abandons the head of a queue if the policy, its budgets or a breaker have changed its plan. It reports whether it did.
func (c *Core) replan(j *job) bool {
	if j.queue.lineFor != nil && c.keepsPlan(j) {
		return false
	}
	targets, problem := c.affordablePlan(j)
	if problem != nil {
		switch {
		case j.history != nil && j.backoffEnds() > c.now: // the plan lacks a target that it may yet afford
			c.dequeue(j)
			c.timers.Set(j, min(j.backoffEnds(), j.expiry()))
		case !c.park(j, problem):
			c.abandon(j, problem)
		}
		return true
	}
	q := c.queueFor(j, targets)
	if !j.async() && c.needsOperator(q) {
		c.abandon(j, accountsRefuse(q.targets))
		return true
	}
	if q == j.queue || c.staysInLine(j, q) {
		return false
	}
	c.dequeue(j)
	c.enqueue(j, q)
	return true
}
