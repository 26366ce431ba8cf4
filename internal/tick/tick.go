// Package tick times a process's periodic chores so that they fall together.
//
// Waking an idle process costs more than most chores do. So a tick comes at each whole multiple of its
// interval, whenever the loop began, and a few wake-ups a second serve them all.
package tick

import (
	"context"
	"time"
)

// slack keeps a tick that comes a moment early from being followed by another for the same multiple.
const slack = time.Millisecond

// Next returns a channel that receives the next tick, which is at most about an interval away.
func Next(interval time.Duration) <-chan time.Time {
	now := time.Now()
	return time.After(now.Add(interval + slack).Truncate(interval).Sub(now))
}

// Wait waits for the next tick, and reports false if ctx ended first.
func Wait(ctx context.Context, interval time.Duration) bool {
	select {
	case <-Next(interval):
		return true
	case <-ctx.Done():
		return false
	}
}
