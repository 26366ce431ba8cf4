package ingress

import (
	"context"
	"strconv"
	"time"

	"github.com/sluice/sluice/ingress/internal/bucket"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/wire"
)

// buckets returns the user's, and the key's if it has one.
func (c *caller) buckets() []bucket.ID {
	all := make([]bucket.ID, 0, 2)
	if c.tier.Rate > 0 {
		all = append(all, bucket.ID{Owner: c.owner, Limit: bucket.Limit{Burst: c.tier.Burst, Rate: c.tier.Rate}})
	}
	if c.key != nil && c.key.Rate > 0 {
		all = append(all, bucket.ID{Owner: wire.Owner{Key: c.key.Name}, Limit: bucket.Limit{Burst: c.key.Burst, Rate: c.key.Rate}})
	}
	return all
}

// peek lets a flood be refused from memory.
func (in *Ingress) peek(id bucket.ID, patience time.Duration) (bucket.Verdict, *wire.Problem) {
	return in.buckets.Peek(id, patience), nil
}

func (in *Ingress) takeTokens(ctx context.Context, x *exchange) *wire.Problem {
	storeCtx, cancel := in.storeContext(in.callers, 0)
	defer cancel()
	var wait time.Duration
	var tightest *bucket.Verdict
	problem := x.checkBuckets(func(id bucket.ID, patience time.Duration) (bucket.Verdict, *wire.Problem) {
		verdict, err := in.buckets.Take(storeCtx, id, patience)
		if err != nil {
			return verdict, in.storeDown(err)
		}
		if wait = max(wait, verdict.Wait); tightest == nil || verdict.Remaining < tightest.Remaining {
			tightest = &verdict
			x.setRateLimit(id, verdict.Level)
		}
		return verdict, nil
	})
	if problem == nil && (wait > 0 && !broker.Sleep(ctx, wait) || ctx.Err() != nil) {
		return gone(ctx)
	}
	return problem
}

// checkBuckets asks each of the caller's buckets in turn, and stops at the first that refuses.
func (x *exchange) checkBuckets(ask func(bucket.ID, time.Duration) (bucket.Verdict, *wire.Problem)) *wire.Problem {
	for _, b := range x.buckets() {
		verdict, problem := ask(b, x.tier.Wait)
		if problem != nil {
			return problem
		}
		if !verdict.Granted {
			x.setRateLimit(b, verdict.Level)
			wait := verdict.Wait - x.tier.Wait
			return wire.Problemf(wire.RateLimitExceeded, "This %s may send %d requests at once and %g a second. Please try again in %ss.",
				b.Scope(), b.Burst, b.Rate, seconds(wait)).After(wait)
		}
	}
	return nil
}

func (x *exchange) setRateLimit(id bucket.ID, level bucket.Level) {
	name := `"` + string(id.Scope()) + `"`
	// Spelt as the draft spells them, which Set would not keep.
	x.header()["RateLimit-Policy"] = []string{name + ";q=" + strconv.Itoa(id.Burst) + ";w=" + seconds(id.Window())}
	x.header()["RateLimit"] = []string{name + ";r=" + strconv.Itoa(level.Remaining) + ";t=" + seconds(level.Next)}
}
