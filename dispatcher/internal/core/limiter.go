package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/pkg/policy"
)

// An attempt passes three limiters, each shared more widely than the one before.
const (
	targetLimiter = iota
	providerLimiter
	slotLimiter
	limiterCount
)

// A limiter enforces one set of limits: requests, tokens and attempts at once.
type limiter struct {
	requests    pace.Requests
	tokens      pace.Tokens
	concurrency int
	running     int
	holders     slotHolders // counted only while there is a concurrency
	limited     bool
	paced       bool

	// The arbiter keeps shares fair between queues. It is nil unless several have lately competed here.
	arbiter       *fair.Arbiter
	lastContended moment

	// These hold for one round of choosing.
	round        uint64
	best         *candidate
	blockedRound uint64 // the round in which the best candidate waits here for tokens
}

// demand is what an attempt takes of a limiter.
type demand struct {
	tokens  float64
	seconds float64
}

func (lim *limiter) setLimits(now moment, l policy.Limits) {
	lim.requests.SetLimit(now, l.RPM, l.Burst)
	lim.tokens.SetLimit(now, l.TPM, l.TokenBurst)
	lim.concurrency = l.Concurrency
	lim.paced = l.RPM > 0 || l.TPM > 0
	lim.limited = lim.paced || l.Concurrency > 0
}

func (lim *limiter) full() bool { return lim.concurrency > 0 && lim.running >= lim.concurrency }

// cost returns for how many seconds an attempt takes up the whole of the limiter's scarcest limit.
func (lim *limiter) cost(d demand) float64 {
	cost := max(lim.requests.Interval().Seconds(), lim.tokens.Seconds(d.tokens))
	if lim.concurrency > 0 {
		cost = max(cost, d.seconds/float64(lim.concurrency))
	}
	return cost
}

// drain removes all saved-up burst, and leaves a debt of tokens.
func (lim *limiter) drain(now moment, tokenDebt time.Duration) {
	lim.requests.Drain(now)
	lim.tokens.Drain(now, tokenDebt)
}
