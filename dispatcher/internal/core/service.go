package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// A standing is how a target's breaker regards a job's owner. Jobs whose standings differ wait
// in different queues, so that those held back by a breaker never stand in front of the others.
type standing byte

const (
	// inTheClear owners are not covered by the breaker, and go as if it were closed.
	inTheClear standing = iota
	// covered owners may only probe.
	covered
	// failing owners are covered and have been failing themselves. They probe only when no covered owner can.
	failing
)

func (t *target) standingOf(owner work.Owner) standing {
	switch {
	case !t.coverage.Covers(owner):
		return inTheClear
	case t.suspects.Failing(owner):
		return failing
	default:
		return covered
	}
}

// standings returns a job's standing at each of the targets, or nil if it is in the clear at all.
func (c *Core) standings(j *job, targets []*target) (standings []standing) {
	if len(c.tripped) == 0 {
		return nil
	}
	for i, t := range targets {
		if s := t.standingOf(j.user.Owner); s != inTheClear {
			if standings == nil {
				standings = make([]standing, len(targets))
			}
			standings[i] = s
		}
	}
	return standings
}

func (q *queue) standingAt(t *target) standing {
	if q.standings == nil {
		return inTheClear
	}
	if i := slices.Index(q.targets, t); i >= 0 {
		return q.standings[i]
	}
	return inTheClear
}

// serving returns the target that a queue's jobs go to now, or nil if they must wait.
func (c *Core) serving(q *queue) *target {
	return c.firstServing(q, func(t *target) bool { return !c.betterProbeWaits(q, t) })
}

// firstServing returns a queue's first target that is in service, or else its first that it may
// probe early, since its jobs have nowhere else to go. It passes over those that may rejects.
func (c *Core) firstServing(q *queue, may func(*target) bool) *target {
	for _, t := range q.targets {
		if c.inService(t, q.standingAt(t), q.fallbackAfter) && may(t) {
			return t
		}
	}
	for _, t := range q.targets {
		if q.standingAt(t) != inTheClear && c.inService(t, inTheClear, q.fallbackAfter) && c.reached(t.breaker.EarlyProbeAt()) && may(t) {
			return t
		}
	}
	return nil
}

// betterProbeWaits reports whether a queue of failing owners must leave a target's probe to a job
// whose owner has not been failing. A request that always fails would otherwise keep the breaker open.
func (c *Core) betterProbeWaits(q *queue, t *target) bool {
	return q.standingAt(t) == failing && slices.ContainsFunc(c.activeQueues, func(other *queue) bool {
		_, hasHead := other.jobs.Head()
		return hasHead && other.standingAt(t) == covered && c.firstServing(other, func(*target) bool { return true }) == t
	})
}

// inService reports whether jobs of a standing should wait for a target rather than go to their next one.
// A pause after a 429 is sat out, unless it, or the provider's run of refusals, is longer than fallbackAfter.
func (c *Core) inService(t *target, s standing, fallbackAfter time.Duration) bool {
	if s != inTheClear && !t.breaker.Allows(c.policy.Breaker) || c.targetPaused(t) {
		return false
	}
	length, left := t.throttle.Pause(c.now)
	if left > 0 && max(length, t.throttle.RefusingFor(c.now)) > fallbackAfter {
		c.wakeAt(c.now + left)
		return false
	}
	return true
}

// needsOperator reports whether every target of a queue is shut to it for a fault of the provider's
// account, with no probe running or due. Waiting does not mend such a fault, so callers are told at once.
func (c *Core) needsOperator(q *queue) bool {
	return q.standings != nil && !slices.ContainsFunc(q.targets, func(t *target) bool {
		shut := q.standingAt(t) != inTheClear && t.breaker.State() == status.Open && !t.breaker.Probing() && c.now < t.breaker.EarlyProbeAt()
		return !shut || !t.accountAtFault
	})
}

// tickBreakers ends the cooldowns that are over.
func (c *Core) tickBreakers() {
	c.tripped = slices.DeleteFunc(c.tripped, func(t *target) bool {
		if t.breaker.Tick(c.now) {
			c.breakerChanged(t, "the cooldown is over")
		}
		if t.breaker.State() == status.Open {
			c.wakeAt(t.breaker.Until())
		}
		return t.breaker.State() == status.Closed || c.targets[t.id] != t
	})
}

func (c *Core) breakerChanged(t *target, reason string) {
	c.breakerChanges = append(c.breakerChanges, BreakerChange{Model: t.id.model, Member: t.id.member, State: t.breaker.State(), Reason: reason})
}
