package core

import (
	"cmp"
	"math"
	"slices"
)

// Jobs that yield have queues of their own, which take part in no ordinary round. When such a round
// has nothing to grant, a spare round follows. In it a job may take only what leaves headroom at each limiter:
// most of its burst of requests and of tokens (see package pace), and some of its slots (see lending.go).

// A claim is what the ordinary jobs that are waiting want of a limiter. It holds for one spare round.
type claim struct {
	round   uint64
	request moment // when the first of them can use its next turn
	tokens  bool   // one of them waits for its tokens
}

// runSpareRound grants at most one attempt to a job that yields.
func (c *Core) runSpareRound() {
	c.round++
	c.candidates = c.candidates[:0]
	for _, q := range c.activeQueues {
		if !q.yields {
			c.stakeClaims(q)
		}
	}
	for _, q := range c.activeQueues {
		if q.yields {
			c.nominate(q)
		}
	}
	if winner := c.pickNext(); winner != nil {
		c.grant(winner)
	}
	clear(c.candidates)
}

// stakeClaims claims the limiters of every target that the next job of an ordinary queue may go to.
// That job waits for one limit, but it must not then find that background work has taken another.
func (c *Core) stakeClaims(q *queue) {
	head, ok := q.jobs.Head()
	if !ok {
		return
	}
	serving := c.serving(q)
	overdue, anyOverdue := q.overdue.Head()
	for _, t := range q.targets {
		switch {
		case serving != nil && (t == serving || c.servesBeside(q, serving, t)):
			c.stakeClaim(head, t)
		case anyOverdue && c.inService(t, q.standingAt(t), q.fallbackAfter):
			c.stakeClaim(overdue, t)
		}
	}
}

func (c *Core) stakeClaim(j *job, t *target) {
	need := t.need(c.now, j)
	leavesAt := max(c.now, t.readyAt(), t.tokensReadyAt(&need))
	for _, lim := range t.limiters {
		if lim.claim.round != c.round {
			lim.claim = claim{round: c.round, request: never}
		}
		lim.claim.request = min(lim.claim.request, leavesAt)
		lim.claim.tokens = lim.claim.tokens || !c.reached(lim.tokens.ReadyAt(need))
	}
}

// claimed reports whether an attempt that left now would delay an ordinary job that is waiting.
func (c *Core) claimed(lim *limiter) bool {
	return lim.claim.round == c.round && (lim.claim.tokens || lim.requests.ReadyAfter(c.now) > lim.claim.request)
}

// spareAt returns when a target has a request and a slot to spare; never if something else must happen first.
func (c *Core) spareAt(t *target) moment {
	if c.slots == 0 {
		return never
	}
	at := t.throttle.ReadyAt()
	for _, lim := range t.limiters {
		if c.claimed(lim) {
			return never
		}
		at = max(at, lim.requests.SpareAt(), lim.spareSlotAt(c.now))
	}
	return at
}

// nominateForSpare makes the head of a queue that yields a candidate, if a target has capacity to spare.
// It reports false if it has set the job's owner aside, for want of money.
func (c *Core) nominateForSpare(j *job, q *queue, t *target) bool {
	if t.inPool() && len(q.targets) > 1 {
		t = c.chooseSpareMember(j, q, t)
	}
	if _, ok := c.holdFor(j, t, q.jobs); !ok {
		return false
	}
	if c.reached(c.spareAt(t)) {
		c.candidates = append(c.candidates, c.newCandidate(j, t, q.jobs))
	}
	return true
}

// chooseSpareMember is chooseMember for a job that yields. It joins no line, where it would stand before ordinary jobs.
func (c *Core) chooseSpareMember(j *job, q *queue, serving *target) *target {
	c.options = c.options[:0]
	bestRank := math.MaxInt
	for _, t := range q.targets {
		if t != serving && !c.servesBeside(q, serving, t) {
			continue
		}
		o := option{t, c.spareWait(j, t), j.historyAt(t.idFor(j)) != nil}
		if o.wait <= rankWait {
			bestRank = min(bestRank, t.spec.Rank)
		}
		c.options = append(c.options, o)
	}
	options := slices.DeleteFunc(c.options, func(o option) bool { return o.spec.Rank > bestRank })
	if slices.ContainsFunc(options, func(o option) bool { return o.wait == 0 && !o.hasFailed }) {
		options = slices.DeleteFunc(options, func(o option) bool { return o.wait > 0 || o.hasFailed })
		home := c.homeIn(j, q, serving)
		if slices.ContainsFunc(options, func(o option) bool { return o.target == home }) {
			return home
		}
		return c.leastLoaded(j, options).target
	}
	return slices.MinFunc(options, func(a, b option) int { return cmp.Compare(a.wait, b.wait) }).target
}

// spareWait returns how long it is until a member has spare capacity for a job, and asks to be woken then.
func (c *Core) spareWait(j *job, t *target) moment {
	at := c.spareAt(t)
	if t.countsTokens() {
		need := t.need(c.now, j)
		for _, lim := range t.limiters {
			at = max(at, lim.tokens.SaveFor(c.now, need))
		}
	}
	if c.reached(at) {
		return 0
	}
	return at - c.now
}
