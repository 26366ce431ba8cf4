package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/pkg/policy"
)

// A call passes three gates, each shared more widely than the one before.
const (
	targetLimiter = iota
	providerLimiter
	slotLimiter
	limiterCount
)

// A gate is one set of limits.
type limiter struct {
	requests    pace.Requests
	tokens      pace.Tokens
	concurrency int
	running     int
	limited     bool
	paced       bool

	// The referee is nil unless routes have lately competed here.
	arbiter       *fair.Arbiter
	lastContended moment

	// These hold for one round of choosing.
	round        uint64
	best         *candidate
	blockedRound uint64 // the round in which a head waits here for tokens
}

// demand is what a call takes of a gate.
type demand struct {
	tokens  float64
	seconds float64
}

func (g *limiter) setLimits(now moment, l policy.Limits) {
	g.requests.SetLimit(now, l.RPM, l.Burst)
	g.tokens.SetLimit(now, l.TPM, l.TokenBurst)
	g.concurrency = l.Concurrency
	g.paced = l.RPM > 0 || l.TPM > 0
	g.limited = g.paced || l.Concurrency > 0
}

func (g *limiter) full() bool { return g.concurrency > 0 && g.running >= g.concurrency }

// cost returns for how many seconds a call takes up the whole of the gate's scarcest limit.
func (g *limiter) cost(d demand) float64 {
	cost := max(g.requests.Interval().Seconds(), g.tokens.Seconds(d.tokens))
	if g.concurrency > 0 {
		cost = max(cost, d.seconds/float64(g.concurrency))
	}
	return cost
}

func (g *limiter) drain(now moment, tokenDebt time.Duration) {
	g.requests.Drain(now)
	g.tokens.Drain(now, tokenDebt)
}
