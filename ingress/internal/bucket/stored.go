package bucket

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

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
)

func (id ID) subject() string {
	return subjectPrefix + store.SubjectHash(id.Key, id.User, strconv.Itoa(id.Burst), id.interval().String())
}

// write answers a batch of requests with one compare-and-set. On a conflict it rereads the bucket, for the next try.
func (b *Buckets) write(ctx context.Context, id ID, state *snapshot, batch []*request) error {
	const maxQuickTries = 3 // a conflict usually means only that our copy was old
	for try := 1; ; try++ {
		now := b.conn.Clock.Now()
		if now.After(state.expires) {
			state.seq = 0
		}
		fullAt := state.fullAt
		for _, r := range batch {
			r.decision, fullAt = id.take(now, fullAt, r.maxWait)
		}
		if fullAt.Equal(state.fullAt) {
			return nil
		}
		ahead, fullAt := id.prefetch(now, fullAt)
		ttl := fullAt.Sub(now)
		ack, err := b.conn.JS.Publish(ctx, id.subject(), strconv.AppendInt([]byte(valuePrefix), fullAt.UnixNano(), 10),
			jetstream.WithExpectLastSequencePerSubject(state.seq), broker.TTL(ttl))
		switch {
		case err == nil:
			*state = snapshot{fullAt: fullAt, seq: ack.Sequence, expires: now.Add(broker.WholeSeconds(ttl)), prefetched: ahead}
			return nil
		case broker.IsFull(err):
			return broker.Final(err)
		case !broker.IsConflict(err):
			return fmt.Errorf("write token bucket: %w", err)
		}
		if readErr := b.read(ctx, id, state); readErr != nil || try == maxQuickTries {
			return errors.Join(err, readErr)
		}
	}
}

func (b *Buckets) read(ctx context.Context, id ID, state *snapshot) error {
	msg, err := b.stream.GetLastMsgForSubject(ctx, id.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		*state = snapshot{}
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
	// JetStream may expire a message late. This one was just read, so count its lifetime from now.
	*state = snapshot{fullAt: fullAt, seq: msg.Sequence, expires: b.conn.Clock.Now().Add(max(0, fullAt.Sub(msg.Time)) + time.Second)}
	return nil
}
