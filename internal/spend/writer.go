package spend

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/broker"
)

const (
	// linger is how long entries of no money wait for others to share their write.
	linger = 100 * time.Millisecond
	// moneyLinger is the same for money that nobody waits on. It is short, since a crash loses what lingers.
	moneyLinger = 10 * time.Millisecond
	// maxBatchBytes bounds a message, unless the server's max_payload is lower.
	maxBatchBytes = 1 << 20
	// maxBacklog is the number of unwritten batches from which entries of no money are dropped.
	maxBacklog = 256
)

// Writer appends a process's entries to the spend stream. Entries that arrive while one batch is being
// stored share the next. It is safe for concurrent use.
type Writer struct {
	store    *store
	log      *slog.Logger
	maxBytes int // of one batch

	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	backlog []*pendingBatch // oldest first; a batch stays until it is stored
	dropped int             // entries left out since the last warning
}

// Open creates the stream and its buckets if they are missing. The Writer must be closed.
func Open(ctx context.Context, conn *broker.Conn, log *slog.Logger) (*Writer, error) {
	s, err := openStore(ctx, conn, log)
	if err != nil {
		return nil, err
	}
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &Writer{
		store:    s,
		log:      log,
		maxBytes: min(maxBatchBytes, int(conn.NATS.MaxPayload())),
		wake:     make(chan struct{}, 1),
		stop:     stop,
		stopped:  make(chan struct{}),
	}
	go w.writeAll(writing)
	return w, nil
}

// Write never blocks. It returns a channel that is closed once the entry is stored,
// which is never if the Writer is closed first. Holds and what follows them are stored in the order of the calls.
func (w *Writer) Write(e Entry) <-chan struct{} { return w.writeWithin(0, e) }

// WriteSoon is Write for an entry that nobody waits on, which can therefore share a write with those that follow.
func (w *Writer) WriteSoon(e Entry) { w.writeWithin(moneyLinger, e) }

func (w *Writer) writeWithin(delay time.Duration, e Entry) <-chan struct{} {
	isMoney := !e.unheld() || e.Amount != 0
	w.mu.Lock()
	defer w.mu.Unlock()
	if !isMoney && len(w.backlog) >= maxBacklog {
		w.dropped++
		return w.backlog[len(w.backlog)-1].stored
	}
	pending := w.openBatchLocked(maxEncodedSize(e))
	pending.add(e)
	if isMoney {
		w.makeDueLocked(pending, delay)
	}
	return pending.stored
}

// openBatchLocked returns a batch that can take so many more bytes: the newest, or else a new one.
func (w *Writer) openBatchLocked(bytes int) *pendingBatch {
	if n := len(w.backlog); n > 0 {
		last := w.backlog[n-1]
		if !last.sealed && last.bytes+bytes <= w.maxBytes {
			return last
		}
		w.makeDueLocked(last, 0)
	}
	pending := &pendingBatch{sums: map[sumKey]int{}, due: time.Now().Add(linger), stored: make(chan struct{})}
	w.backlog = append(w.backlog, pending)
	w.wakeWriter()
	return pending
}

func (w *Writer) makeDueLocked(pending *pendingBatch, within time.Duration) {
	if due := time.Now().Add(within); due.Before(pending.due) {
		pending.due = due
		w.wakeWriter()
	}
}

func (w *Writer) wakeWriter() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// writeAll stores the batches one at a time, oldest first, until ctx ends.
func (w *Writer) writeAll(ctx context.Context) {
	defer close(w.stopped)
	id := rand.Text()
	for n := uint64(1); ; n++ {
		pending := w.next(ctx)
		if pending == nil || w.publish(ctx, batch{Format: format, Writer: id, N: n, Lines: pending.lines}) != nil {
			return
		}
		w.mu.Lock()
		w.backlog[0] = nil
		w.backlog = w.backlog[1:]
		dropped := w.dropped
		w.dropped = 0
		w.mu.Unlock()
		close(pending.stored)
		if dropped > 0 {
			w.log.Warn("calls that cost nothing were left out of usage while spend could not be stored", "calls", dropped)
		}
	}
}

// next waits until the oldest batch is due, and seals it. It returns nil if ctx ends first.
func (w *Writer) next(ctx context.Context) *pendingBatch {
	for {
		var due <-chan time.Time
		w.mu.Lock()
		if len(w.backlog) > 0 {
			pending := w.backlog[0]
			if !pending.due.After(time.Now()) {
				pending.sealed = true
				w.mu.Unlock()
				return pending
			}
			due = time.After(time.Until(pending.due))
		}
		w.mu.Unlock()
		select {
		case <-w.wake:
		case <-due:
		case <-ctx.Done():
			return nil
		}
	}
}

// publish tries until the batch is stored, ctx ends or the connection is closed.
func (w *Writer) publish(ctx context.Context, batch batch) error {
	if len(batch.Lines) == 0 {
		return nil
	}
	data, err := json.Marshal(batch)
	if err != nil {
		w.log.Error("cannot encode spend", "error", err)
		return err
	}
	var warn sync.Once
	return broker.Retry(ctx, func(try context.Context) error {
		_, err := w.store.conn.JS.Publish(try, entrySubject, data)
		if err != nil && ctx.Err() == nil {
			warn.Do(func() { w.log.Warn("cannot store spend; trying until it is stored", "error", err) })
		}
		return err
	})
}

// Close stores what was written, or gives up when ctx ends. It is safe to call twice.
func (w *Writer) Close(ctx context.Context) error {
	if stored := w.flush(); stored != nil {
		select {
		case <-stored:
		case <-w.stopped:
		case <-ctx.Done():
		}
	}
	w.stop()
	<-w.stopped

	w.mu.Lock()
	defer w.mu.Unlock()
	lost := 0
	for _, pending := range w.backlog {
		lost += len(pending.lines)
	}
	if lost > 0 {
		return fmt.Errorf("%d spend entries could not be stored; their holds will be charged by estimate", lost)
	}
	return nil
}

// flush makes the whole backlog due. It returns the channel of its last batch, or nil if there is none.
func (w *Writer) flush() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.backlog) == 0 {
		return nil
	}
	last := w.backlog[len(w.backlog)-1]
	w.makeDueLocked(last, 0)
	return last.stored
}
