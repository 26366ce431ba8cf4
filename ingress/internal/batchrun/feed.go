package batchrun

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/batchfile"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/store"
)

const (
	// maxStoreCalls is how many lines a run admits, or collects, at once.
	maxStoreCalls = 8
	// A line that the queue will not take yet is offered again after a pause between these two.
	minRefusalPause, maxRefusalPause = 50 * time.Millisecond, 2 * time.Second
)

var unconfirmed = apierror.Newf(apierror.StoreUnavailable, "Sluice's store (NATS JetStream) cannot be reached.")

// runLines brings every line that has not ended to its end.
func (r *run) runLines(ctx context.Context) error {
	b := r.batch()
	if err := r.deleteResults(ctx, b.Progress.Copied); err != nil {
		return err
	}
	if b.Progress.Ended() == b.Total || len(b.Faults) > 0 {
		return nil
	}
	w := newWindow(b.Progress)
	var feedErr error
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		feedErr = r.feed(groupCtx, b, w)
		if feedErr != nil && !errors.Is(feedErr, batch.ErrLost) {
			return feedErr
		}
		w.endFeeding()
		return nil
	})
	group.Go(func() error { return r.collect(groupCtx, b, w) })
	err := group.Wait()
	for _, l := range w.open {
		r.runners.notices.forget(l.job)
	}
	if err == nil && feedErr != nil {
		return r.update(ctx, func(b *batch.Batch) { b.Faults = []batch.Fault{lostFile} })
	}
	return err
}

// feed reads the file from its start, and sends the lines that have not ended as the window has room for them.
func (r *run) feed(ctx context.Context, b *batch.Batch, w *window) (err error) {
	senders, ctx := errgroup.WithContext(ctx)
	senders.SetLimit(maxStoreCalls)
	if b.Input.LongestLine > batch.ChunkBytes {
		senders.SetLimit(1)
	}
	defer func() { err = cmp.Or(senders.Wait(), err) }()
	index := -1
	for text, err := range batchfile.Lines(r.Batches.Read(b.Input.Content).Bytes(ctx)) {
		if err != nil {
			return err
		}
		index++
		if w.hasEnded(index) {
			continue
		}
		req, _ := batchfile.Parse(text.Text, b.Endpoint) // it has been validated, and admission has the last word
		l := &line{index: index, job: b.JobID(index), customID: cmp.Or(req.CustomID, "line-"+strconv.Itoa(text.Number))}
		if err := w.add(ctx, l, len(req.Body)); err != nil {
			return err
		}
		r.runners.notices.watch(l.job, func() { w.markDue(l) })
		senders.Go(func() error { return r.send(ctx, b, w, l, req.Body) })
	}
	return nil
}

// send gives a line its job, unless it is refused for good or no longer wanted.
func (r *run) send(ctx context.Context, b *batch.Batch, w *window, l *line, body []byte) error {
	var job *store.Record
	var err error
	switch {
	case r.sending.Err() == nil:
		job, err = r.offer(ctx, b, w, l, body)
	case l.index < b.Progress.Next+windowLines: // an earlier run may have sent it
		job, err = r.findJob(ctx, l)
	}
	if err != nil {
		return err
	}
	l.queued = job != nil
	w.settle(l, job == nil || job.Result != nil || r.sending.Err() != nil)
	return nil
}

// offer tries to admit a line for as long as sending lasts. It returns nil if the line has got no job.
func (r *run) offer(ctx context.Context, b *batch.Batch, w *window, l *line, body []byte) (*store.Record, error) {
	sending, cancel := r.whileSending(ctx)
	defer cancel()
	for pause := minRefusalPause; ; pause = min(2*pause, maxRefusalPause) {
		job, problem := (*store.Record)(nil), unconfirmed
		if r.sinceConfirmed() < claimTrust {
			job, problem = r.Queue.Admit(sending, b, l.job, body, b.Total-l.index-1)
		}
		if problem == nil {
			w.setStalled("")
			return job, nil
		}
		// A refusal does not show that there is no job: the policy may have changed since an earlier run made one.
		job, err := r.findJob(ctx, l)
		if job != nil || err != nil {
			return job, err
		}
		if isLinesOwn(problem) {
			l.refusal = problem
			return nil, nil
		}
		if pause == maxRefusalPause && problem.Code != apierror.RateLimitExceeded { // a rate only sets the batch's speed
			w.setStalled(problem.Message)
		}
		if !broker.Sleep(sending, pause) {
			return r.findJob(ctx, l) // a write that timed out may have landed since
		}
	}
}

// findJob returns nil if a line has no job. One whose result is deleted counts as none: a power cut has then
// taken the record of its copying, and the line can run again once the job's record has expired.
func (r *run) findJob(ctx context.Context, l *line) (*store.Record, error) {
	job, err := r.Jobs.Get(ctx, l.job)
	if errors.Is(err, store.ErrNotFound) || err == nil && job.Deleted() {
		return nil, nil
	}
	return job, err
}
