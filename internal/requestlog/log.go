package requestlog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/tick"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// flushInterval is how long an entry may wait for its batch, and so about how much a crash loses.
	flushInterval = 500 * time.Millisecond
	// maxBatchBytes is the size, before compression, at which a batch is closed.
	maxBatchBytes = 64 << 10
	// maxUnwrittenBytes bounds the batches that wait for a slow or absent store. Further entries are dropped.
	maxUnwrittenBytes = 8 << 20
	// writeTimeout bounds one request to the store.
	writeTimeout = 5 * time.Second
	// closeTimeout bounds the last flush of a process that is stopping.
	closeTimeout = time.Second
)

// Log is one process's way to the request log. A nil Log takes entries and drops them.
type Log struct {
	conn    *broker.Conn
	policy  func() *policy.Policy
	metrics *metrics.Metrics
	log     *slog.Logger

	refusals refusals
	added    chan struct{} // wakes Run
	flushing chan struct{} // a lock that can be given up on
	failures rate.Sometimes

	mu             sync.Mutex
	unwritten      []batch // oldest first; the last may still grow
	unwrittenBytes int
}

type batch struct {
	bytes   []byte
	entries int
	closed  bool
}

// New returns a Log that stores nothing until Run is called. Its streams are made when they are first needed.
func New(conn *broker.Conn, current func() *policy.Policy, m *metrics.Metrics, log *slog.Logger) *Log {
	return &Log{
		conn: conn, policy: current, metrics: m, log: log, refusals: newRefusals(),
		added: make(chan struct{}, 1), flushing: make(chan struct{}, 1), failures: rate.Sometimes{Interval: time.Minute},
	}
}

func (l *Log) bounds() policy.RequestLog { return l.policy().RequestLog.WithDefaults() }

// On reports whether entries are wanted.
func (l *Log) On() bool { return l != nil && !l.policy().RequestLog.Off }

// Add queues an entry to be stored. It never waits for the store.
func (l *Log) Add(e *Entry) {
	if !l.On() {
		return
	}
	batchBytes := int(min(maxBatchBytes, l.bounds().MaxBytes/8))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unwrittenBytes >= maxUnwrittenBytes {
		l.metrics.RequestLogDropped.Inc()
		return
	}
	if n := len(l.unwritten); n == 0 || l.unwritten[n-1].closed {
		l.unwritten = append(l.unwritten, batch{})
		if n > 0 { // the log is busy, so this one will fill too
			l.unwritten[n].bytes = make([]byte, 0, cap(l.unwritten[n-1].bytes))
		}
		l.wake()
	}
	b := &l.unwritten[len(l.unwritten)-1]
	before := len(b.bytes)
	b.bytes = appendEntry(b.bytes, e)
	b.entries++
	b.closed = len(b.bytes) >= batchBytes
	l.unwrittenBytes += len(b.bytes) - before
}

func (l *Log) wake() {
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// Run stores what is added until ctx ends, and then what is left.
func (l *Log) Run(ctx context.Context) error {
	asked, err := bus.LogFlushes.Subscribe(l.conn.Bus, func(struct{}) { l.flushAll(ctx) })
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		select {
		case <-l.added:
		case <-ctx.Done():
		}
		if tick.Wait(ctx, flushInterval) {
			l.addRefusals(false)
			l.flush(ctx)
		}
	}
	_ = asked.Unsubscribe() // it fails only once the connection is closed
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	l.flushAll(last)
	return nil
}

func (l *Log) flushAll(ctx context.Context) {
	l.addRefusals(true)
	l.flush(ctx)
}

// flush stores the batches that there are now. After a failure the rest wait for the next flush.
func (l *Log) flush(ctx context.Context) {
	select {
	case l.flushing <- struct{}{}:
		defer func() { <-l.flushing }()
	case <-ctx.Done():
		return
	}
	for _, b := range l.closeBatches() {
		err := l.write(ctx, b)
		if err != nil && ctx.Err() == nil {
			l.failures.Do(func() { l.log.Warn("could not write to the request log; jobs are not affected", "error", err) })
		}
		if isUnanswered(err) {
			l.wake()
			return
		}
		if err != nil {
			l.metrics.RequestLogDropped.Add(float64(b.entries))
		}
		l.removeOldestBatch()
	}
}

// isUnanswered reports whether a write failed without the server's refusing it, and so is worth repeating.
// It may then be stored twice, which reading allows for.
func isUnanswered(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	const electing = 10008
	return err != nil && !broker.IsFull(err) && (!refused || refusal.ErrorCode == electing)
}

func (l *Log) closeBatches() []batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.unwritten); n > 0 {
		l.unwritten[n-1].closed = true
	}
	return append([]batch(nil), l.unwritten...)
}

func (l *Log) removeOldestBatch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwrittenBytes -= len(l.unwritten[0].bytes)
	l.unwritten[0] = batch{}
	l.unwritten = l.unwritten[1:]
}

func (l *Log) write(ctx context.Context, b batch) error {
	if err := l.conn.CheckDiskSpace(); err != nil { // what is left is for jobs
		return err
	}
	return l.publish(ctx, batches, s2.Encode(nil, b.bytes))
}
