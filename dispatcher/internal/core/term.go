package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

// BeginTerm makes this core the active one. Whatever it believed to be running is queued again;
// Adopt then puts back the attempts that workers really have.
//
// Breakers, pauses, lowered paces and token debts continue from last, the previous dispatcher's final
// status. That dispatcher may just have used each burst, so limiters start empty unless this is the first term.
func (c *Core) BeginTerm(now time.Time, epoch uint64, first bool, last []status.Model) {
	c.advance(now)
	c.lastAttempt.Epoch, c.waits.grantingSince = epoch, never
	var running []*runningAttempt
	for _, a := range c.running.All() {
		running = append(running, a)
	}
	slices.SortFunc(running, func(a, b *runningAttempt) int { return cmp.Compare(a.job.seq, b.job.seq) })
	for _, a := range running {
		if c.detach(a) {
			c.requeue(a.job, 0)
		}
		c.release(a, attempt.Outcome{Verdict: attempt.Interrupted})
	}
	c.endHoldWaits()
	c.breakerChanges, c.accountFaults, c.tripped, c.shortfalls = nil, nil, nil, nil

	states := make(map[targetID]status.Model, len(last))
	for _, s := range last {
		if c.policy.Model(s.Name) != nil && c.mayTrack(s.Name) {
			id := c.targetsOf(s.Name)[0].id
			if s.Member != nil {
				id.member = s.Member.Name
			}
			states[id] = s
		}
	}
	for id, t := range c.targets {
		s := states[id]
		c.restoreBreaker(t, s)
		t.throttle.Restore(c.now, s.ThrottledFor, s.RPM, s.ProbeIn)
		t.health.lastError = s.LastError
		if !first {
			t.limiters[targetLimiter].drain(c.now, s.TokenDebt)
			t.limiters[providerLimiter].drain(c.now, s.ProviderTokenDebt)
			t.limiters[poolLimiter].drain(c.now, s.PoolTokenDebt)
		}
	}
}

func (c *Core) restoreBreaker(t *target, s status.Model) {
	outage := cmp.Or(s.Outage, &status.Outage{ProbeIn: s.OpenFor}) // earlier versions report none
	t.breaker.Restore(c.now, s.Breaker, c.now+s.OpenFor, c.now+outage.ProbeIn)
	t.coverage, t.accountAtFault = breaker.Coverage{}, false
	if t.breaker.State() != status.Closed {
		t.coverage = breaker.Coverage{Everyone: len(outage.OnlyFor) == 0, Owners: slices.Clone(outage.OnlyFor)}
		c.tripped = append(c.tripped, t)
	}
}

// Adopt counts an attempt that a worker is already making. It reports false if
// the job is unknown, runs under another attempt, or is done with this one.
func (c *Core) Adopt(now time.Time, running attempt.Running) bool {
	c.advance(now)
	j := c.jobs.Get(running.Job)
	if j == nil {
		return false
	}
	if a := j.running(); a != nil {
		a.sentContent = a.sentContent || a.id == running.Attempt && running.SentContent
		return a.id == running.Attempt
	}
	if j.history != nil && j.history.reported == running.Attempt || c.running.Get(running.Attempt) != nil {
		return false
	}
	model := cmp.Or(running.Fallback, j.model())
	c.chain(j) // makes its targets
	// If the model has left the policy, the attempt still takes a slot.
	t := &target{
		id: targetID{model: model}, spec: &policy.Target{Provider: &policy.Provider{}},
		limiters: [limiterCount]*limiter{c.noLimits, c.noLimits, c.noLimits, c.workerSlots}, breaker: breaker.New(),
	}
	for _, name := range [...]string{policy.Wildcard, model} {
		if c.tracks(name) {
			t = findTarget(c.models[name], running.Target)
		}
	}
	a := &runningAttempt{id: running.Attempt, sentContent: running.SentContent, mark: t.throttle.Next(c.now)}
	if t.breaker.State() == status.Closed {
		a.pass = t.breaker.Bypass()
	}
	c.start(j, t, a)
	a.targetID.model = model
	j.history.attempts = max(j.history.attempts, 1)
	return true
}
