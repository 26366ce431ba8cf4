package dispatcher

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const maxResultWrites = 32

var callerGone = store.ResultOf(apierror.Newf(apierror.JobCancelled,
	"The job was dropped because the Sluice process that its caller waited on stopped answering. Send it again."))

// pendingResult is a result that the dispatcher has decided on and not yet stored: an expiry, a refusal, a chain that failed.
type pendingResult struct {
	job    string
	result store.Result
	answer []byte
	// lateCost, if set, stands in for the result: the job has one already, which lacks its cost.
	lateCost policy.Money
}

func resultOf(e core.Abandoned) pendingResult {
	pending := pendingResult{job: e.Job}
	if e.Refusal != nil {
		pending.result = store.Result{AnswerHead: work.AnswerHead{Status: e.Refusal.Status, ContentType: "application/json"}, JobStatus: work.Failed}
		pending.result.Provider, pending.result.RequestID, pending.answer = e.Provider, e.Refusal.RequestID, e.Refusal.Body
	} else {
		pending.result = store.ResultOf(e.Problem)
	}
	pending.result.Attempts, pending.result.Waited, pending.result.Cost = e.Attempts, e.Waited, e.Spent
	pending.result.Cause = e.Cause
	return pending
}

// resultWriter stores results in the background, so that the dispatcher's lock never waits for the disk.
// If a crash loses one, its job is still queued in the store, and the next dispatcher decides again.
type resultWriter struct {
	jobs   *store.Jobs
	policy func() *policy.Policy
	log    *slog.Logger
	added  chan struct{}

	mu      sync.Mutex
	pending []pendingResult // no longer than the queue that they came from
	// expected has the jobs that an operator has cancelled, until the store shows them finished.
	expected map[string]struct{}
}

func newResultWriter(jobs *store.Jobs, current func() *policy.Policy, log *slog.Logger) *resultWriter {
	return &resultWriter{jobs: jobs, policy: current, log: log, added: make(chan struct{}, 1), expected: map[string]struct{}{}}
}

func (w *resultWriter) add(one pendingResult) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, one)
	select {
	case w.added <- struct{}{}:
	default:
	}
}

func (w *resultWriter) expect(jobs []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, job := range jobs {
		w.expected[job] = struct{}{}
	}
}

func (w *resultWriter) countExpected() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.expected)
}

// confirm notes that the store no longer has a job queued, whoever finished it.
func (w *resultWriter) confirm(job string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.expected, job)
}

func (w *resultWriter) run(ctx context.Context) {
	var writers errgroup.Group
	writers.SetLimit(maxResultWrites)
	defer func() { _ = writers.Wait() }() // they return no errors
	for {
		select {
		case <-w.added:
		case <-ctx.Done():
			return
		}
		w.mu.Lock()
		batch := w.pending
		w.pending = nil
		w.mu.Unlock()
		for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
			writers.Go(func() error {
				w.write(ctx, batch[i])
				return nil
			})
		}
	}
}

func (w *resultWriter) write(ctx context.Context, one pendingResult) {
	if one.lateCost > 0 {
		w.jobs.AddCost(ctx, one.job, one.lateCost, w.policy().Queue.KeepResults)
		return
	}
	job, err := w.jobs.Get(ctx, one.job)
	if err == nil && job.Result == nil {
		_, err = w.jobs.Withdraw(ctx, job, one.result, one.answer, w.policy().Queue.KeepResults)
	}
	if err == nil || errors.Is(err, store.ErrNotFound) {
		w.confirm(one.job)
	} else if ctx.Err() == nil {
		w.log.Error("could not record a job's end", "job", one.job, "error", err)
	}
}
