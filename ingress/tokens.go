package ingress

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/sluice/sluice/ingress/internal/bucket"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
)

// buckets returns the user's, and the key's if it has one.
func (c *caller) buckets() []bucket.ID {
	all := make([]bucket.ID, 0, 2)
	if c.tier.Rate > 0 {
		all = append(all, bucket.ID{Owner: c.owner, Limit: bucket.Limit{Burst: c.tier.Burst, Rate: c.tier.Rate}})
	}
	if c.key != nil && c.key.Rate > 0 {
		all = append(all, bucket.ID{Owner: work.Owner{Key: c.key.Name}, Limit: bucket.Limit{Burst: c.key.Burst, Rate: c.key.Rate}})
	}
	return all
}

// peekTokens refuses a flood from memory.
func (in *Ingress) peekTokens(x *exchange) *apierror.Problem {
	for _, id := range x.buckets() {
		if verdict := in.buckets.Peek(id, x.tier.Wait); !verdict.Granted {
			return x.rateLimited(id, verdict)
		}
	}
	return nil
}

// takeTokens takes one from each bucket, and waits until they are good. The
// user's is first, so that a user over their own limit costs the key nothing.
func (in *Ingress) takeTokens(ctx context.Context, x *exchange) *apierror.Problem {
	storeCtx, cancel := in.storeContext(in.callers, 0)
	defer cancel()
	wait, fewest := time.Duration(0), math.MaxInt
	for _, id := range x.buckets() {
		verdict, err := in.buckets.Take(storeCtx, id, x.tier.Wait)
		switch {
		case err != nil:
			return in.storeDown(err)
		case !verdict.Granted:
			return x.rateLimited(id, verdict)
		case verdict.Remaining < fewest:
			fewest = verdict.Remaining
			x.setRateLimit(id, verdict.Level)
		}
		wait = max(wait, verdict.Wait)
	}
	if ctx.Err() != nil || wait > 0 && !broker.Sleep(ctx, wait) {
		return gone(ctx)
	}
	return nil
}

func (x *exchange) rateLimited(id bucket.ID, verdict bucket.Verdict) *apierror.Problem {
	x.setRateLimit(id, verdict.Level)
	wait := verdict.Wait - x.tier.Wait
	return apierror.Newf(apierror.RateLimitExceeded, "This %s may send %d requests at once and %g a second. Please try again in %ss.",
		id.Scope(), id.Burst, id.Rate, seconds(wait)).After(wait)
}

func (x *exchange) setRateLimit(id bucket.ID, level bucket.Level) {
	name := `"` + string(id.Scope()) + `"`
	// Spelt as the draft spells them, which Set would not keep.
	x.header()["RateLimit-Policy"] = []string{name + ";q=" + strconv.Itoa(id.Burst) + ";w=" + seconds(id.Window())}
	x.header()["RateLimit"] = []string{name + ";r=" + strconv.Itoa(level.Remaining) + ";t=" + seconds(level.Next)}
}
