package bucket

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
)

const (
	subjectPrefix = bus.Prefix + "bucket."
	format        = 1
	// A stored bucket is its format, a space, and when it is full in Unix nanoseconds.
	valuePrefix = "1 "
	// deferredHeader says how much sooner the bucket would be full without the tokens of deferred jobs, if at all.
	deferredHeader = "Sluice-Deferred"
)

func (id ID) subject() string {
	return subjectPrefix + store.SubjectHash(id.Key, id.User, strconv.Itoa(id.Burst), id.interval().String())
}

func (s state) message(now time.Time, id ID) *nats.Msg {
	msg := &nats.Msg{Subject: id.subject(), Data: strconv.AppendInt([]byte(valuePrefix), s.fullAt.UnixNano(), 10)}
	if lead := s.fullAt.Sub(now) - max(0, s.promptFullAt.Sub(now)); lead > 0 {
		msg.Header = nats.Header{deferredHeader: {lead.String()}}
	}
	return msg
}

// write answers a batch of requests with one compare-and-set. On a conflict it rereads the bucket, for the next try.
func (b *Buckets) write(ctx context.Context, id ID, known *snapshot, batch []*request) error {
	const maxQuickTries = 3 // a conflict usually means only that our copy was old
	for try := 1; ; try++ {
		now := b.conn.Clock.Now()
		if now.After(known.expires) {
			known.seq = 0
		}
		next := known.state
		for _, r := range batch {
			r.decision, next = id.answer(now, next, r.ask)
		}
		if next.fullAt.Equal(known.fullAt) {
			return nil
		}
		ahead, next := id.prefetch(now, next)
		ttl := next.fullAt.Sub(now)
		ack, err := b.conn.JS.PublishMsg(ctx, next.message(now, id),
			jetstream.WithExpectLastSequencePerSubject(known.seq), broker.TTL(ttl))
		switch {
		case err == nil:
			*known = snapshot{state: next, seq: ack.Sequence, expires: now.Add(broker.WholeSeconds(ttl)), prefetched: ahead}
			return nil
		case broker.IsFull(err):
			return broker.Final(err)
		case !broker.IsConflict(err):
			return fmt.Errorf("write token bucket: %w", err)
		}
		if readErr := b.read(ctx, id, known); readErr != nil || try == maxQuickTries {
			return errors.Join(err, readErr)
		}
	}
}

func (b *Buckets) read(ctx context.Context, id ID, known *snapshot) error {
	msg, err := b.stream.GetLastMsgForSubject(ctx, id.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		*known = snapshot{}
		return nil
	}
	if err != nil {
		return fmt.Errorf("read token bucket: %w", err)
	}
	nanos, err := strconv.ParseInt(strings.TrimPrefix(string(msg.Data), valuePrefix), 10, 64)
	if err != nil {
		return broker.Final(fmt.Errorf("token bucket in a format that this version cannot read: %w", err))
	}
	fullAt := time.Unix(0, nanos)
	stored := state{fullAt: fullAt, promptFullAt: fullAt}
	if lead, err := time.ParseDuration(msg.Header.Get(deferredHeader)); err == nil {
		stored.promptFullAt = fullAt.Add(-lead)
	}
	// JetStream may expire a message late. This one was just read, so count its lifetime from now.
	*known = snapshot{state: stored, seq: msg.Sequence, expires: b.conn.Clock.Now().Add(max(0, fullAt.Sub(msg.Time)) + time.Second)}
	return nil
}
