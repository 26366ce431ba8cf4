package replies

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

const (
	// A caller is cut off when stalledBytes have waited for stallTimeout, or maxUnreadBytes for any time.
	stalledBytes   = 8 << 20
	stallTimeout   = 2 * time.Second
	maxUnreadBytes = 80 << 20
	// crowdedStalledBytes takes the place of stalledBytes while the buffers together hold too much.
	crowdedStalledBytes = 256 << 10
)

// Chunk is what has arrived since the last Take: whole events, or a whole answer.
type Chunk struct {
	Head work.AnswerHead
	Data []byte
	Last bool
}

// Buffer puts one job's reply together. A job may have several attempts, whose pieces can arrive
// mixed: the buffer follows the newest attempt, and never lets the caller see the same text twice.
type Buffer struct {
	left    *atomic.Int64 // the router's
	abandon func(work.AnswerHead)
	arrived chan struct{}

	mu          sync.Mutex
	chunk       Chunk      // ready for Take
	unreadSince time.Time  // when the oldest of chunk.Data arrived
	partial     []byte     // the pieces so far of an event or answer that is not whole yet
	from        attempt.ID // the attempt being followed
	next        int        // the number of the piece that should come next
	released    bool       // the caller may have seen some of the reply, so it cannot start over
	progressed  bool
}

// Arrived signals that Take has something.
func (b *Buffer) Arrived() <-chan struct{} { return b.arrived }

// Take returns what is ready for the caller, and removes its data from the buffer.
func (b *Buffer) Take() Chunk {
	b.mu.Lock()
	defer b.mu.Unlock()
	chunk := b.chunk
	b.dropUnreadLocked()
	return chunk
}

func (b *Buffer) dropUnreadLocked() {
	b.left.Add(int64(len(b.chunk.Data)))
	b.chunk.Data = nil
}

// close makes the buffer ignore whatever still arrives.
func (b *Buffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropUnreadLocked()
	b.chunk.Last = true
}

// Progressed reports whether a piece has come since it was last asked, even one that completes nothing.
func (b *Buffer) Progressed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	progressed := b.progressed
	b.progressed = false
	return progressed
}

func (b *Buffer) put(now time.Time, p bus.Piece) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progressed = true
	switch {
	case b.chunk.Last, superseded(p.From, b.from):
		return
	case p.Head != nil && p.Head.Problem != nil:
		b.chunk.Head, b.chunk.Last = *p.Head, true
		b.signal()
		return
	case p.Seq == 0 && !b.released: // an attempt begins, and any before it is forgotten
		b.from, b.next, b.partial = p.From, 0, nil
	case p.Seq == 0:
		b.failLocked(apierror.Newf(apierror.WorkerLost,
			"The stream broke off, and could not go on without repeating what you have. Send the request again."))
		return
	case p.Head != nil && b.released: // another attempt continues the stream
		b.from = p.From
	case p.From != b.from && b.next > 0:
		return // a later attempt whose first piece was lost: the caller learns the result from the job's record
	}
	if p.Seq != b.next {
		b.failLocked(apierror.Newf(apierror.StoreUnavailable, "A part of the answer was lost between Sluice's processes. Send the request again."))
		return
	}
	b.next++
	if p.Head != nil {
		b.chunk.Head = *p.Head
	}
	b.partial = join(b.partial, p.Data)
	if p.More {
		return
	}
	if len(b.chunk.Data) == 0 {
		b.unreadSince = now
	}
	maxStalled := stalledBytes
	if b.left.Add(-int64(len(b.partial))) < 0 {
		maxStalled = crowdedStalledBytes
	}
	b.chunk.Data, b.chunk.Last = join(b.chunk.Data, b.partial), p.Last
	b.partial, b.released = nil, true
	if unread := len(b.chunk.Data); unread > maxUnreadBytes || unread > maxStalled && now.Sub(b.unreadSince) > stallTimeout {
		b.dropUnreadLocked()
		b.failLocked(apierror.Newf(apierror.RequestTimeout,
			"The stream was cut off because more than %g MB of it went unread. Read it as it arrives.", float64(maxStalled)/(1<<20)))
	}
	b.signal()
}

// superseded reports whether an attempt is older than the one being followed. A worker that froze and woke sends such pieces.
func superseded(other, current attempt.ID) bool {
	return other != attempt.ID{} && cmp.Or(cmp.Compare(other.Epoch, current.Epoch), cmp.Compare(other.N, current.N)) < 0
}

// join appends, without a copy in the usual case that there is nothing to append to.
func join(unread, data []byte) []byte {
	if len(unread) == 0 {
		return data
	}
	return append(unread, data...)
}

func (b *Buffer) failLocked(problem *apierror.Problem) {
	b.chunk.Head.Problem, b.chunk.Last, b.partial = problem, true, nil
	b.signal()
	go b.abandon(b.chunk.Head)
}

func (b *Buffer) signal() {
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}
