package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/ingress/internal/bucket"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// RateLimit is the state of one bucket of admission tokens. Each new job takes one token.
type RateLimit struct {
	Scope     budget.Scope  // whose bucket it is
	Burst     int           // its size
	Window    time.Duration // how long it takes to fill from empty
	Remaining int
	Next      time.Duration // until it has one more token
}

func newRateLimit(id bucket.ID, level bucket.Level) *RateLimit {
	return &RateLimit{Scope: id.Scope(), Burst: id.Burst, Window: id.Window(), Remaining: level.Remaining, Next: level.Next}
}

// bucketsOf returns the buckets that limit a request. The user's comes before
// the key's, so that a user who is over their own limit costs the key nothing.
func bucketsOf(key *policy.Key, who identity) []bucket.ID {
	ids := make([]bucket.ID, 0, 2)
	if who.tier.Rate > 0 {
		ids = append(ids, bucket.ID{Owner: who.owner, Limit: bucket.Limit{Burst: who.tier.Burst, Rate: who.tier.Rate}})
	}
	if key != nil && key.Rate > 0 {
		ids = append(ids, bucket.ID{Owner: work.Owner{Key: key.Name}, Limit: bucket.Limit{Burst: key.Burst, Rate: key.Rate}})
	}
	return ids
}

// peekAdmissionTokens refuses a request if one of its buckets is known to be empty, and returns that
// bucket. It looks only in memory, so a flood is turned away without a message to NATS.
func (in *Ingress) peekAdmissionTokens(ids []bucket.ID, ask bucket.Ask) (*RateLimit, *apierror.Problem) {
	for _, id := range ids {
		if decision := in.buckets.Peek(id, ask); !decision.Granted {
			return newRateLimit(id, decision.Level), rateLimited(id, decision.Wait-ask.MaxWait)
		}
	}
	return nil, nil
}

// takeAdmissionTokens takes one token from each bucket, waiting at most ask.MaxWait for those that are not there yet.
// It returns the bucket that refused, or else the one with the fewest tokens left.
func (in *Ingress) takeAdmissionTokens(ctx context.Context, ids []bucket.ID, ask bucket.Ask) (*RateLimit, *apierror.Problem) {
	storeCtx, cancel := in.storeContext(in.serving, 0) // not the caller's context: other requests may share the write
	defer cancel()
	var tightest *RateLimit
	var wait time.Duration
	for _, id := range ids {
		decision, err := in.buckets.Take(storeCtx, id, ask)
		switch {
		case err != nil:
			return tightest, in.storeUnavailable(err)
		case !decision.Granted:
			return newRateLimit(id, decision.Level), rateLimited(id, decision.Wait-ask.MaxWait)
		case tightest == nil || decision.Remaining < tightest.Remaining:
			tightest = newRateLimit(id, decision.Level)
		}
		wait = max(wait, decision.Wait)
	}
	if wait > 0 {
		broker.Sleep(ctx, wait)
	}
	if ctx.Err() != nil {
		return tightest, whyEnded(ctx)
	}
	return tightest, nil
}

func rateLimited(id bucket.ID, retryAfter time.Duration) *apierror.Problem {
	return apierror.Newf(apierror.RateLimitExceeded, "This %s may send %d requests at once and %g a second. Please try again in %ss.",
		id.Scope(), id.Burst, id.Rate, seconds(retryAfter)).After(retryAfter)
}
