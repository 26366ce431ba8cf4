package proc

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// A PaceCheck holds the times at which calls reached a provider against a rate.
type PaceCheck struct {
	t       testing.TB
	stalled atomic.Int64 // the longest that this machine kept the test waiting
}

// WatchPace starts a check. Call it before the first call is sent.
func WatchPace(t testing.TB) *PaceCheck {
	check := &PaceCheck{t: t}
	go func() {
		for ctx := t.Context(); ctx.Err() == nil; {
			began := time.Now()
			time.Sleep(10 * time.Millisecond)
			check.stalled.Store(max(check.stalled.Load(), int64(time.Since(began))))
		}
	}()
	return check
}

// Check fails the test if any window saw more than rate × (window + δ) + 1 calls, and returns the least δ that would do.
// δ is the longest life of a grant, plus the stalls of an overloaded machine, which bunch calls on their way.
func (c *PaceCheck) Check(arrivals []time.Time, rpm int) (needed time.Duration) {
	c.t.Helper()
	return c.CheckWithin(arrivals, rpm, time.Second)
}

// CheckWithin is Check for grants that live for the given tolerance.
func (c *PaceCheck) CheckWithin(arrivals []time.Time, rpm int, tolerance time.Duration) (needed time.Duration) {
	c.t.Helper()
	arrivals = slices.SortedFunc(slices.Values(arrivals), time.Time.Compare)
	var paidUntil time.Time
	for _, at := range arrivals {
		if paidUntil.Before(at) {
			paidUntil = at
		}
		needed = max(needed, paidUntil.Sub(at))
		paidUntil = paidUntil.Add(time.Minute / time.Duration(rpm))
	}
	if allowed := tolerance + time.Duration(c.stalled.Load()); needed > allowed {
		c.t.Errorf("calls ran %s ahead of a pace of %d a minute; %s is allowed", needed, rpm, allowed)
	}
	return needed
}
