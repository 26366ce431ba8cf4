package core

import (
	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/pkg/policy"
)

// targetID names one of a model's targets.
type targetID struct {
	model  string
	member string // empty unless the model is a pool
}

// String names the target for people.
func (id targetID) String() string {
	if id.member == "" {
		return id.model
	}
	return id.model + " at " + id.member
}

// A target is the scheduler's state for one way to serve a model.
type target struct {
	id       targetID
	spec     *policy.Target
	boundTo  *policy.Policy // the latest that has it
	wildcard bool           // its model has no entry of its own in the policy
	limiters [limiterCount]*limiter
	throttle pace.Throttle
	forecast forecast
	health   health
	silence  silence
	delays   delays

	breaker   breaker.Breaker
	coverage  breaker.Coverage // for whom the breaker is open
	suspects  breaker.Suspects // whose attempts fail
	throttled breaker.Suspects // whose attempts draw 429s
	tally     tally
	// newestAnswered is when the latest attempt left that has been answered.
	newestAnswered  moment
	accountAtFault  bool // by its latest failure
	accountFailedAt moment

	// These are kept for the members of pools.
	recentAttempts                    decaying
	inLine                            int // jobs that wait for this member in particular
	inputTokens, cachedTokens, spills int64

	queues   []*queue // those whose first choice it is
	listedBy int      // how many queues list it at all
	running  int
	lastUsed moment
}

// A tally counts what has ever happened at a target. A job keeps a copy, to tell later how others fared meanwhile.
type tally struct{ answers, failedJobs uint64 }

func (t *target) inPool() bool { return t.id.member != "" }

// idFor returns the target's id as a job knows it. That differs only for the target that names beyond maxWildcardModels share.
func (t *target) idFor(j *job) targetID {
	if t.id.model == policy.Wildcard {
		return targetID{j.model(), t.id.member}
	}
	return t.id
}

// cost returns for how many seconds an attempt takes up the scarcest limit in its way. Fair shares are measured in this.
func (t *target) cost(d demand) float64 {
	const minCost = 1e-6 // keeps turns going round where nothing is scarce
	return max(minCost, t.limiters[targetLimiter].cost(d), t.limiters[providerLimiter].cost(d), t.limiters[poolLimiter].cost(d), t.limiters[slotLimiter].cost(d))
}

// readyAt returns when the target can take an attempt, tokens aside; never if a running one must end first.
func (t *target) readyAt() moment {
	at := t.throttle.ReadyAt()
	for _, lim := range t.limiters {
		if lim.full() {
			return never
		}
		at = max(at, lim.requests.ReadyAt())
	}
	return at
}
