package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A call is a running attempt, with all that it took, so that each part can be given back or corrected.
type runningAttempt struct {
	id          attempt.ID
	job         *job
	model       string
	target      *target
	limiters    [limiterCount]*limiter // the lane's may change with the policy
	size        work.Size
	started     moment
	sentContent bool

	// An adopted call has none of the rest: it took them in another term.
	turns      [limiterCount]pace.Turn
	need       pace.Need
	mark       pace.Mark
	pass       breaker.Pass
	share      fair.Share
	demand     demand
	arbiters   [limiterCount]*fair.Arbiter
	source     *fair.Queue[*job]
	costTarget *target // whose limits queue reckons in
	charged    float64
}

// start turns a waiting job into a running one.
func (c *Core) start(j *job, l *target, call *runningAttempt) {
	c.stopWaiting(j)
	call.job, call.target, call.limiters = j, l, l.limiters
	call.model, call.size, call.started = l.modelFor(j), j.size(), c.now
	past := j.ensureHistory()
	past.running, past.waitsForHolds = call, false
	c.running.Put(call.id, call)
	l.running++
	for _, g := range call.limiters {
		g.running++
	}
}

// release frees what a call held, and corrects what it was charged.
func (c *Core) release(call *runningAttempt, o attempt.Outcome) {
	c.running.Delete(call.id)
	l := call.target
	l.running--
	l.lastUsed = c.now
	for _, g := range call.limiters {
		g.running--
	}
	if call.source == nil {
		return
	}
	used := demand{tokens: l.countedTokens(call.size, call.need.Reserved, o), seconds: cmp.Or(o.Took, c.now-call.started).Seconds()}
	served := 1.0
	if o.Verdict == attempt.Returned || o.Verdict == attempt.Throttled {
		served = 0
		call.source.Undo(call.share, call.charged)
	} else {
		call.source.Settle(call.share, call.costTarget.cost(used)-call.charged)
	}
	for i, g := range call.limiters {
		g.tokens.Correct(c.now, call.need, used.tokens)
		if o.Verdict == attempt.Returned {
			g.requests.GiveBack(call.turns[i])
		}
		if referee := call.arbiters[i]; referee != nil {
			referee.Settle(call.share, served*g.cost(used)-g.cost(call.demand))
		}
	}
}

// BeginTerm says that this process now leads. All that it thought running is queued again, for Adopt
// to put right. Unless fresh says that nobody has ever granted, no gate has any credit.
// Breakers, pauses, lowered paces and token debts start from last.
func (c *Core) BeginTerm(now time.Time, epoch uint64, fresh bool, last []status.Model) {
	c.advance(now)
	c.lastAttempt.Epoch = epoch
	var calls []*runningAttempt
	for _, call := range c.running.All() {
		calls = append(calls, call)
	}
	slices.SortFunc(calls, func(a, b *runningAttempt) int { return cmp.Compare(a.job.seq, b.job.seq) })
	for _, call := range calls {
		if c.detach(call) {
			c.requeue(call.job, 0)
		}
		c.release(call, attempt.Outcome{Verdict: attempt.Interrupted})
	}
	c.endHoldWaits()
	c.breakerChanges, c.tripped, c.shortfalls = nil, nil, nil

	states := make(map[string]status.Model, len(last))
	for _, s := range last {
		if c.policy.Model(s.Name) != nil && (c.targets[s.Name] != nil || c.wildcardTargets < maxWildcardTargets) {
			states[c.target(s.Name).name] = s
		}
	}
	for name, l := range c.targets {
		s := states[name]
		l.breaker.Restore(s.Breaker, c.now+s.OpenFor)
		l.throttle.Restore(c.now, s.ThrottledFor, s.RPM)
		l.health.lastError = s.LastError
		if s.Breaker == status.Open {
			c.tripped = append(c.tripped, l)
		}
		if !fresh {
			l.limiters[targetLimiter].drain(c.now, s.TokenDebt)
			l.limiters[providerLimiter].drain(c.now, s.ProviderTokenDebt)
		}
	}
}

// Adopt counts a call that a worker is already making. It reports false if
// the job is unknown, runs under another attempt, or is done with this one.
func (c *Core) Adopt(now time.Time, running attempt.Running) bool {
	c.advance(now)
	j := c.jobs.Get(running.Job)
	if j == nil {
		return false
	}
	if call := j.running(); call != nil {
		call.sentContent = call.sentContent || call.id == running.Attempt && running.Spoke
		return call.id == running.Attempt
	}
	if j.history != nil && j.history.reported == running.Attempt || c.running.Get(running.Attempt) != nil {
		return false
	}
	model := cmp.Or(running.Fallback, j.model())
	c.chain(j) // makes its lanes
	l := cmp.Or(c.targets[model], c.targets[policy.Wildcard])
	if l == nil { // the model has left the policy, but the call still takes a slot
		l = &target{name: model, limiters: [limiterCount]*limiter{{}, {}, c.workerSlots}, breaker: breaker.New()}
	}
	call := &runningAttempt{id: running.Attempt, sentContent: running.Spoke, mark: l.throttle.Next(c.now)}
	if l.breaker.State() == status.Closed {
		call.pass = l.breaker.Take()
	}
	c.start(j, l, call)
	call.model = model
	j.history.attempts = max(j.history.attempts, 1)
	return true
}

// detach parts a job from its call, and reports whether the job is unfinished, and so waits again.
func (c *Core) detach(call *runningAttempt) bool {
	j := call.job
	j.history.running = nil
	if c.jobs.Get(j.id) != j {
		return false
	}
	j.since += c.now - call.started
	c.counts.startWaiting(j)
	return true
}

// requeue puts a waiting job back on a route, after a backoff.
func (c *Core) requeue(j *job, backoff time.Duration) {
	switch {
	case j.cancelled() || j.history.problem != nil:
		c.timers.Set(j, c.now)
	case backoff > 0:
		j.history.retryAt = c.now + backoff
		c.timers.Set(j, min(j.history.retryAt, j.deadline()))
	default:
		if j.history.problem = c.place(j); j.history.problem != nil {
			c.timers.Set(j, c.now)
		}
	}
}
