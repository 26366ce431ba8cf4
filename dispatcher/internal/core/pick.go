package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
)

// refereeLife is how long a gate goes on counting shares after routes last competed for it.
const arbiterLifetime = time.Minute

// An offer is the head of a route, bidding for a lane that has room.
type candidate struct {
	job    *job
	queue  *queue
	source *fair.Queue[*job]
	target *target
	share  fair.Share
	need   pace.Need
	passed int // how many gates it has got through
}

func (c *Core) newCandidate(j *job, l *target, q *fair.Queue[*job]) candidate {
	return candidate{job: j, queue: j.queue, source: q, target: l, share: c.share(j), need: l.need(j.size())}
}

// contest takes the round's offers through the gates, and returns the one that passes all, or nil.
// A gate lets only the best claim try, and stays shut while that one waits for
// tokens. So small calls cannot starve a large one.
func (c *Core) pickNext() *candidate {
	for level := range limiterCount {
		for i := range c.candidates {
			if o := &c.candidates[i]; o.passed == level {
				c.compete(o, o.target.limiters[level])
			}
		}
		for i := range c.candidates {
			o := &c.candidates[i]
			switch g := o.target.limiters[level]; {
			case o.passed != level || g.limited && g.best != o:
			case c.reached(g.tokens.ReadyAt(o.need)):
				o.passed++
			default:
				g.blockedRound = c.round
			}
		}
	}
	if c.workerSlots.round != c.round {
		return nil
	}
	return c.workerSlots.best
}

func (c *Core) compete(o *candidate, g *limiter) {
	if !g.limited {
		return
	}
	if g.round != c.round {
		g.round, g.best = c.round, o
		return
	}
	if g.lastContended = c.now; g.arbiter == nil {
		g.arbiter = &fair.Arbiter{}
	}
	if o.precedes(g.best, g.arbiter) {
		g.best = o
	}
}

func (o *candidate) precedes(other *candidate, referee *fair.Arbiter) bool {
	if o.job.user == other.job.user {
		return o.job.seq < other.job.seq
	}
	if order := referee.Compare(o.share, other.share); order != 0 {
		return order < 0
	}
	return o.queue.lastServed < other.queue.lastServed
}

// chargeContest charges the winner at each gate that is fought over, and in the queues
// that it beat there. So spreading a flood over several models gains it nothing.
func (c *Core) chargeAcrossQueues(winner *candidate, call *runningAttempt) {
	winner.queue.lastServed = c.round
	for level, g := range winner.target.limiters {
		if g.arbiter == nil {
			continue
		}
		cost := g.cost(call.demand)
		var keys, users float64
		for i := range c.candidates {
			o := &c.candidates[i]
			if o.target.limiters[level] != g {
				continue
			}
			k, u := o.source.WaitingWeights(winner.share.Key)
			keys, users = keys+k, users+u
			if o.passed == level {
				o.source.ChargeForOther(winner.share, cost)
			}
		}
		g.arbiter.Serve(winner.share, cost, keys, users)
		call.arbiters[level] = g.arbiter
	}
}
