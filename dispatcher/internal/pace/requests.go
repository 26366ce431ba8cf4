// Package pace has the limiters that space calls out. None reads a clock: a
// moment is a duration since an origin of the caller's choosing, and never negative.
package pace

import (
	"math"
	"time"
)

// maxWait bounds every wait, so that sums of moments cannot overflow.
const maxWait = 10 * 365 * 24 * time.Hour

// A call that takes only spare capacity may use one in spareShare of a burst.
const spareShare = 10

// seconds rounds up, so that rounding never lets a call go early.
func seconds(s float64) time.Duration {
	return time.Duration(math.Ceil(min(s, maxWait.Seconds()) * float64(time.Second)))
}

// Requests spaces calls evenly, by the generic cell rate algorithm. The zero value is no limit.
type Requests struct {
	interval time.Duration
	slack    time.Duration // how far a burst may run ahead
	due      time.Duration // when the next call would go, were there no burst
}

// Turn is a call's place in the pace, by which it can be given back.
type Turn struct{ before, after time.Duration }

// SetLimit changes the pace. Calls already made are paid off at the new one.
func (r *Requests) SetLimit(now time.Duration, rpm float64, burst int) {
	owed := 0.0
	if r.interval > 0 && r.due > now {
		owed = float64(r.due-now) / float64(r.interval)
	}
	if rpm <= 0 {
		*r = Requests{}
		return
	}
	interval := seconds(60 / rpm)
	if interval != r.interval {
		r.interval, r.due = interval, now+seconds(owed*interval.Seconds())
	}
	r.slack = time.Duration(min(float64(max(burst, 1)-1)*float64(interval), float64(maxWait)))
}

// Interval returns the time between calls; 0 without a limit.
func (r *Requests) Interval() time.Duration { return r.interval }

// ReadyAt returns the first moment at which a call may go.
func (r *Requests) ReadyAt() time.Duration { return r.due - r.slack }

// SpareAt returns the first moment at which a call may go and leave nine tenths of the burst to others.
func (r *Requests) SpareAt() time.Duration { return r.due - r.slack/spareShare }

// ReadyAfter returns what ReadyAt would, if a call went now.
func (r *Requests) ReadyAfter(now time.Duration) time.Duration {
	return max(r.due, now) + r.interval - r.slack
}

// Available returns how many calls may go from now until just before end.
func (r *Requests) Available(now, end time.Duration) float64 {
	if r.interval == 0 {
		return math.Inf(1)
	}
	return max(0, math.Ceil(float64(end+r.slack-max(r.due, now))/float64(r.interval)))
}

// Take counts a call.
func (r *Requests) Take(now time.Duration) Turn {
	before := r.due
	r.due = max(r.due, now) + r.interval
	return Turn{before, r.due}
}

// GiveBack uncounts a call that was never made, unless a later one has gone: that one's spacing rests on it.
func (r *Requests) GiveBack(t Turn) {
	if r.due == t.after {
		r.due = t.before
	}
}

// Drain removes all credit, as if a whole burst had just gone.
func (r *Requests) Drain(now time.Duration) { r.due = max(r.due, now+r.slack+r.interval) }
