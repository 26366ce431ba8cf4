package batchrun

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/batch"
)

// claimTrust is how long a run sends lines without having seen that its claim stands. It is well below the five minutes
// for which a copied line's job leaves a record. So a process that wakes from a long freeze cannot send that line again.
const claimTrust = time.Minute

var (
	errCancelled = errors.New("the batch was cancelled")
	errExpired   = errors.New("the batch has expired")
)

// A run is one process's turn at one batch.
type run struct {
	Config

	runners *Runners
	owner   batch.Owner
	id      string
	claim   string

	// sending ends, with errCancelled or errExpired, when no more lines are to be sent.
	sending     context.Context
	stopSending context.CancelCauseFunc

	stored    atomic.Pointer[batch.Batch] // as it was last read or written
	confirmed atomic.Pointer[time.Time]   // when that was
}

func newRun(rs *Runners, b *batch.Batch, claim string) *run {
	r := &run{Config: rs.cfg, runners: rs, owner: b.Owner, id: b.ID, claim: claim}
	r.sending, r.stopSending = context.WithCancelCause(context.Background())
	return r
}

func (r *run) cancel() { r.stopSending(errCancelled) }

func (r *run) batch() *batch.Batch { return r.stored.Load() }

// run takes the batch over from an earlier claim, and goes on from wherever that had come to.
func (r *run) run(ctx context.Context, earlierClaim string) error {
	err := r.note(r.Batches.Update(ctx, r.owner, r.id, func(b *batch.Batch) error {
		if b.Closed || b.Claim != earlierClaim && b.Claim != r.claim {
			return errTakenOver
		}
		b.Runner, b.Claim = r.ID, r.claim
		return nil
	}))
	if err != nil {
		return err
	}
	left := r.batch().Expires.Sub(r.Clock.Now())
	if left <= 0 {
		r.stopSending(errExpired)
	}
	defer time.AfterFunc(left, func() { r.stopSending(errExpired) }).Stop()
	for _, step := range []func(context.Context) error{r.validate, r.runLines, r.finish, r.announce} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// update edits the batch's record, if the claim still stands.
func (r *run) update(ctx context.Context, edit func(*batch.Batch)) error {
	return r.note(r.Batches.Update(ctx, r.owner, r.id, func(b *batch.Batch) error {
		if b.Claim != r.claim {
			return errTakenOver
		}
		if errors.Is(context.Cause(r.sending), errCancelled) && (b.Status == batch.Validating || b.Status == batch.InProgress) {
			b.Reach(batch.Cancelling, r.Clock.Now()) // it was not its owner who cancelled it
		}
		edit(b)
		return nil
	}))
}

// refresh checks that the claim still stands.
func (r *run) refresh(ctx context.Context) error { return r.note(r.Batches.Batch(ctx, r.owner, r.id)) }

// note takes the record as it has just been read or written.
func (r *run) note(b *batch.Batch, err error) error {
	if err != nil {
		return err
	}
	if b.Claim != r.claim {
		return errTakenOver
	}
	r.stored.Store(b)
	r.confirmed.Store(new(time.Now()))
	if b.Status == batch.Cancelling {
		r.cancel()
	}
	return nil
}

func (r *run) sinceConfirmed() time.Duration { return time.Since(*r.confirmed.Load()) }

// release lets another process take the batch up at once.
func (r *run) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_ = r.update(ctx, func(b *batch.Batch) { b.Runner = "" }) // failing that, this process's silence says the same
}

// whileSending returns a context that also ends when sending does.
func (r *run) whileSending(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.sending, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
