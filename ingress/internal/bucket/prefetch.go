package bucket

import "time"

// A large, fast bucket is rarely near empty, so a write prefetches a few tokens, and the next requests
// need no write. It takes at most 1/prefetchDivisor of the bucket, and at most what the bucket regains
// in prefetchRefill. For ordinary tiers that comes to none, so their limits stay exact.
const (
	prefetchDivisor  = 200
	prefetchRefill   = 50 * time.Millisecond
	prefetchLifetime = 10 * time.Second
)

// prefetched counts the tokens that this process has taken and not yet used.
type prefetched struct {
	count int
	until time.Time
}

// prefetch returns how many tokens to take ahead from a bucket that is over half full, and its new state.
func (l Limit) prefetch(now time.Time, s state) (prefetched, state) {
	count := min(l.Burst/prefetchDivisor, int(prefetchRefill/l.interval()))
	if count == 0 || s.fullAt.Sub(now) > l.Window()/2 {
		return prefetched{}, s
	}
	debt := time.Duration(count) * l.interval() // against both kinds of job, since either may use them
	return prefetched{count, now.Add(prefetchLifetime)}, state{s.fullAt.Add(debt), now.Add(max(0, s.promptFullAt.Sub(now)) + debt)}
}

func (p prefetched) left(now time.Time) int {
	if now.After(p.until) {
		return 0
	}
	return p.count
}

// takePrefetched grants a token that was taken ahead, if there is one.
func (b *Buckets) takePrefetched(id ID) (Decision, bool) {
	now := b.conn.Clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	local := b.known[id]
	if local == nil || local.prefetched.left(now) == 0 {
		return Decision{}, false
	}
	return local.usePrefetched(id, now), true
}

func (local *localBucket) usePrefetched(id ID, now time.Time) Decision {
	local.prefetched.count--
	level := id.level(now, local.fullAt)
	level.Remaining = min(level.Remaining+local.prefetched.count, id.Burst-1)
	return Decision{Level: level, Granted: true}
}
