package batchrun

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/store"
)

// finish makes files of the results, and gives the batch its final status.
func (r *run) finish(ctx context.Context) error {
	if r.batch().Status.Ended() {
		return nil
	}
	// The files' ids are stored first, so that a run which takes over makes the same files.
	err := r.update(ctx, func(b *batch.Batch) {
		now := r.Clock.Now()
		if b.Status == batch.InProgress {
			b.Reach(batch.Finalizing, now)
		}
		for _, results := range []*batch.Results{&b.Progress.Successes, &b.Progress.Failures} {
			if results.Lines > 0 && results.FileID == "" {
				results.FileID = batch.NewFileID(now)
			}
		}
		b.Progress.Copied, b.Stalled = nil, ""
	})
	if err != nil {
		return err
	}
	progress := r.batch().Progress
	if err := errors.Join(r.publish(ctx, progress.Successes, "output"), r.publish(ctx, progress.Failures, "error")); err != nil {
		return err
	}
	return r.update(ctx, func(b *batch.Batch) {
		if !b.Status.Ended() {
			b.Reach(finalStatus(b), r.Clock.Now())
		}
	})
}

func (r *run) publish(ctx context.Context, results batch.Results, kind string) error {
	if results.FileID == "" {
		return nil
	}
	now := r.Clock.Now()
	err := r.Batches.PutFile(ctx, batch.File{
		Owner: r.owner, ID: results.FileID, State: batch.Ready, Name: r.id + "_" + kind + ".jsonl", Purpose: batch.Output,
		Created: now, Expires: now.Add(r.batch().KeepOutput), Content: results.Content,
	})
	if errors.Is(err, batch.ErrNotFound) { // an earlier run made it, and it has been deleted since
		return nil
	}
	return err
}

func finalStatus(b *batch.Batch) batch.Status {
	switch {
	case len(b.Faults) > 0:
		return batch.Failed
	case b.Status == batch.Cancelling:
		return batch.Cancelled
	case b.Status == batch.Validating || b.Progress.Unsent > 0:
		return batch.Expired
	default:
		return batch.Completed
	}
}

// announce tells the key's webhook and the log that the batch has ended. A repeat of the event has the same id.
func (r *run) announce(ctx context.Context) error {
	b := r.batch()
	event := store.Event{Key: b.Key, KeyGeneration: b.Generation, Type: "batch." + string(b.Status), Object: b.ID}
	if err := r.Jobs.AddEvent(ctx, event); err != nil {
		return err
	}
	if err := r.update(ctx, func(b *batch.Batch) { b.Closed = true }); err != nil {
		return err
	}
	r.Log.Info("batch finished", "batch", b.ID, "status", b.Status, "key", b.Key,
		"completed", b.Progress.Successes.Lines, "failed", b.Progress.Failures.Lines, "cost_usd", b.Progress.Cost.USD())
	return nil
}
