package ingress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/ingress/internal/capacity"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tick"
)

const (
	refreshEvery = time.Second
	// minRefreshGap keeps a flood of refused requests from becoming a flood of refreshes.
	minRefreshGap = 20 * time.Millisecond
	// dispatcherTimeout is how long without queue counts means that no dispatcher is active.
	dispatcherTimeout = 1500 * time.Millisecond
	// askTimeout bounds a question to another role.
	askTimeout = 500 * time.Millisecond
	// firstRefreshTimeout leaves the time to count the results in a large store, before the first job is admitted.
	firstRefreshTimeout = 30 * time.Second
)

// queueMonitor keeps a capacity.Tracker up to date with the dispatcher's queue counts and the store's size.
type queueMonitor struct {
	conn     *broker.Conn
	jobs     *store.Jobs
	batches  *batch.Store
	control  *control.Control
	capacity *capacity.Tracker

	countedAt atomic.Pointer[time.Time] // when counts last arrived

	refreshing sync.Mutex
	refreshed  time.Time
	results    *store.KeptResults // nil while the store is too small for them to matter
}

func (m *queueMonitor) setCounts(counts status.QueueCounts) {
	m.capacity.SetCounts(counts)
	m.countedAt.Store(new(time.Now()))
}

func (m *queueMonitor) hasDispatcher() bool {
	countedAt := m.countedAt.Load()
	return countedAt != nil && time.Since(*countedAt) < dispatcherTimeout
}

// lostDispatcher is false in a process that has just started, which may be yet to hear of one that is active.
func (m *queueMonitor) lostDispatcher() bool { return m.countedAt.Load() != nil && !m.hasDispatcher() }

func (m *queueMonitor) run(ctx context.Context) {
	for tick.Wait(ctx, refreshEvery) {
		m.refresh(ctx)
	}
	m.refreshing.Lock()
	defer m.refreshing.Unlock()
	m.stopCountingResults()
}

// refresh fetches the size and the counts, unless another caller just has.
func (m *queueMonitor) refresh(ctx context.Context) { m.refreshWithin(ctx, askTimeout) }

func (m *queueMonitor) refreshWithin(ctx context.Context, timeout time.Duration) {
	m.refreshing.Lock()
	defer m.refreshing.Unlock()
	if time.Since(m.refreshed) < minRefreshGap {
		return
	}
	defer func() { m.refreshed = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	m.capacity.SetFiles(m.batches.Recent().BytesByKey())
	included := m.capacity.StoredBytes()
	if size, err := m.jobs.Size(ctx); err == nil {
		m.refreshResults(ctx, size)
		m.capacity.SetSize(size, included, m.hasDispatcher())
	}
	if m.hasDispatcher() {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if counts, err := bus.AskQueueCounts.Ask(ctx, m.conn.Bus, struct{}{}); err == nil {
			m.setCounts(counts)
		}
	}
}

// refreshResults counts each key's kept results, but only in a store that is large enough for them to matter.
func (m *queueMonitor) refreshResults(ctx context.Context, size store.Size) {
	p, bytes := m.control.State().Policy, size.Bytes+m.capacity.FileBytes()
	if !capacity.NeedsResults(p, 2*bytes) { // well below, so that a size near the mark does not start it again and again
		m.stopCountingResults()
	}
	if m.results == nil && capacity.NeedsResults(p, bytes) && size.Records > 0 {
		m.results = m.jobs.CountKeptResults()
	}
	if m.results == nil {
		return
	}
	if byKey, err := m.results.ByKey(ctx, size.LastSeq, p.Queue.KeepResults); err == nil {
		m.capacity.SetResults(byKey)
	}
}

func (m *queueMonitor) stopCountingResults() {
	if m.results != nil {
		m.results.Stop()
		m.results = nil
		m.capacity.SetResults(nil)
	}
}
