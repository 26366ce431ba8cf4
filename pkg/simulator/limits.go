package simulator

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
)

// NoRetryAfter is the Config.RetryAfter with which a 429 gives no hint of how long to wait.
const NoRetryAfter time.Duration = -1

// A limit is a rate of calls or of tokens. At 0 a minute it never refuses.
type limit struct {
	perMinute int
	allowance allowance
}

func newLimit(config Config, perMinute, burst, defaultBurst int) limit {
	if config.WindowLength > 0 {
		defaultBurst = shareOf(perMinute, config.WindowLength)
	}
	return limit{perMinute, newAllowance(config, perMinute, cmp.Or(burst, defaultBurst))}
}

// wait returns how long it is until n may be taken.
func (l limit) wait(now time.Time, n int) time.Duration {
	if l.perMinute <= 0 {
		return 0
	}
	l.allowance.advance(now)
	return l.allowance.until(n)
}

func (l limit) take(n int) {
	if l.perMinute > 0 {
		l.allowance.take(n)
	}
}

func (l limit) describe(header http.Header, unit string, now time.Time) {
	if l.perMinute <= 0 {
		return
	}
	header.Set("X-Ratelimit-Reset-"+unit, l.wait(now, math.MaxInt).Round(time.Millisecond).String())
	header.Set("X-Ratelimit-Limit-"+unit, strconv.Itoa(l.perMinute))
	header.Set("X-Ratelimit-Remaining-"+unit, strconv.Itoa(l.allowance.remaining()))
}

// describeLimitsLocked sets OpenAI's headers, unless they would give away the wait that RetryAfter hides.
func (s *Simulator) describeLimitsLocked(header http.Header, now time.Time) {
	if s.config.RetryAfter == 0 {
		s.requests.describe(header, "Requests", now)
		s.tokens.describe(header, "Tokens", now)
	}
}

// throttleLocked charges a call to the limits, or says why it is over one of them.
func (s *Simulator) throttleLocked(now time.Time, tokens int) *problem {
	requestWait, tokenWait := s.requests.wait(now, 1), s.tokens.wait(now, tokens)
	switch {
	case s.config.TPM > 0 && tokens > s.config.TPM:
		return rateLimit(fmt.Sprintf("Request too large for the simulated provider: limit %d tokens a minute, requested %d.", s.config.TPM, tokens), 0)
	case requestWait > 0 && requestWait >= tokenWait:
		return s.overLimit("requests", requestWait)
	case tokenWait > 0:
		return s.overLimit("tokens", tokenWait)
	case s.config.Concurrency > 0 && s.total.Running >= int64(s.config.Concurrency):
		return s.overLimit("concurrent requests", time.Second)
	}
	s.requests.take(1)
	s.tokens.take(tokens)
	return nil
}

func (s *Simulator) overLimit(unit string, exactWait time.Duration) *problem {
	return rateLimit("Simulated rate limit reached for "+unit+".", cmp.Or(s.config.RetryAfter, exactWait))
}
