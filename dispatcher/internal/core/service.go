package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
)

// inService reports whether jobs should wait for a target rather than go to their next one.
// A pause that the provider asked for is sat out, unless it is longer than fallbackAfter.
func (c *Core) inService(t *target, fallbackAfter time.Duration) bool {
	if !t.breaker.Allows(c.policy.Breaker) || c.targetPaused(t) {
		return false
	}
	length, left := t.throttle.Pause(c.now)
	if length > fallbackAfter {
		c.wakeAt(c.now + left)
		return false
	}
	return true
}

// tickBreakers ends the cooldowns that are over.
func (c *Core) tickBreakers() {
	c.tripped = slices.DeleteFunc(c.tripped, func(t *target) bool {
		if t.breaker.State() != status.Open || c.targets[t.id] != t {
			return true
		}
		if t.breaker.Tick(c.now) {
			c.breakerChanged(t, "the cooldown is over")
			return true
		}
		c.wakeAt(t.breaker.Until())
		return false
	})
}

func (c *Core) breakerChanged(t *target, reason string) {
	c.breakerChanges = append(c.breakerChanges, BreakerChange{Model: t.id.model, State: t.breaker.State(), Reason: reason})
}
