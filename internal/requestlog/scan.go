package requestlog

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Position is where an entry stands in the log.
type Position struct {
	Batch uint64
	Entry int
}

// A scan reads the log backwards, and skips the batches that the index rules out.
type scan struct {
	// terms has lists, of each of which an entry needs some term.
	terms        [][]term
	since, until time.Time // zero for no bound
	before       Position  // zero for the log's end
	// visit gets every entry that is wanted, and others too. It returns false when it has had enough.
	visit func(*Entry, Position) bool

	log     jetstream.Stream
	oldest  uint64 // the log's first batch
	next    uint64 // the newest batch that is yet to be considered
	done    bool
	entries []Entry
}

// maxClockError is how much later than its batch an entry's time may be.
const maxClockError = time.Second

func (l *Log) scan(ctx context.Context, s scan) (err error) {
	index, err := l.open(ctx, segments) // first, so that it covers no batch beyond the log's end
	if err != nil {
		return err
	}
	s.log, err = l.open(ctx, batches)
	if err != nil {
		return err
	}
	if s.before.Batch == 0 {
		s.before.Batch = math.MaxUint64
	}
	oldest, newest := span(s.log)
	s.oldest, s.next = oldest, min(newest, s.before.Batch)

	first, last := span(index)
	var readErr error
	err = getEach(ctx, index, descending(last, first), func(msg *jetstream.RawStreamMsg) bool {
		if seg, ok := decodeSegment(msg.Data); ok && seg.last <= newest {
			readErr = s.readThrough(ctx, &seg)
		}
		return readErr == nil && !s.done && s.next >= s.oldest
	})
	if err != nil {
		return err
	}
	if readErr != nil {
		return readErr
	}
	return s.read(ctx, descending(s.next, s.oldest))
}

// readThrough reads the batches after a segment, which no other covers, and then those of its own that it cannot rule out.
func (s *scan) readThrough(ctx context.Context, seg *segment) error {
	seqs := descending(s.next, seg.last+1)
	if !seg.latest.Before(s.since) && (s.until.IsZero() || !seg.earliest.After(s.until)) {
		seqs = append(seqs, seg.candidates(s.terms)...)
	}
	seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq > s.next || seq < s.oldest })
	s.next = min(s.next, seg.first-1)
	err := s.read(ctx, seqs)
	s.done = s.done || s.tooOld(seg.lastStored)
	return err
}

func (s *scan) read(ctx context.Context, seqs []uint64) error {
	if s.done {
		return nil
	}
	return getEach(ctx, s.log, seqs, func(msg *jetstream.RawStreamMsg) bool {
		s.done = s.tooOld(msg.Time)
		s.entries, _ = decodeBatch(msg.Data, s.entries) // a damaged one has nothing to find
		count := len(s.entries)
		if msg.Sequence == s.before.Batch {
			count = min(count, s.before.Entry)
		}
		for i := count - 1; i >= 0 && !s.done; i-- {
			s.done = !s.visit(&s.entries[i], Position{msg.Sequence, i})
		}
		return !s.done
	})
}

// tooOld reports whether a batch that was stored at a time, and so each before it, has nothing since the scan's start.
func (s *scan) tooOld(stored time.Time) bool { return stored.Add(maxClockError).Before(s.since) }

// detach returns a copy of an entry that does not keep its batch in memory.
func (e *Entry) detach() (own Entry) {
	var c codec
	e.fields(&c)
	own.fields(&codec{bytes: c.bytes, text: string(c.bytes), reading: true})
	return own
}
