package breaker

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

func TestBreakerThroughAnOutage(t *testing.T) {
	p := policy.Breaker{Failures: 3, Cooldown: time.Minute, Probes: 2, Successes: 2}
	b, now := New(), time.Duration(0)
	calls := func(results ...Result) {
		for _, result := range results {
			b.Record(now, 0, p, b.Take(now), result)
		}
	}
	wait := func(d time.Duration) {
		now += d
		b.Tick(now)
	}
	want := func(when string, state status.BreakerState, allows bool) {
		t.Helper()
		if b.State() != state || b.Allows(p) != allows {
			t.Fatalf("%s: %s, allows %v", when, b.State(), b.Allows(p))
		}
	}

	slow := b.Take(now)
	calls(Failure, Failure, Success, Neutral, Failure)
	want("after a success took one failure off", status.Closed, true)
	calls(Failure)
	wait(59 * time.Second)
	want("during the cooldown", status.Open, false)
	wait(time.Second)
	b.Record(now, 0, p, slow, Failure)
	want("after a failure from before the outage", status.HalfOpen, true)

	first, second := b.Take(now), b.Take(now)
	want("with every probe out", status.HalfOpen, false)
	b.Record(now, 0, p, first, Neutral)
	want("after a probe that told nothing", status.HalfOpen, true)
	b.Record(now, 0, p, second, Failure)
	want("after a failed probe", status.Open, false)

	wait(time.Minute)
	calls(Success, Success)
	want("after two good probes", status.Closed, true)
}
