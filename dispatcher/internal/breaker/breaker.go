// Package breaker is a circuit breaker that reads no clock: a moment is a
// duration since an origin of the caller's choosing.
package breaker

import (
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

// Result is what a call says of its provider's health.
type Result int

// The results.
const (
	Neutral Result = iota
	Success
	Failure
)

// Pass names the period in which a call left. Its result counts in that period
// only: a slow failure from before an outage must not end the recovery.
type Pass int

// Breaker guards one model.
type Breaker struct {
	state     status.BreakerState
	period    Pass
	until     time.Duration // the end of the cooldown
	failures  int
	probes    int
	successes int
}

// New returns a closed breaker.
func New() Breaker { return Breaker{state: status.Closed, period: 1} }

// State returns the state as of the last Tick.
func (b *Breaker) State() status.BreakerState { return b.state }

// Until returns when an open breaker's cooldown ends.
func (b *Breaker) Until() time.Duration { return b.until }

// Healthy reports whether the breaker holds nothing against its model.
func (b *Breaker) Healthy() bool { return b.state == status.Closed && b.failures == 0 }

// Allows reports whether a call may go.
func (b *Breaker) Allows(p policy.Breaker) bool {
	return b.state == status.Closed || b.state == status.HalfOpen && b.probes < max(1, p.Probes)
}

// Tick ends a cooldown that is over, and reports whether it did.
func (b *Breaker) Tick(now time.Duration) bool {
	return b.state == status.Open && now >= b.until && b.enter(status.HalfOpen)
}

// Take counts a call that goes. Record must follow.
func (b *Breaker) Take() Pass {
	if b.state == status.HalfOpen {
		b.probes++
	}
	return b.period
}

// Record counts a call's result, and reports whether the state changed.
func (b *Breaker) Record(now time.Duration, p policy.Breaker, pass Pass, result Result) bool {
	if pass != b.period {
		return false
	}
	probe := b.state == status.HalfOpen
	if probe {
		b.probes--
	}
	switch result {
	case Failure:
		b.failures++
		if probe || p.Failures > 0 && b.failures >= p.Failures {
			b.until = now + p.Cooldown
			return b.enter(status.Open)
		}
	case Success:
		b.failures = max(0, b.failures-1)
		b.successes++
		if probe && b.successes >= p.Successes {
			return b.enter(status.Closed)
		}
	}
	return false
}

// Restore takes over a state from another process.
func (b *Breaker) Restore(state status.BreakerState, until time.Duration) {
	if state != status.Open && state != status.HalfOpen {
		state = status.Closed
	}
	b.until = until
	b.enter(state)
}

func (b *Breaker) enter(state status.BreakerState) bool {
	*b = Breaker{state: state, period: b.period + 1, until: b.until}
	return true
}
