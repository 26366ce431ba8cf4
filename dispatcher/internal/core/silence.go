package core

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

const (
	// A target is silent once silentCalls have waited silentAfter for any word from it, or twice its usual call if that is longer.
	// Fewer calls may just be long ones, and are given loneCallFactor times as long.
	silentAfter    = 30 * time.Second
	silentCalls    = 3
	loneCallFactor = 4
)

// silence is what has gone unanswered since a target's provider last said anything. No breaker sees it: a timeout takes minutes,
// and a caller who gives up first leaves no failure behind.
type silence struct {
	awaited int           // running attempts of which nothing has been heard
	calls   int           // sent since its last word, or awaited then
	lasted  time.Duration // for how long, since then, some attempt has been awaited
	asOf    moment        // up to when lasted is counted
}

// await changes the number of attempts that are awaited.
func (s *silence) await(now moment, change int) {
	if s.awaited > 0 {
		s.lasted += now - s.asOf
	} else if now-s.asOf > recentTime {
		s.calls, s.lasted = 0, 0
	}
	s.awaited, s.calls, s.asOf = s.awaited+change, s.calls+max(0, change), now
}

// endAwaiting notes that a provider has spoken in an attempt, or else that the attempt has ended without a word.
func (c *Core) endAwaiting(a *runningAttempt, spoke bool) {
	s := &a.target.silence
	if a.awaited {
		a.awaited = false
		s.await(c.now, -1)
	}
	if spoke {
		*s = silence{awaited: s.awaited, calls: s.awaited, asOf: c.now}
	}
}

func providerSpoke(a *runningAttempt, o attempt.Outcome) bool {
	return o.Verdict == attempt.Answered || o.Verdict == attempt.Refused || o.Failure != nil && o.Failure.Status != 0 || o.SentContent && a.awaited
}

// Streaming says that a running attempt has had content from its provider.
func (c *Core) Streaming(now time.Time, id attempt.ID) {
	c.advance(now)
	if a := c.running.Get(id); a != nil && a.awaited {
		c.endAwaiting(a, true)
	}
}

// silentFor returns how long a target has been silent, or 0 if it is not.
func (c *Core) silentFor(t *target) time.Duration {
	s := t.silence
	s.await(c.now, 0)
	patience, waiting := max(silentAfter, fromSeconds(2*t.forecast.seconds.value)), s.calls
	for _, q := range t.queues {
		waiting += q.jobs.Len()
	}
	if waiting < silentCalls {
		patience *= loneCallFactor
	}
	if s.lasted < patience {
		return 0
	}
	return s.lasted
}
