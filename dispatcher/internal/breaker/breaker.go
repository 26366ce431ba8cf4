// Package breaker is a circuit breaker that blames by evidence. A provider's error seldom says
// whether the model or the request is at fault, so the breaker goes by who fails and who does not:
// it opens only for the callers who have been failing, and widens as more of them do.
//
// It reads no clock: a moment is a duration since an origin of the caller's choosing.
package breaker

import (
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// An early probe follows a failure by minProbeGap, or by one part in probeGapShare of the
	// outage so far if that is longer. So waiting for a probe adds little to an outage.
	minProbeGap   = 2 * time.Second
	probeGapShare = 4
)

// Result is what an attempt says of its target's health.
type Result int

// The results.
const (
	Neutral Result = iota
	Success
	Failure
	// Repeat is a further failure of a job that has counted already. It fails a probe, but opens no breaker.
	Repeat
)

// Pass is how an attempt got through the breaker. The zero Pass counts for nothing.
type Pass struct {
	period int // the stretch between two changes of state in which it left
	probe  bool
}

// Breaker guards one target.
//
// While it is not closed, the callers that it covers may only send probes. They may do so when
// the cooldown is over, or earlier if their jobs have nowhere else to go.
type Breaker struct {
	state    status.BreakerState
	period   int
	failures int // while closed: failed jobs, less successes

	// The rest describes an outage, from when the breaker opens until it closes.
	began       time.Duration
	firstPeriod int
	until       time.Duration // the end of the cooldown
	earlyAt     time.Duration // when jobs with nowhere else to go may probe
	probeGap    time.Duration
	probes      int // running
	successes   int
}

// New returns a closed breaker.
func New() Breaker { return Breaker{state: status.Closed, period: 1} }

// State returns the state as of the last Tick.
func (b *Breaker) State() status.BreakerState { return b.state }

// Until returns when an open breaker's cooldown ends.
func (b *Breaker) Until() time.Duration { return b.until }

// Healthy reports whether the breaker holds nothing against its target.
func (b *Breaker) Healthy() bool { return b.state == status.Closed && b.failures == 0 }

// InDoubt reports whether several jobs have failed, although too few to open the breaker.
func (b *Breaker) InDoubt() bool { return b.state == status.Closed && b.failures > 1 }

// Probing reports whether a probe is running.
func (b *Breaker) Probing() bool { return b.probes > 0 }

// Allows reports whether an attempt of a covered caller may go.
func (b *Breaker) Allows(p policy.Breaker) bool {
	return b.state == status.Closed || b.state == status.HalfOpen && b.probes < max(1, p.Probes)
}

// EarlyProbeAt returns when a job with nowhere else to go may probe, although Allows says no.
//
// The first such probe goes alone. A probe that keeps running is probably being answered, so
// from then on the number that may run doubles with each gap: slow answers do not prolong an outage.
func (b *Breaker) EarlyProbeAt() time.Duration {
	at := b.earlyAt
	for allowed := 1; allowed <= b.probes; allowed *= 2 {
		at += b.probeGap
	}
	return at
}

// ProbeSoon brings the next early probe forward, since something suggests that the outage is over.
func (b *Breaker) ProbeSoon(now time.Duration) { b.earlyAt = min(b.earlyAt, now) }

// EndCooldown has the next Tick let probes through, even of jobs that could go elsewhere.
func (b *Breaker) EndCooldown(now time.Duration) { b.until = min(b.until, now) }

// Tick ends a cooldown that is over, and reports whether it did.
func (b *Breaker) Tick(now time.Duration) bool {
	if b.state != status.Open || now < b.until {
		return false
	}
	b.state = status.HalfOpen
	return true
}

// Take counts an attempt of a covered caller, which is a probe unless the breaker is closed. Record must follow.
func (b *Breaker) Take(now time.Duration) Pass {
	if b.state == status.Closed {
		return b.Bypass()
	}
	if b.probes == 0 {
		b.earlyAt = now // the doubling counts from here
	}
	b.probes++
	return Pass{b.period, true}
}

// Bypass counts an attempt of a caller whom the breaker does not cover.
func (b *Breaker) Bypass() Pass { return Pass{period: b.period} }

// IsProbe reports whether the attempt was sent to find out if an outage is over.
func (p Pass) IsProbe() bool { return p.probe }

// Stale reports whether an attempt left before the last outage ended, and so says nothing about the present.
func (b *Breaker) Stale(pass Pass) bool { return b.state == status.Closed && pass.period != b.period }

// Record counts the result of an attempt that took so long, and reports whether the state changed.
func (b *Breaker) Record(now, took time.Duration, p policy.Breaker, pass Pass, result Result) (changed bool) {
	before := b.state
	current := pass.period == b.period
	if current && pass.probe {
		b.probes--
	}
	switch {
	case b.state == status.Closed:
		if current {
			b.recordWhileClosed(now, took, p, result)
		}
	case result == Success && pass.period >= b.firstPeriod:
		// It counts even if a quicker probe has failed meanwhile.
		b.successes++
		b.state = status.HalfOpen
		if b.successes >= p.Successes {
			*b = Breaker{state: status.Closed, period: b.period + 1}
		}
	case result == Success: // it left before the outage, so it is only a hint
		b.ProbeSoon(now)
	case result != Neutral && current && pass.probe:
		b.open(now, took, p)
	}
	return b.state != before
}

func (b *Breaker) recordWhileClosed(now, took time.Duration, p policy.Breaker, result Result) {
	switch result {
	case Success:
		b.failures = max(0, b.failures-1)
	case Failure:
		b.failures++
		if p.Failures > 0 && b.failures >= p.Failures {
			b.began, b.firstPeriod = now, b.period+1
			b.open(now, took, p)
		}
	case Neutral, Repeat:
	}
}

// open starts a cooldown after a failure that took so long.
func (b *Breaker) open(now, took time.Duration, p policy.Breaker) {
	b.state, b.until = status.Open, now+p.Cooldown
	b.period++
	b.probes, b.successes = 0, 0
	b.earlyAt = now + min(max(minProbeGap, (now-b.began)/probeGapShare), p.Cooldown)
	b.probeGap = max(minProbeGap, 2*took) // until then, a probe may yet be failing as that one did
}

// Restore takes over a state from another process.
func (b *Breaker) Restore(now time.Duration, state status.BreakerState, until, earlyAt time.Duration) {
	if state != status.Open && state != status.HalfOpen {
		state = status.Closed
	}
	period := b.period + 1
	*b = Breaker{state: state, period: period, began: now, firstPeriod: period, until: until, earlyAt: earlyAt, probeGap: minProbeGap}
}
