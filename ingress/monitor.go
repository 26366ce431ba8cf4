package ingress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/ingress/internal/capacity"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

const (
	refreshEvery = time.Second
	// minRefreshGap keeps a flood of refused requests from becoming a flood of refreshes.
	minRefreshGap = 20 * time.Millisecond
	// dispatcherTimeout is how long without queue counts means that no dispatcher is active.
	dispatcherTimeout = 1500 * time.Millisecond
	// askTimeout bounds a question to another role.
	askTimeout = 500 * time.Millisecond
)

// queueMonitor keeps a capacity.Tracker up to date with the dispatcher's queue counts and the store's size.
type queueMonitor struct {
	conn     *broker.Conn
	jobs     *store.Jobs
	capacity *capacity.Tracker

	countedAt atomic.Pointer[time.Time] // when counts last arrived

	refreshing sync.Mutex
	refreshed  time.Time
}

func (m *queueMonitor) setCounts(counts status.QueueCounts) {
	m.capacity.SetCounts(counts)
	m.countedAt.Store(new(time.Now()))
}

func (m *queueMonitor) hasDispatcher() bool {
	countedAt := m.countedAt.Load()
	return countedAt != nil && time.Since(*countedAt) < dispatcherTimeout
}

func (m *queueMonitor) run(ctx context.Context) {
	for broker.Sleep(ctx, refreshEvery) {
		m.refresh(ctx)
	}
}

// refresh fetches the size and the counts, unless another caller just has.
func (m *queueMonitor) refresh(ctx context.Context) {
	m.refreshing.Lock()
	defer m.refreshing.Unlock()
	if time.Since(m.refreshed) < minRefreshGap {
		return
	}
	defer func() { m.refreshed = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	included := m.capacity.StoredBytes()
	if size, err := m.jobs.Size(ctx); err == nil {
		m.capacity.SetSize(size, included, m.hasDispatcher())
	}
	if m.hasDispatcher() {
		if counts, err := bus.AskQueueCounts.Ask(ctx, m.conn.Bus, struct{}{}); err == nil {
			m.setCounts(counts)
		}
	}
}
