package worker

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const megabyte = 1 << 20

// loaderRig is a loader whose lane for large bodies fits one of a megabyte.
type loaderRig struct {
	*bodyLoader

	t        *testing.T
	received func() uint64
}

func newLoaderRig(t *testing.T) loaderRig {
	t.Parallel()
	conn := brokertest.Connect(t, brokertest.Start(t))
	jobs, err := store.Open(t.Context(), conn, metrics.New(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return loaderRig{newBodyLoader(jobs, 2*megabyte), t, func() uint64 { return conn.BulkJS.Conn().Stats().InBytes }}
}

func (r loaderRig) queue(bytes int) *store.Record {
	job := &store.Record{Job: work.Job{ID: store.NewID(), Async: true, MaxWait: time.Hour}}
	if _, err := r.jobs.Put(r.t.Context(), job, make([]byte, bytes)); err != nil {
		r.t.Fatal(err)
	}
	return job
}

func (r loaderRig) mustLoad(job *store.Record) *loadedBody {
	body, err := r.load(r.t.Context(), job)
	if err != nil || int64(len(body.data)) != job.BodySize() {
		r.t.Fatalf("the body did not load whole: %v", err)
	}
	return body
}

func TestBodyIsReadOnceFromItsPrefetchThroughExpiredGrants(t *testing.T) {
	r := newLoaderRig(t)
	job := r.queue(megabyte)
	r.prefetch(t.Context(), job)
	prefetched := r.received()
	for range 3 {
		body := r.mustLoad(job)
		r.keep(body)
		r.release(body)
	}
	r.release(r.mustLoad(job))
	if prefetched < megabyte || r.received() != prefetched {
		t.Errorf("the prefetch read %d bytes, and the grants %d more", prefetched, r.received()-prefetched)
	}
	if len(r.bodies) != 0 || !r.prefetched.TryAcquire(r.prefetched.size) {
		t.Error("the body is still in memory after it was sent")
	}
}

func TestOnlyLargeBodiesWaitForLargeOnes(t *testing.T) {
	r := newLoaderRig(t)
	first, second := r.mustLoad(r.queue(megabyte)), r.queue(3*megabyte)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	before := r.received()
	if _, err := r.load(brief, second); !errors.Is(err, context.DeadlineExceeded) || r.received() != before {
		t.Errorf("with its lane full, loading a body gave %v and read %d bytes", err, r.received()-before)
	}
	r.mustLoad(r.queue(50 << 10))
	r.release(first)
	r.mustLoad(second) // although it is larger than the lane
}
