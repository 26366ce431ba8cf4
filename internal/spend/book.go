package spend

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
)

const (
	// linger is how long entries of no money wait for others to share their write.
	linger = 100 * time.Millisecond
	// maxBatchBytes bounds a message, unless the server's max_payload is lower.
	maxBatchBytes = 1 << 20
	// maxBacklog is the number of unwritten batches from which entries of no money are dropped.
	maxBacklog = 256
)

// Book is a process's way to the spend stream. It is safe for concurrent use.
type Writer struct {
	store    *store
	log      *slog.Logger
	maxBytes int // bytes in a batch

	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	backlog []*pendingBatch // oldest first; a draft stays until it is stored
	dropped int
}

// A draft is a batch that is not stored yet.
type pendingBatch struct {
	lines  []line
	sums   map[sumKey]int // the line to which an unheld settle is added
	bytes  int
	due    time.Time // zero is at once
	sealed bool
	stored chan struct{}
}

// sumKey is what unheld settles must share to become one line. No minute spans two days.
type sumKey struct {
	owner     work.Owner
	model     string
	minute    int64
	estimated bool
}

// Open creates the stream and its buckets if they are missing. The Book must be closed.
func Open(ctx context.Context, conn *broker.Conn, log *slog.Logger) (*Writer, error) {
	s, err := openStore(ctx, conn, log)
	if err != nil {
		return nil, err
	}
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	b := &Writer{
		store:    s,
		log:      log,
		maxBytes: min(maxBatchBytes, int(conn.NATS.MaxPayload())),
		wake:     make(chan struct{}, 1),
		stop:     stop,
		stopped:  make(chan struct{}),
	}
	go b.writeAll(writing)
	return b, nil
}

// Write never blocks. It returns a channel that is closed once the entry is stored,
// which is never if the Book is closed first. Holds and what follows them are stored in the order of the calls.
func (b *Writer) Write(e Entry) <-chan struct{} {
	urgent := !e.unheld() || e.Amount != 0
	b.mu.Lock()
	defer b.mu.Unlock()
	if !urgent && len(b.backlog) >= maxBacklog {
		b.dropped++
		return b.backlog[len(b.backlog)-1].stored
	}
	d := b.openBatchLocked(maxEncodedSize(e))
	d.add(e)
	if urgent {
		b.makeDueLocked(d)
	}
	return d.stored
}

// mostBytes bounds an entry's size in JSON, where one byte of a name can take six.
func maxEncodedSize(e Entry) int {
	const fixed = 448 // the other fields at their longest, and the batch's own
	return fixed + 6*(len(e.Owner.Key)+len(e.Owner.User)+len(e.Model))
}

// draftLocked returns the last draft, after starting a new one if need be.
func (b *Writer) openBatchLocked(bytes int) *pendingBatch {
	if n := len(b.backlog); n > 0 {
		last := b.backlog[n-1]
		if !last.sealed && last.bytes+bytes <= b.maxBytes {
			return last
		}
		b.makeDueLocked(last)
	}
	d := &pendingBatch{sums: map[sumKey]int{}, due: time.Now().Add(linger), stored: make(chan struct{})}
	b.backlog = append(b.backlog, d)
	b.wakeWriter()
	return d
}

func (b *Writer) makeDueLocked(d *pendingBatch) {
	if !d.due.IsZero() {
		d.due = time.Time{}
		b.wakeWriter()
	}
}

func (b *Writer) wakeWriter() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (d *pendingBatch) add(e Entry) {
	if e.unheld() {
		if e.empty() {
			return
		}
		e.Attempt = attempt.ID{} // nothing will look it up
		key := sumKey{e.Owner, e.Model, e.At.Unix() / 60, e.Usage.Estimated}
		if i, ok := d.sums[key]; ok {
			sum := &d.lines[i]
			sum.Amount, sum.Usage = plus(sum.Amount, e.Amount), plusUsage(sum.Usage, e.Usage)
			sum.More++
			return
		}
		d.sums[key] = len(d.lines)
	}
	d.lines = append(d.lines, line{Entry: e})
	d.bytes += maxEncodedSize(e)
}

func (b *Writer) writeAll(ctx context.Context) {
	defer close(b.stopped)
	writer := rand.Text()
	for n := uint64(1); ; n++ {
		d := b.next(ctx)
		if d == nil || b.publish(ctx, batch{Format: format, Writer: writer, N: n, Lines: d.lines}) != nil {
			return
		}
		b.mu.Lock()
		b.backlog[0] = nil
		b.backlog = b.backlog[1:]
		dropped := b.dropped
		b.dropped = 0
		b.mu.Unlock()
		close(d.stored)
		if dropped > 0 {
			b.log.Warn("calls that cost nothing were left out of usage while spend could not be stored", "calls", dropped)
		}
	}
}

// next waits until the oldest draft is due, and seals it. It returns nil if ctx ends first.
func (b *Writer) next(ctx context.Context) *pendingBatch {
	for {
		var due <-chan time.Time
		b.mu.Lock()
		if len(b.backlog) > 0 {
			d := b.backlog[0]
			if !d.due.After(time.Now()) {
				d.sealed = true
				b.mu.Unlock()
				return d
			}
			due = time.After(time.Until(d.due))
		}
		b.mu.Unlock()
		select {
		case <-b.wake:
		case <-due:
		case <-ctx.Done():
			return nil
		}
	}
}

// publish tries until the batch is stored, ctx ends or the connection is closed.
func (b *Writer) publish(ctx context.Context, batch batch) error {
	if len(batch.Lines) == 0 {
		return nil
	}
	data, err := json.Marshal(batch)
	if err != nil {
		b.log.Error("cannot encode spend", "error", err)
		return err
	}
	var warn sync.Once
	return broker.Retry(ctx, func(try context.Context) error {
		_, err := b.store.conn.JS.Publish(try, entrySubject, data)
		if err != nil && ctx.Err() == nil {
			warn.Do(func() { b.log.Warn("cannot store spend; trying until it is stored", "error", err) })
		}
		return err
	})
}

// Close stores what was written, or gives up when ctx ends. It is safe to call twice.
func (b *Writer) Close(ctx context.Context) error {
	if stored := b.flush(); stored != nil {
		select {
		case <-stored:
		case <-b.stopped:
		case <-ctx.Done():
		}
	}
	b.stop()
	<-b.stopped

	b.mu.Lock()
	defer b.mu.Unlock()
	lost := 0
	for _, d := range b.backlog {
		lost += len(d.lines)
	}
	if lost > 0 {
		return fmt.Errorf("%d spend entries could not be stored; their holds will count in full", lost)
	}
	return nil
}

// flush makes the whole backlog due. It returns the channel of its last draft, or nil if there is none.
func (b *Writer) flush() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backlog) == 0 {
		return nil
	}
	last := b.backlog[len(b.backlog)-1]
	b.makeDueLocked(last)
	return last.stored
}
