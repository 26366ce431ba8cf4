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
	home := c.homeIn(j, q, serving)
	if topRank, _ := c.ranksOf(serving); home != nil && j.history == nil && home.spec.Rank == topRank && c.waitFor(j, home) == 0 {
		return home, 0 // as the rest would find, after a look at every member
	}
	options := c.optionsFor(j, q, serving, home)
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

	if home != nil {
		limit := min(max(time.Duration(j.input)*homeWaitPerToken, minHomeWait), maxHomeWait)
		i := slices.IndexFunc(options, func(o option) bool { return o.target == home })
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

// homeIn returns the member that has a job's conversation, if the job may go there and the conversation is not hot.
func (c *Core) homeIn(j *job, q *queue, serving *target) *target {
	h := c.homeOf(j, serving)
	if h == nil || h.hot() {
		return nil
	}
	t := c.targets[targetID{serving.id.model, h.member}]
	if t == serving || slices.Contains(q.targets, t) && c.servesBeside(q, serving, t) {
		return t
	}
	return nil
}

// ranksOf returns the best and the worst rank in a member's pool.
func (c *Core) ranksOf(member *target) (best, worst int) {
	pool := c.models[member.id.model]
	return pool[0].spec.Rank, pool[len(pool)-1].spec.Rank
}

// optionsFor returns the members that are in service for a job. The slice is valid until the next call.
//
// It leaves out those that cannot be chosen: a member with a line loses to any free one, unless it
// is the job's home, has a better rank, or the free one has failed the job.
func (c *Core) optionsFor(j *job, q *queue, serving, home *target) []option {
	c.options = c.options[:0]
	_, worstRank := c.ranksOf(serving)
	for _, t := range q.targets {
		if t.inLine > 0 && t != home && t.spec.Rank == worstRank && j.history == nil {
			continue
		}
		if t == serving || c.servesBeside(q, serving, t) {
			c.options = append(c.options, option{t, c.waitFor(j, t), j.history != nil && j.historyAt(t.idFor(j)) != nil})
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
		at = max(at, t.tokensReadyAt(&need))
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

func (t *target) tokensReadyAt(need *tokenNeed) (at moment) {
	for _, lim := range t.limiters {
		if lim.paced {
			at = max(at, lim.tokens.ReadyAt(*need))
		}
	}
	return at
}

func (t *target) countsTokens() bool {
	return limitsTokens(&t.spec.Limits) || limitsTokens(&t.spec.Provider.Limits) || limitsTokens(&t.spec.Shared)
}

// leastLoaded prefers a member that is free now, then the one whose own limits are least used, then the one with the fewest attempts.
func (c *Core) leastLoaded(j *job, options []option) (best option) {
	d := options[0].demand(c.now, j)
	attempts := func(o option) float64 { return float64(o.running) + o.recentAttempts.value(c.now) }
	best = options[0]
	bestLoad := best.load(c.now, 1, d)
	for _, o := range options[1:] {
		if o.wait > best.wait {
			continue
		}
		load := o.load(c.now, 1, d)
		if o.wait < best.wait || load < bestLoad || load == bestLoad && attempts(o) < attempts(best) {
			best, bestLoad = o, load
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
