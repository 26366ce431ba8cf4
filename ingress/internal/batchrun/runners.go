package batchrun

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tick"
)

const (
	reviewEvery = time.Second
	sweepEvery  = 5 * time.Second
	// silence is how long without a report means that a process is dead.
	silence = 4 * time.Second
	// releaseTimeout is short because it holds up a drain. If it passes, silence frees the batch.
	releaseTimeout = time.Second
	// maxValidations keeps the checking of files from taking all of the CPU.
	maxValidations = 2
)

var errTakenOver = errors.New("another process has the batch")

// Config is what Runners need from their process.
type Config struct {
	ID      string
	Clock   *broker.Clock
	Batches *batch.Store
	Jobs    *store.Jobs
	Queue   Queue
	Log     *slog.Logger
}

// Runners runs the batches that no other living process does.
type Runners struct {
	cfg         Config
	started     time.Time
	validations *semaphore.Weighted
	notices     notices
	running     sync.WaitGroup

	mu    sync.Mutex
	runs  map[string]*run      // by batch
	heard map[string]time.Time // when each living process last reported
}

// New returns Runners that start nothing until Run.
func New(cfg Config) *Runners {
	return &Runners{
		cfg: cfg, started: time.Now(), validations: semaphore.NewWeighted(maxValidations),
		notices: notices{byJob: map[string]func(){}}, runs: map[string]*run{}, heard: map[string]time.Time{},
	}
}

// Run runs batches and clears away old files until ctx ends. Then it hands its batches over.
func (rs *Runners) Run(ctx context.Context) {
	defer rs.running.Wait()
	rs.running.Go(func() { rs.sweep(ctx) })
	for {
		rs.review(ctx)
		select {
		case <-rs.cfg.Batches.Changed():
		case <-tick.Next(reviewEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (rs *Runners) sweep(ctx context.Context) {
	for tick.Wait(ctx, sweepEvery) {
		if err := rs.cfg.Batches.Sweep(ctx, rs.cfg.Clock.Now(), rs.cfg.Queue.Revoked); err != nil && ctx.Err() == nil {
			rs.cfg.Log.Warn("cannot remove old files; trying again", "error", err)
		}
	}
}

// Heard takes a process's report, which shows that its batches are being run.
func (rs *Runners) Heard(process status.Process) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.heard[process.ID] = time.Now()
	if process.Gone {
		delete(rs.heard, process.ID)
	}
}

// Finished takes the notice that a job has its result.
func (rs *Runners) Finished(job string) { rs.notices.notify(job) }

// review starts the batches that are free, as far as memory allows, and passes cancellations on.
func (rs *Runners) review(ctx context.Context) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.heard, func(_ string, at time.Time) bool { return time.Since(at) > silence })
	waiting := map[string]bool{} // keys with a batch that lacks memory, which their later ones must not overtake
	for _, b := range rs.cfg.Batches.Recent().Open() {
		cancelled := b.Status == batch.Cancelling || rs.cfg.Queue.Revoked(b.Owner)
		if r := rs.runs[b.ID]; r != nil {
			if cancelled {
				r.cancel()
			}
			continue
		}
		if rs.runsElsewhereLocked(b) {
			continue
		}
		var release func()
		if !waiting[b.Key] {
			release = rs.cfg.Queue.ReserveRun(b.Key, memoryFor(b))
		}
		switch ending := cancelled || b.Status.Ended() || rs.cfg.Clock.Now().After(b.Expires); {
		case release != nil:
			rs.startLocked(ctx, b, release)
		case ending: // it is soon over, and must not wait behind batches that take all night
			rs.startLocked(ctx, b, func() {})
		default:
			waiting[b.Key] = true
		}
	}
}

func (rs *Runners) runsElsewhereLocked(b *batch.Batch) bool {
	if b.Runner == "" || b.Runner == rs.cfg.ID {
		return false
	}
	_, alive := rs.heard[b.Runner]
	return alive || time.Since(rs.started) < silence
}

// memoryFor is about the most that a run holds: a few chunks, its window, and a line in each form that it goes through.
func memoryFor(b *batch.Batch) int64 { return 8*batch.ChunkBytes + 5*b.Input.LongestLine }

func (rs *Runners) startLocked(ctx context.Context, seen *batch.Batch, releaseMemory func()) {
	r := newRun(rs, seen, rand.Text())
	rs.runs[seen.ID] = r
	rs.running.Go(func() {
		err := r.run(ctx, seen.Claim)
		releaseMemory()
		switch {
		case ctx.Err() != nil:
			r.release(ctx)
		case err != nil && !errors.Is(err, errTakenOver):
			rs.cfg.Log.Warn("a batch has stopped, and will be taken up again", "batch", seen.ID, "error", err)
		}
		broker.Sleep(ctx, reviewEvery) // so that the index has caught up, and a fault does not spin
		rs.mu.Lock()
		defer rs.mu.Unlock()
		delete(rs.runs, seen.ID)
	})
}

// notices passes the news that a job has finished to the run that waits for it.
type notices struct {
	mu    sync.Mutex
	byJob map[string]func()
}

func (n *notices) watch(job string, finished func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byJob[job] = finished
}

func (n *notices) forget(job string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.byJob, job)
}

func (n *notices) notify(job string) {
	n.mu.Lock()
	finished := n.byJob[job]
	n.mu.Unlock()
	if finished != nil {
		finished()
	}
}
