package simulator

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A bucket refills evenly up to its size. With a limit of 0 it never refuses.
type bucket struct {
	perMinute int
	size      float64
	level     float64 // negative after a call larger than the bucket
	updated   time.Time
}

func newBucket(perMinute, size int) bucket {
	return bucket{perMinute: perMinute, size: float64(size), level: float64(size)}
}

// wait refills the bucket and returns how long it is until n may be taken.
func (b *bucket) wait(now time.Time, n int) time.Duration {
	if b.perMinute <= 0 {
		return 0
	}
	b.level = min(b.size, b.level+now.Sub(b.updated).Minutes()*float64(b.perMinute))
	b.updated = now
	return b.until(min(float64(n), b.size))
}

func (b *bucket) until(level float64) time.Duration {
	return time.Duration(max(0, level-b.level) / float64(b.perMinute) * float64(time.Minute))
}

func (b *bucket) describe(header http.Header, unit string) {
	if b.perMinute <= 0 {
		return
	}
	header.Set("X-Ratelimit-Limit-"+unit, strconv.Itoa(b.perMinute))
	header.Set("X-Ratelimit-Remaining-"+unit, strconv.Itoa(int(max(0, b.level))))
	header.Set("X-Ratelimit-Reset-"+unit, b.until(b.size).Round(time.Millisecond).String())
}

// throttleLocked charges a call to the limits, or says why it is over one of them.
func (s *Simulator) throttleLocked(now time.Time, tokens int) *problem {
	requestWait, tokenWait := s.requests.wait(now, 1), s.tokens.wait(now, tokens)
	switch {
	case s.config.TPM > 0 && tokens > s.config.TPM:
		return rateLimit(fmt.Sprintf("Request too large for the simulated provider: limit %d tokens a minute, requested %d.", s.config.TPM, tokens), 0)
	case requestWait > 0 && requestWait >= tokenWait:
		return rateLimit("Simulated rate limit reached for requests.", requestWait)
	case tokenWait > 0:
		return rateLimit("Simulated rate limit reached for tokens.", tokenWait)
	case s.config.Concurrency > 0 && s.total.Running >= int64(s.config.Concurrency):
		return rateLimit("Simulated rate limit reached for concurrent requests.", time.Second)
	}
	s.requests.level--
	s.tokens.level -= float64(tokens)
	return nil
}
