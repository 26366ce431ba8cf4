package core

import (
	"math"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/pkg/policy"
)

// An attempt passes these limiters in turn. A pool's is that of the model as a whole.
const (
	targetLimiter = iota
	providerLimiter
	poolLimiter
	slotLimiter
	limiterCount
)

// A limiter enforces one set of limits: requests, tokens and attempts at once.
type limiter struct {
	requests    pace.Requests
	tokens      tokenLimits
	concurrency int
	running     int
	occupants   occupants // counted only while there is a concurrency
	recent      decaying  // the seconds of its pace that attempts have taken
	limited     bool
	paced       bool

	// Spare capacity is shared out apart, so that what a key takes of it does not count against its ordinary share.
	contest, spareContest contest
	lending               lending
	claim                 claim
	ordinary              ordinaryUse

	// These hold for one round of choosing.
	round        uint64
	best         *candidate
	blockedRound uint64 // the round in which the best candidate waits here for tokens
}

// A contest keeps shares fair between the queues that draw on one limiter.
type contest struct {
	arbiter *fair.Arbiter // nil unless several have lately competed
	at      moment        // when they last did
}

func (lim *limiter) contestOf(q *queue) *contest {
	if q.yields {
		return &lim.spareContest
	}
	return &lim.contest
}

func (c *contest) forgetIfOver(now moment) {
	if now-c.at > arbiterLifetime {
		c.arbiter = nil
	}
}

// demand is what an attempt takes of a limiter.
type demand struct {
	tokens  tokenCounts
	seconds float64
}

func (lim *limiter) setLimits(now moment, l policy.Limits) {
	lim.requests.SetLimit(now, l.RPM, l.Burst)
	lim.tokens.SetLimits(now, l)
	lim.concurrency = l.Concurrency
	lim.paced = l.RPM > 0 || limitsTokens(&l)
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

// loadSpan is about how far back a limiter's load looks.
const loadSpan = 10 * time.Second

// decaying is a sum in which each part fades over loadSpan.
type decaying struct {
	sum float64
	at  moment
}

func (d *decaying) value(now moment) float64 {
	if d.sum == 0 {
		return 0
	}
	return d.sum * math.Exp(-float64(now-d.at)/float64(loadSpan))
}

func (d *decaying) add(now moment, amount float64) { d.sum, d.at = d.value(now)+amount, now }

// paceCost is cost for the limits on requests and tokens alone.
func (lim *limiter) paceCost(d demand) float64 {
	d.seconds = 0
	return lim.cost(d)
}

// load returns the part of the scarcest limit that is in use, counting so many further attempts of a demand.
func (lim *limiter) load(now moment, further int, d demand) float64 {
	if !lim.limited {
		return 0
	}
	load := (lim.recent.value(now) + float64(further)*lim.paceCost(d)) / loadSpan.Seconds()
	if lim.concurrency > 0 {
		load = max(load, float64(lim.running+further)/float64(lim.concurrency))
	}
	return load
}
