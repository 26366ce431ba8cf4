// Package mailbox puts a job's reply together from its numbered pieces, and
// holds it until the caller reads it. NATS's callback only ever appends here,
// so a slow caller holds up nobody else.
package mailbox

import (
	"cmp"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

const (
	// A caller is cut off when stalledBytes have waited for stalledFor, or mostBytes for any time.
	stalledBytes = 8 << 20
	stalledFor   = 2 * time.Second
	mostBytes    = 80 << 20
)

// Office receives the replies of one ingress process.
type Office struct {
	mu    sync.Mutex
	boxes map[string]*Box
}

// NewOffice returns the office of an ingress.
func NewOffice() *Office {
	return &Office{boxes: map[string]*Box{}}
}

// Deliver puts a piece in its job's box, if anyone waits for it.
func (o *Office) Deliver(reply bus.Reply) {
	o.mu.Lock()
	box := o.boxes[reply.Job]
	o.mu.Unlock()
	if box != nil {
		box.put(time.Now(), reply.Piece)
	}
}

// Open makes a job's box, or returns nil if it has one already. Abandon is called, in a goroutine of its
// own, if the reply cannot be completed although the job may still be running.
func (o *Office) Open(job string, abandon func(work.AnswerHead)) *Box {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.boxes[job] != nil {
		return nil
	}
	o.boxes[job] = &Box{abandon: abandon, arrived: make(chan struct{}, 1)}
	return o.boxes[job]
}

// Close drops a job's box.
func (o *Office) Close(job string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.boxes, job)
}

// Mail is what has arrived since the last Take: whole events, or a whole answer.
type Mail struct {
	Head work.AnswerHead
	Data []byte
	Last bool
}

// Box holds one job's reply.
type Box struct {
	abandon func(work.AnswerHead)
	arrived chan struct{}

	mu      sync.Mutex
	mail    Mail
	since   time.Time // when the oldest of mail.Data arrived
	partial []byte
	from    attempt.ID
	next    int
	spoke   bool // some of the reply has been let through
	stirred bool
}

// Arrived signals that Take has something.
func (b *Box) Arrived() <-chan struct{} { return b.arrived }

// Take empties the box.
func (b *Box) Take() Mail {
	b.mu.Lock()
	defer b.mu.Unlock()
	mail := b.mail
	b.mail.Data = nil
	return mail
}

// Stirred reports whether a piece has come since it was last asked, even one that completes nothing.
func (b *Box) Stirred() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	stirred := b.stirred
	b.stirred = false
	return stirred
}

func (b *Box) put(now time.Time, p bus.Piece) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stirred = true
	switch {
	case b.mail.Last, replaced(p.From, b.from):
		return
	case p.Head != nil && p.Head.Problem != nil:
		b.mail.Head, b.mail.Last = *p.Head, true
		b.signal()
		return
	case p.Seq == 0 && !b.spoke: // an attempt begins, and any before it is forgotten
		b.from, b.next, b.partial = p.From, 0, nil
	case p.Seq == 0:
		b.failLocked(apierror.Newf(apierror.WorkerLost,
			"The stream broke off, and could not go on without repeating what you have. Send the request again."))
		return
	case p.Head != nil && b.spoke: // another attempt continues the stream
		b.from = p.From
	case p.From != b.from && b.next > 0:
		return // a later attempt whose first piece was lost: its record will tell
	}
	if p.Seq != b.next {
		b.failLocked(apierror.Newf(apierror.StoreUnavailable, "A part of the answer was lost between Sluice's processes. Send the request again."))
		return
	}
	b.next++
	if p.Head != nil {
		b.mail.Head = *p.Head
	}
	b.partial = join(b.partial, p.Data)
	if p.More {
		return
	}
	if len(b.mail.Data) == 0 {
		b.since = now
	}
	b.mail.Data, b.mail.Last = join(b.mail.Data, b.partial), p.Last
	b.partial, b.spoke = nil, true
	if held := len(b.mail.Data); held > mostBytes || held > stalledBytes && now.Sub(b.since) > stalledFor {
		b.mail.Data = nil
		b.failLocked(apierror.Newf(apierror.RequestTimeout,
			"The stream was cut off because more than %d MB of it went unread. Read it as it arrives.", stalledBytes>>20))
	}
	b.signal()
}

// replaced reports whether an attempt is older than the one being heard, as that of a worker that froze and woke is.
func replaced(other, current attempt.ID) bool {
	return other != attempt.ID{} && cmp.Or(cmp.Compare(other.Epoch, current.Epoch), cmp.Compare(other.N, current.N)) < 0
}

// join appends, without a copy in the usual case that there is nothing to append to.
func join(held, data []byte) []byte {
	if len(held) == 0 {
		return data
	}
	return append(held, data...)
}

func (b *Box) failLocked(problem *apierror.Problem) {
	b.mail.Head.Problem, b.mail.Last, b.partial = problem, true, nil
	b.signal()
	go b.abandon(b.mail.Head)
}

func (b *Box) signal() {
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}
