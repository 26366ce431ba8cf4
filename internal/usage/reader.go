package usage

import (
	"context"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/pkg/policy"
)

// Callers' reports are rationed by the time that they take, since one may cost a thousand times as much as another.
const (
	// keyShare and totalShare are the parts of each second that go to one key's reports, and to all.
	keyShare, totalShare = 0.05, 0.2
	// keyBurst and totalBurst are the time that can be saved up.
	keyBurst, totalBurst = 3 * time.Second, 10 * time.Second
	// minCharge is what the cheapest report counts for.
	minCharge = 10 * time.Millisecond

	maxWaiting    = 64
	maxCallerRows = 10_000

	// A snapshot with at least reuseFromRows rows serves for reuseFactor times as long as it took to read.
	reuseFromRows = 5_000
	reuseFactor   = 20
	maxReuse      = time.Minute
)

// Reader makes callers' reports, one at a time, so that no number of them can load the process or the store.
// It is safe for concurrent use.
type Reader struct {
	spend    *spend.Writer
	total    *rate.Limiter
	byKey    *lru.Cache[string, *rate.Limiter]
	waiting  atomic.Int32
	turn     chan struct{} // full while a report is being made
	reusable atomic.Pointer[spend.Snapshot]
}

// NewReader returns a Reader of what a Writer's store holds.
func NewReader(w *spend.Writer) *Reader {
	byKey, _ := lru.New[string, *rate.Limiter](policy.MaxKeys) // fails only for a size below 1
	return &Reader{spend: w, total: newRation(totalShare, totalBurst), byKey: byKey, turn: make(chan struct{}, 1)}
}

// newRation returns a bucket of milliseconds.
func newRation(share float64, burst time.Duration) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(1000*share), int(burst.Milliseconds()))
}

// Read answers a query from the usage that a filter chooses, at the cost of the filter's key. A refusal is an [apierror.Problem].
func (r *Reader) Read(ctx context.Context, p *policy.Policy, q Query, filter spend.Filter) (Report, error) {
	r.byKey.ContainsOrAdd(filter.Key, newRation(keyShare, keyBurst))
	rations := []*rate.Limiter{r.total}
	if own, ok := r.byKey.Get(filter.Key); ok {
		rations = append(rations, own)
	}
	if problem := overdrawn(rations); problem != nil {
		return Report{}, problem
	}
	defer r.waiting.Add(-1)
	if waiting := r.waiting.Add(1); waiting > maxWaiting {
		return Report{}, tooOften(time.Second)
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return Report{}, ctx.Err()
	}
	if problem := overdrawn(rations); problem != nil { // by the reports that were ahead of this one
		return Report{}, problem
	}
	defer charge(rations, time.Now())
	snapshot, err := r.snapshot(ctx, p.Budget)
	if err != nil {
		return Report{}, err
	}
	report, _, err := Read(ctx, snapshot, p, q, filter, maxCallerRows)
	return report, err
}

func (r *Reader) snapshot(ctx context.Context, budget policy.Budget) (*spend.Snapshot, error) {
	if snapshot := r.reusable.Load(); snapshot != nil {
		return snapshot, nil
	}
	began := time.Now()
	snapshot, err := r.spend.Snapshot(ctx, budget)
	if err == nil && snapshot.Rows() >= reuseFromRows {
		r.reusable.Store(snapshot)
		time.AfterFunc(min(reuseFactor*time.Since(began), maxReuse), func() { r.reusable.Store(nil) })
	}
	return snapshot, err
}

func overdrawn(rations []*rate.Limiter) *apierror.Problem {
	for _, ration := range rations {
		if left := ration.Tokens(); left < 0 {
			return tooOften(time.Duration(-left / float64(ration.Limit()) * float64(time.Second)))
		}
	}
	return nil
}

func charge(rations []*rate.Limiter, began time.Time) {
	took := int(max(time.Since(began), minCharge).Milliseconds())
	for _, ration := range rations {
		for left := took; left > 0; left -= ration.Burst() { // a limiter ignores more than its burst at once
			ration.ReserveN(time.Now(), min(left, ration.Burst()))
		}
	}
}

func tooOften(wait time.Duration) *apierror.Problem {
	return apierror.Newf(apierror.RateLimitExceeded, "Usage is being asked for too often. Try again shortly, or ask for fewer days.").After(max(wait, time.Second))
}
