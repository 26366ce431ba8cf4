package bucket

import "time"

// A large, fast bucket is rarely near empty, so a write takes a few tokens
// ahead and saves the next calls theirs. They are at most a two-hundredth of
// the bucket and spareRefill of its refill, which leaves ordinary tiers exact.
const (
	spareShare  = 200
	spareRefill = 50 * time.Millisecond
	spareFor    = 10 * time.Second
)

// spares are tokens that this process has taken and not yet used.
type spares struct {
	count int
	until time.Time
}

// takeSpares returns how many tokens to take ahead from a bucket that is over half full, and its new state.
func (l Limit) takeSpares(now, full time.Time) (spares, time.Time) {
	count := min(l.Burst/spareShare, int(spareRefill/l.interval()))
	if count == 0 || full.Sub(now) > l.Window()/2 {
		return spares{}, full
	}
	return spares{count, now.Add(spareFor)}, full.Add(time.Duration(count) * l.interval())
}

func (s spares) left(now time.Time) int {
	if now.After(s.until) {
		return 0
	}
	return s.count
}

// useSpare grants a token that was taken ahead, if there is one.
func (b *Buckets) useSpare(id ID) (Verdict, bool) {
	now := b.conn.Clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	one := b.known[id]
	if one == nil || one.spares.left(now) == 0 {
		return Verdict{}, false
	}
	return one.spend(id, now), true
}

func (one *bucket) spend(id ID, now time.Time) Verdict {
	one.spares.count--
	level := id.level(now, one.full)
	level.Remaining = min(level.Remaining+one.spares.count, id.Burst-1)
	return Verdict{Level: level, Granted: true}
}
