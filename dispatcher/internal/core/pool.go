package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/internal/status"
)

const (
	// A job waits for its conversation's member for between minHomeWait and maxHomeWait: the longer
	// its prompt, the more a cold cache costs.
	minHomeWait      = time.Second
	maxHomeWait      = 4 * time.Second
	homeWaitPerToken = 100 * time.Microsecond
	// rankWait is how soon a member must be free to count as having room. A paced one is busy between any two attempts.
	rankWait = 250 * time.Millisecond
)

// An option is a member of a pool that a job could go to.
type option struct {
	*target

	wait      time.Duration // until the job could leave for it: an estimate, and 0 only if it can now
	hasFailed bool          // this job
}

// servesBeside reports whether t is another member of the pool that serves a queue, and in service.
func (c *Core) servesBeside(q *queue, serving, t *target) bool {
	return t != serving && t.id.model == serving.id.model && c.inService(t, q.standingAt(t), q.fallbackAfter) && !c.betterProbeWaits(q, t)
}

// chooseMember decides where the head of a queue goes, within the pool of the target that serves that queue.
//
// While no member is free, the job stays at the head, and the result is the member that it would try first, or nil.
// Once one is, the job takes its conversation's member, or else the least loaded of the best rank that has room.
// If that one is not the free one, lineWait says for how long the job may wait in line for it.
func (c *Core) chooseMember(j *job, q *queue, serving *target) (chosen *target, lineWait time.Duration) {
	options := c.optionsFor(j, q, serving)
	if !slices.ContainsFunc(options, func(o option) bool { return o.wait == 0 }) {
		options = slices.DeleteFunc(options, func(o option) bool { return o.inLine > 0 })
		if len(options) == 0 {
			return nil, 0
		}
		return slices.MinFunc(options, func(a, b option) int { return cmp.Compare(a.wait, b.wait) }).target, 0
	}
	if slices.ContainsFunc(options, func(o option) bool { return o.wait == 0 && !o.hasFailed }) {
		options = slices.DeleteFunc(options, func(o option) bool { return o.hasFailed })
	}
	mayWait := func(o option, limit time.Duration) bool {
		return o.wait == 0 || o.wait <= limit && q.standingAt(o.target) == inTheClear && (j.history == nil || !j.history.waitedInLine)
	}
	bestRank := math.MaxInt
	for _, o := range options {
		if mayWait(o, rankWait) {
			bestRank = min(bestRank, o.spec.Rank)
		}
	}

	if h := c.homeOf(j, serving); h != nil && !h.hot() {
		limit := min(max(time.Duration(j.input)*homeWaitPerToken, minHomeWait), maxHomeWait)
		i := slices.IndexFunc(options, func(o option) bool { return o.id.member == h.member })
		if i >= 0 && options[i].spec.Rank <= bestRank && mayWait(options[i], limit) {
			return options[i].after(limit)
		}
	}
	options = slices.DeleteFunc(options, func(o option) bool { return o.spec.Rank != bestRank || !mayWait(o, rankWait) })
	return c.leastLoaded(j, options).after(rankWait)
}

// after returns the member, and the limit unless it is free now.
func (o option) after(limit time.Duration) (*target, time.Duration) {
	if o.wait == 0 {
		return o.target, 0
	}
	return o.target, limit
}

// optionsFor returns the members that are in service for a job. The slice is valid until the next call.
func (c *Core) optionsFor(j *job, q *queue, serving *target) []option {
	c.options = c.options[:0]
	for _, t := range q.targets {
		if t == serving || c.servesBeside(q, serving, t) {
			c.options = append(c.options, option{t, c.waitFor(j, t), j.historyAt(t.idFor(j)) != nil})
		}
	}
	return c.options
}

// waitFor estimates how long it is until a job could leave for a member, behind those in its line.
func (c *Core) waitFor(j *job, t *target) time.Duration {
	at, ahead := t.readyAt(), t.inLine
	if excess, _ := c.overShareAt(j, t); at == never || excess != withinShare || c.slots == 0 {
		at, ahead = c.now, ahead+1 // an attempt must end first
	}
	if t.countsTokens() {
		need := t.need(c.now, j)
		for _, lim := range t.limiters {
			at = max(at, lim.tokens.ReadyAt(need))
		}
	}
	if at > c.now && t.inLine == 0 {
		c.wakeAt(at)
	}
	wait := max(0, at-c.now)
	if ahead > 0 {
		wait += max(1, fromSeconds(float64(ahead)*t.cost(t.demand(c.now, j))))
	}
	return wait
}

func (t *target) countsTokens() bool {
	return limitsTokens(&t.spec.Limits) || limitsTokens(&t.spec.Provider.Limits) || limitsTokens(&t.spec.Shared)
}

// leastLoaded prefers a member that is free now, then the one whose own limits are least used, then the one with the fewest attempts.
func (c *Core) leastLoaded(j *job, options []option) (best option) {
	d := options[0].demand(c.now, j)
	var bestScore [3]float64
	for i, o := range options {
		score := [...]float64{o.wait.Seconds(), o.load(c.now, 1, d), float64(o.running) + o.recentAttempts.value(c.now)}
		if i == 0 || slices.Compare(score[:], bestScore[:]) < 0 {
			best, bestScore = o, score
		}
	}
	return best
}

// load returns the part of a member's own scarcest limit that is in use, counting so many further attempts.
func (t *target) load(now moment, further int, d demand) float64 {
	return max(t.limiters[targetLimiter].load(now, further, d), t.limiters[providerLimiter].load(now, further, d))
}

// withoutRestingMembers leaves out of a plan the members at which a job's backoff lasts, if their pool has another for it.
func (c *Core) withoutRestingMembers(j *job, targets []*target) []*target {
	resting := func(t *target) bool {
		past := j.historyAt(t.idFor(j))
		return t.inPool() && past != nil && c.now < past.retryAt
	}
	if !slices.ContainsFunc(targets, resting) {
		return targets
	}
	all := slices.Clone(targets)
	return slices.DeleteFunc(targets, func(t *target) bool {
		return resting(t) && slices.ContainsFunc(all, func(other *target) bool { return other.id.model == t.id.model && !resting(other) })
	})
}

// leavePools opens the breakers of a provider's other members as t's has opened, since its key or its credit serves them all.
func (c *Core) leavePools(t *target) {
	for _, other := range c.targets {
		if other.inPool() && other.spec.Provider.Name == t.spec.Provider.Name && other.breaker.State() == status.Closed {
			other.breaker.Restore(c.now, status.Open, t.breaker.Until(), t.breaker.EarlyProbeAt())
			other.coverage = breaker.Coverage{Everyone: t.coverage.Everyone, Owners: slices.Clone(t.coverage.Owners)}
			other.accountAtFault, other.accountFailedAt, other.health.lastError = true, c.now, t.health.lastError
			c.tripped = append(c.tripped, other)
		}
	}
}

// returnToPools ends the cooldowns of the members that were out for a fault of t's account, since t has been answered.
func (c *Core) returnToPools(t *target) {
	for _, other := range c.tripped {
		if other.accountAtFault && other.spec.Provider.Name == t.spec.Provider.Name && other.breaker.State() == status.Open {
			other.breaker.Restore(c.now, status.Open, c.now, c.now)
		}
	}
}
