package broker

import (
	"sync/atomic"
	"time"
)

// Clock tells the time by the NATS server, so that hosts whose own clocks
// differ agree on a token bucket's level and a stored job's age.
type Clock struct{ skew atomic.Int64 }

// Now returns the server's time of day.
func (c *Clock) Now() time.Time { return time.Now().Round(0).Add(time.Duration(c.skew.Load())) }

// Observe takes the time that the server reported to a request sent at asked.
func (c *Clock) Observe(asked, reported time.Time) {
	// Following every small difference would make the clock jitter.
	const tolerance = 250 * time.Millisecond
	if reported.IsZero() || time.Since(asked) > tolerance {
		return
	}
	if drift := reported.Sub(c.Now()); drift.Abs() > tolerance {
		c.skew.Add(int64(drift))
	}
}
