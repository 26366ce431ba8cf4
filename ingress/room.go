package ingress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/ingress/internal/bounds"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

const (
	measureEvery = time.Second
	// recountAfter is the age at which counts are fetched afresh before they may refuse a job.
	recountAfter = 20 * time.Millisecond
	// dispatcherQuiet is the silence after which no dispatcher is taken to be active.
	dispatcherQuiet = 1500 * time.Millisecond
	askTimeout      = 500 * time.Millisecond
)

// room keeps the bounds supplied with counts.
type room struct {
	bounds.Bounds

	conn  *broker.Conn
	jobs  *store.Jobs
	heard atomic.Pointer[time.Time]

	refreshing sync.Mutex
	refreshed  time.Time
}

func newRoom(conn *broker.Conn, jobs *store.Jobs) *room { return &room{conn: conn, jobs: jobs} }

func (r *room) hear(load status.QueueCounts) {
	r.SetLoad(load)
	r.heard.Store(new(time.Now()))
}

func (r *room) hasDispatcher() bool {
	heard := r.heard.Load()
	return heard != nil && time.Since(*heard) < dispatcherQuiet
}

func (r *room) run(ctx context.Context) {
	for broker.Sleep(ctx, measureEvery) {
		r.refresh(ctx)
	}
}

// refresh fetches the counts, unless another caller just has.
func (r *room) refresh(ctx context.Context) {
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	if time.Since(r.refreshed) < recountAfter {
		return
	}
	defer func() { r.refreshed = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	included := r.Admitted()
	if size, err := r.jobs.Size(ctx); err == nil {
		r.SetSize(size, included, r.hasDispatcher())
	}
	if r.hasDispatcher() {
		if load, err := bus.AskQueueCounts.Ask(ctx, r.conn.Bus, struct{}{}); err == nil {
			r.hear(load)
		}
	}
}

func (r *room) reserve(ctx context.Context, x *exchange, bytes int) (*bounds.Seat, *apierror.Problem) {
	seat, problem := r.Reserve(x.policy, x.key, x.owner, int64(bytes))
	if problem != nil {
		r.refresh(ctx)
		seat, problem = r.Reserve(x.policy, x.key, x.owner, int64(bytes))
	}
	return seat, problem
}
