package dispatcher_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/dispatcher/internal/lease"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/bus/bustest"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

func TestANewDispatcherGrantsNothingUntilTheRollCallIsAnswered(t *testing.T) {
	f := newFixture(t)
	leases, err := lease.Open(t.Context(), f.conn, "predecessor")
	check(t, err)
	leases.Acquire(t.Context()).Release()
	inherited, queued := f.submit(t, "free", ""), f.submit(t, "free", "")
	rollCalls := bustest.Listen(t, f.conn.Bus, bus.RollCalls.Subscribe)
	w := f.startWorker(t, "w", attempt.Running{Attempt: attempt.ID{Epoch: 1, N: 1}, Job: inherited})
	f.startDispatcher(t)

	for range 2 { // seconds, which is longer than it takes to hear of every worker
		f.statuses.Next(t)
	}
	equal(t, "grants before the answer", len(w.grants), 0)

	epoch := rollCalls.Next(t)
	w.learnEpoch(epoch)
	grant := w.accept(t)
	equal(t, "the job granted", grant.Job, queued)
	equal(t, "its epoch", grant.Attempt.Epoch, epoch)
	equal(t, "the predecessor's job", f.jobStatus(t, inherited), work.Running)
	equal(t, "stops", len(w.stops), 0)
}

func TestAGrantThatNoHeartbeatListsIsMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.startDispatcher(t)
	w, job := f.startWorker(t, "w"), f.submit(t, "free", "")
	lost, again := w.grants.Next(t), w.accept(t)
	if lost.Job != job || again.Job != job || again.Attempt == lost.Attempt {
		t.Errorf("got %+v and then %+v, want two attempts at %s", lost, again, job)
	}
}

func TestASilentWorkersJobGoesToAnother(t *testing.T) {
	f := newFixture(t)
	f.startDispatcher(t)
	silent, job := f.startWorker(t, "silent"), f.submit(t, "free", "")
	first := silent.accept(t)
	silent.die()
	equal(t, "the other worker's job", f.startWorker(t, "other").accept(t).Job, job)

	thawed := f.startWorker(t, "silent", attempt.Running{Attempt: first.Attempt, Job: job})
	equal(t, "the attempt stopped when the first worker wakes", thawed.stops.Next(t), first.Attempt)
}

func TestAReturnedGrantGoesToTheSameWorkerAgain(t *testing.T) {
	f := newFixture(t)
	f.startDispatcher(t)
	busy := f.startWorker(t, "busy")
	f.submit(t, "free", "")
	busy.accept(t)
	job := f.submit(t, "free", "")
	grant := busy.accept(t)
	f.startWorker(t, "idle")
	f.statuses.Until(t, func(s status.Dispatcher) bool { return s.Slots == 8 })

	check(t, bus.Outcomes.Publish(f.conn.Bus, attempt.Outcome{Attempt: grant.Attempt, Job: job, Verdict: attempt.Returned}))
	equal(t, "the busy worker's next job", busy.grants.Next(t).Job, job)
}

func TestAJobFinishedByAnotherStopsItsAttempt(t *testing.T) {
	f := newFixture(t)
	f.startDispatcher(t)
	w, job := f.startWorker(t, "w"), f.submit(t, "free", "")
	grant := w.accept(t)
	record, err := f.jobs.Get(t.Context(), job)
	check(t, err)
	_, err = f.jobs.Withdraw(t.Context(), record, store.ResultOf(apierror.Newf(apierror.JobCancelled, "Cancelled.")), nil, time.Hour)
	check(t, err)
	equal(t, "the attempt stopped", w.stops.Next(t), grant.Attempt)
}

// slowDisk holds every write up until it is released.
type slowDisk struct {
	jetstream.JetStream

	writes  bustest.Feed[string]
	release chan struct{}
}

func (d slowDisk) Publish(ctx context.Context, subject string, data []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	d.writes <- subject
	select {
	case <-d.release:
		return d.JetStream.Publish(ctx, subject, data, opts...)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestAHoldIsStoredBeforeItsGrantAndForfeitedIfItsWorkerDies(t *testing.T) {
	f := newFixture(t)
	disk := slowDisk{f.spendConn.JS, make(bustest.Feed[string], 1000), make(chan struct{})}
	f.spendConn.JS = disk
	f.startDispatcher(t)
	w := f.startWorker(t, "w")
	f.submit(t, "paid", "")
	disk.writes.Until(t, func(subject string) bool { return strings.HasSuffix(subject, "entries") })
	f.statuses.Until(t, func(s status.Dispatcher) bool { return s.Running == 1 })
	equal(t, "grants before the hold is stored", len(w.grants), 0)

	close(disk.release)
	grant := w.accept(t)
	equal(t, "dollars held", fmt.Sprintf("%f", grant.Hold.USD()), "0.000030") // 10 tokens at $1 a million, and 10 at $2
	w.die()
	charged := f.statuses.Until(t, func(s status.Dispatcher) bool { return s.Spend.System.Spent > 0 })
	equal(t, "the balance", charged.Spend.System, budget.Balance{Spent: grant.Hold})
}

func TestADeadIngressesJobsAreCancelled(t *testing.T) {
	f := newFixture(t)
	f.startDispatcher(t)
	background(t, func(ctx context.Context) {
		bus.ProcessStatuses.PublishEvery(ctx, f.conn.Bus, 100*time.Millisecond, func() status.Process { return status.Process{ID: "alive"} })
	})
	replies := bustest.Replies(t, f.conn.Bus, "dead")
	awaited, detached, orphan := f.submit(t, "free", "alive"), f.submit(t, "free", ""), f.submit(t, "free", "dead")

	reply := replies.Next(t)
	equal(t, "the job ended", reply.Job, orphan)
	equal(t, "its error", reply.Piece.Head.Problem.Code, apierror.JobCancelled)
	equal(t, "the living ingress's job", f.jobStatus(t, awaited), work.Queued)
	equal(t, "the job with no ingress", f.jobStatus(t, detached), work.Queued)
}

func TestAHoldWhoseGrantNeverArrivedIsFree(t *testing.T) {
	f := newFixture(t)
	f.startDispatcher(t)
	w := f.startWorker(t, "w")
	job := f.submit(t, "paid", "")
	lost := w.grants.Until(t, func(attempt.Grant) bool { return true })
	equal(t, "the job granted again", w.accept(t).Job, job)
	f.statuses.Until(t, func(s status.Dispatcher) bool { return s.Spend.System.Held == 2*lost.Hold })
	freed := f.statuses.Until(t, func(s status.Dispatcher) bool { return s.Spend.System.Held == lost.Hold })
	equal(t, "spent", freed.Spend.System.Spent, 0)
}
