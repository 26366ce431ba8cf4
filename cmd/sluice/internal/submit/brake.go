package submit

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// carefulLines is how many lines go one at a time after a 429. So even under a high rate, few of a run's calls are refused.
const carefulLines = 4 * maxSending

// A brake makes one line wait out a rate limit for the whole run. Otherwise each line in flight would be refused every second.
type brake struct {
	careful atomic.Int64 // lines that must still go one at a time
	single  *semaphore.Weighted
}

func newBrake() *brake { return &brake{single: semaphore.NewWeighted(1)} }

// note takes the outcome of a submission.
func (b *brake) note(err error) {
	if refusal, refused := errors.AsType[*refusedError](err); refused && refusal.status == http.StatusTooManyRequests {
		b.careful.Store(carefulLines)
	} else {
		b.careful.Add(-1)
	}
}

// A turn is one line's place at the brake. The line keeps it through its retries, so that the others wait with it.
type turn struct {
	brake *brake
	held  bool
}

func (t *turn) await(ctx context.Context) error {
	if t.held || t.brake.careful.Load() <= 0 {
		return nil
	}
	err := t.brake.single.Acquire(ctx, 1)
	t.held = err == nil
	return err
}

func (t *turn) end() {
	if t.held {
		t.brake.single.Release(1)
	}
}
