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

const endingsAtOnce = 32

var callerGone = store.ResultOf(apierror.Newf(apierror.JobCancelled,
	"The job was dropped because the Sluice process that its caller waited on stopped answering. Send it again."))

// ending is a result that the dispatcher decided on: an expiry, a refusal, a chain that failed.
type ending struct {
	job    string
	end    store.Result
	answer []byte
}

func endingOf(e core.Abandoned) ending {
	result := ending{job: e.Job}
	if e.Refusal != nil {
		result.end = store.Result{AnswerHead: work.AnswerHead{Status: e.Refusal.Status, ContentType: "application/json"}, JobStatus: work.Failed}
		result.answer = e.Refusal.Body
	} else {
		result.end = store.ResultOf(e.Problem)
	}
	result.end.Attempts, result.end.Waited, result.end.Cost = e.Attempts, e.Waited, e.Spent
	return result
}

// endings records them off the dispatcher's lock. Those that a crash loses are still queued in the store, for the next dispatcher.
type endings struct {
	jobs   *store.Jobs
	policy func() *policy.Policy
	log    *slog.Logger
	added  chan struct{}

	mu      sync.Mutex
	pending []ending // no longer than the queue that they came from
}

func newEndings(jobs *store.Jobs, current func() *policy.Policy, log *slog.Logger) *endings {
	return &endings{jobs: jobs, policy: current, log: log, added: make(chan struct{}, 1)}
}

func (e *endings) add(one ending) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pending = append(e.pending, one)
	select {
	case e.added <- struct{}{}:
	default:
	}
}

func (e *endings) run(ctx context.Context) {
	var writers errgroup.Group
	writers.SetLimit(endingsAtOnce)
	defer func() { _ = writers.Wait() }() // they return no errors
	for {
		select {
		case <-e.added:
		case <-ctx.Done():
			return
		}
		e.mu.Lock()
		batch := e.pending
		e.pending = nil
		e.mu.Unlock()
		for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
			writers.Go(func() error {
				e.record(ctx, batch[i])
				return nil
			})
		}
	}
}

func (e *endings) record(ctx context.Context, one ending) {
	job, err := e.jobs.Get(ctx, one.job)
	if err == nil && job.Result == nil {
		_, err = e.jobs.Withdraw(ctx, job, one.end, one.answer, e.policy().Queue.KeepResults)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
		e.log.Error("could not record a job's end", "job", one.job, "error", err)
	}
}
