package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/store"
)

const (
	// loadTimeout bounds the reading of a job, after which its grant goes back.
	loadTimeout = 30 * time.Second
	// aloneAfter is how many of its own heartbeats in a row, with no other's between, tell a worker that it is the only one.
	aloneAfter = 4
)

var errBodyLost = errors.New("the job is queued and its body is gone")

// requestBody is an attempt's request, wherever it came from.
type requestBody struct {
	data []byte
	// keep saves the body for the job's next grant, sent says that the provider has it, and done that the attempt is over.
	keep, sent, done func()
}

func nothing() {}

// load reads the job and its request. It is store.ErrNotFound if the job has finished meanwhile.
func (a *runningAttempt) load(ctx context.Context) (request requestBody, err error) {
	jobs, loader := a.worker.cfg.Jobs, a.worker.bodies
	get := jobs.Get
	if a.grant.Number == 1 {
		get = jobs.GetNew
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	a.job, err = get(ctx, a.grant.Job)
	switch {
	case err != nil:
		return requestBody{}, err
	case a.job.Result != nil:
		return requestBody{}, store.ErrNotFound
	case a.job.Blob == nil:
		data, err := jobs.Body(ctx, a.job)
		return requestBody{data: data, keep: nothing, sent: nothing, done: nothing}, err
	}
	if data, giveBack, ok := jobs.BorrowBody(a.job); ok {
		return requestBody{data: data, keep: nothing, sent: nothing, done: giveBack}, nil
	}
	body, err := loader.load(ctx, a.job)
	if errors.Is(err, store.ErrNotFound) {
		return requestBody{}, errBodyLost
	}
	if err != nil {
		return requestBody{}, err
	}
	release := sync.OnceFunc(func() { loader.release(body) })
	return requestBody{data: body.data, keep: func() { loader.keep(body) }, sent: release, done: release}, nil
}

// reload reads a request that has left memory since it was sent. It returns nil if it cannot.
func (a *runningAttempt) reload(ctx context.Context) []byte {
	jobs := a.worker.cfg.Jobs
	if data, _, ok := jobs.BorrowBody(a.job); ok { // the attempt gives it back when it ends
		return data
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	data, _ := jobs.Body(ctx, a.job)
	return data
}

// onPrefetch starts to load a job whose turn comes next, so that its grant does not expire during the reading.
func (w *Worker) onPrefetch(id string) {
	go func() {
		ctx, cancel := context.WithTimeout(w.life, loadTimeout)
		defer cancel()
		job, err := w.cfg.Jobs.Get(ctx, id)
		if err == nil && job.Result == nil && job.Blob != nil && !job.Blob.Held && w.attemptAt(id) == nil {
			w.bodies.prefetch(ctx, job)
		}
	}()
}

// watchForOthers returns a handler of heartbeats that tells the store whether this worker is the only one.
// It counts its own, and not time, so that a process that is cut off from NATS concludes nothing.
func (w *Worker) watchForOthers() func(attempt.Heartbeat) {
	ownInARow := 0
	return func(heartbeat attempt.Heartbeat) {
		ownInARow++
		if heartbeat.Worker != w.cfg.ID {
			ownInARow = 0
		}
		w.cfg.Jobs.HoldBodies(ownInARow >= aloneAfter)
	}
}
