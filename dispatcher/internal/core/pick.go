package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
)

// arbiterLifetime is how long a limiter goes on counting shares after queues last competed for it.
const arbiterLifetime = time.Minute

// A candidate is the head of a queue, with the target that it would go to now.
type candidate struct {
	job    *job
	queue  *queue
	source *fair.Queue[*job]
	target *target
	share  fair.Share
	need   tokenNeed
	passed int // how many limiters it has got through
}

func (c *Core) newCandidate(j *job, t *target, source *fair.Queue[*job]) candidate {
	return candidate{job: j, queue: j.queue, source: source, target: t, share: c.share(j), need: t.need(c.now, j)}
}

// pickNext takes the round's candidates through the limiters, narrowest first, and returns the one that passes all, or nil.
//
// At each limiter only the candidate that is first in fair order may try. While that one waits
// for tokens nobody else passes, or a stream of small jobs would starve a large one.
func (c *Core) pickNext() *candidate {
	for level := range limiterCount {
		for i := range c.candidates {
			if cand := &c.candidates[i]; cand.passed == level {
				c.compete(cand, cand.target.limiters[level])
			}
		}
		for i := range c.candidates {
			cand := &c.candidates[i]
			switch lim := cand.target.limiters[level]; {
			case cand.passed != level || lim.limited && lim.best != cand:
			case c.reached(c.tokensAt(cand, lim)):
				cand.passed++
			default:
				lim.blockedRound = c.round
			}
		}
	}
	if c.workerSlots.round != c.round {
		return nil
	}
	return c.workerSlots.best
}

// tokensAt returns when a limiter has the tokens for a candidate.
func (c *Core) tokensAt(cand *candidate, lim *limiter) moment {
	if cand.queue.yields {
		return lim.tokens.SaveFor(c.now, cand.need)
	}
	return lim.tokens.ReadyAt(cand.need)
}

// compete makes a candidate the limiter's best of this round, if it comes before the best so far.
func (c *Core) compete(cand *candidate, lim *limiter) {
	if !lim.limited {
		return
	}
	if lim.round != c.round {
		lim.round, lim.best = c.round, cand
		return
	}
	contest := lim.contestOf(cand.queue)
	contest.at = c.now
	if contest.arbiter == nil {
		contest.arbiter = &fair.Arbiter{}
	}
	if cand.precedes(lim.best, contest.arbiter) {
		lim.best = cand
	}
}

func (cand *candidate) precedes(other *candidate, arbiter *fair.Arbiter) bool {
	if cand.job.user == other.job.user {
		return cand.share.Rank(cand.job.seq) < other.share.Rank(other.job.seq)
	}
	if order := arbiter.Compare(cand.share, other.share); order != 0 {
		return order < 0
	}
	return cand.queue.lastServed < other.queue.lastServed
}

// chargeAcrossQueues keeps the order fair where several queues share a limiter. The winner's owner is
// charged in the queues that lost as well, so that spreading a flood over several models gains nothing.
func (c *Core) chargeAcrossQueues(winner *candidate, a *runningAttempt) {
	winner.queue.lastServed = c.round
	for level, lim := range winner.target.limiters {
		arbiter := lim.contestOf(winner.queue).arbiter
		if arbiter == nil {
			continue
		}
		cost := lim.cost(a.demand)
		var keys, users float64
		for i := range c.candidates {
			cand := &c.candidates[i]
			if cand.target.limiters[level] != lim {
				continue
			}
			k, u := cand.source.WaitingWeights(winner.share.Key)
			keys, users = keys+k, users+u
			if cand.passed == level && cand.queue != winner.queue.lineFor { // that one has charged for it already
				cand.source.ChargeForOther(winner.share, cost)
			}
		}
		arbiter.Serve(winner.share, cost, keys, users)
		a.arbiters[level] = arbiter
	}
}
