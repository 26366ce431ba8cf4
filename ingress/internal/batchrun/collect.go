package batchrun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tick"
)

const (
	// A gap between rounds lets results gather, so that they share a chunk and a write of the record.
	// It is a hundredth of the batch's age, within these bounds.
	minRoundGap, maxRoundGap = 100 * time.Millisecond, 2 * time.Second
	// Each pollEvery, pollLines open lines are looked at although no notice has come.
	pollEvery    = time.Second
	pollLines    = 32
	confirmEvery = 2 * time.Second
	// windDown is how long the running calls of a cancelled or expired batch get to finish. They are paid for either way.
	windDown = 10 * time.Minute
)

var (
	withdrawnCancelled = apierror.Newf(apierror.JobCancelled, "The job's batch was cancelled.")
	withdrawnExpired   = apierror.Newf(apierror.QueueTimeout, "The job's batch has expired.")
)

// collect copies the results of lines as they end, in rounds, until the window has drained.
func (r *run) collect(ctx context.Context, b *batch.Batch, w *window) error {
	out := newOutput(r.Batches, b)
	polls, stopped := tick.Next(pollEvery), r.sending.Done()
	for !w.drained() {
		select {
		case <-w.wake:
		case <-stopped:
			stopped = nil
			w.poll(windowLines)
		case <-polls:
			polls = tick.Next(pollEvery)
			if r.sending.Err() == nil {
				w.poll(pollLines)
			} else {
				w.poll(windowLines)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
		ended, err := r.copyResults(ctx, w.takeDue(), out)
		if err == nil {
			err = r.record(ctx, w, ended, out)
		}
		if err != nil {
			return err
		}
		if len(ended) < windowLines/8 && !w.drained() {
			select {
			case <-time.After(min(max(r.Clock.Now().Sub(b.Created)/100, minRoundGap), maxRoundGap)):
			case <-stopped:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// copyResults adds to the output those of some lines that have ended, and returns them.
func (r *run) copyResults(ctx context.Context, due []*line, out *output) ([]*line, error) {
	if r.sending.Err() != nil {
		slices.Reverse(due) // the last are the least likely to start while they are being withdrawn
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxStoreCalls)
	for _, l := range due {
		group.Go(func() error { return r.copyResult(ctx, l, out) })
	}
	err := group.Wait()
	return out.takeEnded(), err
}

func (r *run) copyResult(ctx context.Context, l *line, out *output) error {
	switch {
	case l.refusal != nil:
		return out.addProblem(ctx, l, l.refusal, 0)
	case !l.queued:
		return out.addUnsent(ctx, l, context.Cause(r.sending), 0)
	}
	job, err := r.Jobs.Get(ctx, l.job)
	if err == nil && job.Result == nil && r.sending.Err() != nil {
		job, err = r.withdraw(ctx, job)
	}
	switch {
	case err != nil: // if the store has lost the job, the next run sends the line again
		return fmt.Errorf("job %s: %w", l.job, err)
	case job.Result == nil:
		return nil
	case job.Deleted():
		return fmt.Errorf("job %s: its result was deleted before it was copied", l.job)
	}
	problem, cost := job.Result.Problem, job.Result.Cost
	switch {
	case problem == nil:
		return r.copyAnswer(ctx, l, job, out)
	case problem.Code == apierror.JobCancelled:
		r.cancel() // an operator who cancels a batch's jobs does not want the next ones to take their place
		return out.addUnsent(ctx, l, context.Cause(r.sending), cost)
	case problem.Code == apierror.QueueTimeout:
		return out.addUnsent(ctx, l, errExpired, cost)
	default:
		return out.addProblem(ctx, l, problem, cost)
	}
}

func (r *run) copyAnswer(ctx context.Context, l *line, job *store.Record, out *output) error {
	release, problem := r.Queue.ReserveAnswer(ctx, r.owner.Key, job.BodySize())
	if problem != nil {
		return problem
	}
	defer release()
	answer, err := r.Jobs.Body(ctx, job)
	if errors.Is(err, store.ErrNotFound) {
		return out.addProblem(ctx, l, apierror.Newf(apierror.StoreUnavailable, "Sluice's store has lost this answer. Send the request again."), job.Result.Cost)
	}
	if err != nil {
		return err
	}
	return out.addAnswer(ctx, l, job.Result, answer)
}

// withdraw ends a job of a batch that is winding down, unless it may be running. It returns the job as it then is.
func (r *run) withdraw(ctx context.Context, job *store.Record) (*store.Record, error) {
	b := r.batch()
	why, since := withdrawnExpired, b.Expires
	if errors.Is(context.Cause(r.sending), errCancelled) {
		why, since = withdrawnCancelled, b.Reached[batch.Cancelling]
	}
	overdue := !since.IsZero() && r.Clock.Now().Sub(since) > windDown
	if !overdue && !r.Queue.Queued(ctx, job.ID) {
		return job, nil
	}
	result := store.ResultOf(why)
	result.Waited = r.Clock.Now().Sub(job.Created)
	if _, err := r.Jobs.Withdraw(ctx, job, result, nil, 0); err != nil {
		return nil, err
	}
	return r.Jobs.Get(ctx, job.ID) // it may have finished first
}

// record stores that some lines have ended, and only then gives up their jobs' results and their places.
func (r *run) record(ctx context.Context, w *window, ended []*line, out *output) error {
	left := w.remove(ended)
	if r.sending.Err() != nil {
		left.stalled = ""
	}
	b := r.batch()
	if len(ended) == 0 && left.stalled == b.Stalled && (b.LastQueued != "" || left.lastQueued == "") {
		if r.sinceConfirmed() < confirmEvery {
			return nil
		}
		return r.refresh(ctx)
	}
	progress, err := out.flush(ctx)
	if err != nil {
		return err
	}
	progress.Next, progress.Open, progress.Copied = left.next, left.open, nil
	for _, l := range ended {
		r.runners.notices.forget(l.job)
		if l.queued {
			progress.Copied = append(progress.Copied, l.index)
		}
	}
	if err := r.update(ctx, func(b *batch.Batch) { b.Progress, b.Stalled, b.LastQueued = progress, left.stalled, left.lastQueued }); err != nil {
		return err
	}
	w.free(ended)
	return r.deleteResults(ctx, progress.Copied)
}

// deleteResults frees the room of results that are in the output.
func (r *run) deleteResults(ctx context.Context, copied []int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxStoreCalls)
	for _, index := range copied {
		group.Go(func() error {
			job, err := r.Jobs.Get(ctx, r.batch().JobID(index))
			if errors.Is(err, store.ErrNotFound) || err == nil && job.Result == nil {
				return nil
			}
			if err != nil {
				return err
			}
			return r.Jobs.DeleteResult(ctx, job)
		})
	}
	return group.Wait()
}
