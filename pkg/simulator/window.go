package simulator

import (
	"cmp"
	"time"
)

// Window names a way in which providers count calls and tokens against a limit.
type Window string

// The kinds of window.
const (
	TokenBucket   Window = "bucket"  // the allowance comes back evenly
	FixedWindow   Window = "fixed"   // all of it comes back when the clock reaches a multiple of the length
	SlidingWindow Window = "sliding" // what a call took comes back one length after it
)

// Windows returns every kind of window.
func Windows() []Window { return []Window{TokenBucket, FixedWindow, SlidingWindow} }

// An allowance is what one limit leaves to be taken. Its other methods speak of the time last given to advance.
type allowance interface {
	advance(now time.Time)
	take(n int)
	remaining() int
	// until returns how long it is until n remain, or until all does if n is more than that.
	until(n int) time.Duration
}

// newAllowance makes the allowance of a limit. Only a token bucket has a use for burst.
func newAllowance(config Config, perMinute, burst int) allowance {
	length := cmp.Or(config.WindowLength, time.Minute)
	switch config.Window {
	case FixedWindow:
		return &window{size: shareOf(perMinute, length), expiry: func(t time.Time) time.Time { return t.Truncate(length).Add(length) }}
	case SlidingWindow:
		return &window{size: shareOf(perMinute, length), expiry: func(t time.Time) time.Time { return t.Add(length) }}
	default:
		return &bucket{perMinute: float64(perMinute), size: float64(burst), level: float64(burst)}
	}
}

// shareOf is how much of a limit for a minute falls in the given time: rounded down, and at least one.
func shareOf(perMinute int, length time.Duration) int {
	return max(1, int(float64(perMinute)*float64(length)/float64(time.Minute)))
}

// A bucket refills evenly up to its size.
type bucket struct {
	perMinute float64
	size      float64
	level     float64 // negative after a call larger than the bucket
	now       time.Time
}

func (b *bucket) advance(now time.Time) {
	b.level = min(b.size, b.level+now.Sub(b.now).Minutes()*b.perMinute)
	b.now = now
}

func (b *bucket) take(n int) { b.level -= float64(n) }

func (b *bucket) remaining() int { return int(max(0, b.level)) }

func (b *bucket) until(n int) time.Duration {
	return time.Duration(max(0, min(float64(n), b.size)-b.level) / b.perMinute * float64(time.Minute))
}

// A window counts each charge until its expiry, which is all that tells a fixed window from a sliding one.
type window struct {
	size    int
	expiry  func(charged time.Time) time.Time
	charges []charge // oldest first
	used    int
	now     time.Time
}

type charge struct {
	amount  int
	expires time.Time
}

func (w *window) advance(now time.Time) {
	w.now = now
	for len(w.charges) > 0 && !w.charges[0].expires.After(now) {
		w.used -= w.charges[0].amount
		w.charges = w.charges[1:]
	}
}

func (w *window) take(n int) {
	w.used += n
	w.charges = append(w.charges, charge{n, w.expiry(w.now)})
}

func (w *window) remaining() int { return max(0, w.size-w.used) }

func (w *window) until(n int) time.Duration {
	if n >= w.size && len(w.charges) > 0 {
		return w.charges[len(w.charges)-1].expires.Sub(w.now)
	}
	excess, wait := w.used+min(n, w.size)-w.size, time.Duration(0)
	for i := 0; excess > 0; i++ {
		excess, wait = excess-w.charges[i].amount, w.charges[i].expires.Sub(w.now)
	}
	return wait
}
