// Package bucket keeps the token buckets that all ingress processes share.
//
// Each is one message, changed by compare-and-set, that expires when the bucket
// is full. A stream serves better than a KV bucket here, because a KV update
// cannot give its key a lifetime.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	subjectPrefix = bus.Prefix + "bucket."
	format        = 1
	// A stored bucket is its format, a space, and when it is full in Unix nanoseconds.
	valuePrefix = "1 "
	sweepEvery  = 2 * time.Second
)

// ID names a bucket: a user's, or with no user a whole key's. A changed limit starts a new one.
type ID struct {
	work.Owner
	Limit
}

// Scope says whose bucket it is.
func (id ID) Scope() budget.Scope {
	if id.User == "" {
		return budget.Key
	}
	return budget.User
}

func (id ID) subject() string {
	return subjectPrefix + store.SubjectHash(id.Key, id.User, strconv.Itoa(id.Burst), id.interval().String())
}

// Buckets is one process's view of them.
type Buckets struct {
	conn   *broker.Conn
	stream jetstream.Stream

	mu    sync.Mutex
	known map[ID]*bucket
}

type bucket struct {
	// The stored bucket only ever gets emptier than this copy, so a refusal needs no read.
	full    time.Time
	seq     uint64
	expires time.Time
	spares  spares

	writing bool
	waiting []*request // they share the next write
}

type request struct {
	patience time.Duration
	verdict  Verdict
	err      error
	// turn gets true if this request is to make the next write, and false once another has answered it.
	turn chan bool
}

// Open makes the stream if it is not there.
func Open(ctx context.Context, conn *broker.Conn) (*Buckets, error) {
	stream, err := conn.OpenStream(ctx, jetstream.StreamConfig{
		Name: "SLUICE_BUCKETS", Subjects: []string{subjectPrefix + "*"}, MaxMsgsPerSubject: 1, AllowMsgTTL: true,
	}, format)
	return &Buckets{conn: conn, stream: stream, known: map[ID]*bucket{}}, err
}

// Run forgets full buckets until ctx ends.
func (b *Buckets) Run(ctx context.Context) {
	for broker.Sleep(ctx, sweepEvery) {
		b.sweep(b.conn.Clock.Now())
	}
}

func (b *Buckets) sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, one := range b.known {
		if !one.writing && now.After(one.expires) && now.After(one.full) && one.spares.left(now) == 0 {
			delete(b.known, id)
		}
	}
	if len(b.known) == 0 {
		b.known = map[ID]*bucket{} // a map never shrinks
	}
}

// Peek says what Take would at best, without touching NATS.
func (b *Buckets) Peek(id ID, patience time.Duration) Verdict {
	now := b.conn.Clock.Now()
	full := now
	b.mu.Lock()
	defer b.mu.Unlock()
	if one, ok := b.known[id]; ok && one.spares.left(now) == 0 {
		full = one.full
	}
	verdict, _ := id.take(now, full, patience)
	return verdict
}

// Level reads a bucket without taking from it.
func (b *Buckets) Level(ctx context.Context, id ID) (Level, error) {
	var stored bucket
	err := broker.Retry(ctx, func(ctx context.Context) error { return b.read(ctx, id, &stored) })
	return id.level(b.conn.Clock.Now(), stored.full), err
}

// Take asks for a token that is good now, or within patience. Others may come
// to depend on its write, so ctx should end by a timeout and not by a hang-up.
func (b *Buckets) Take(ctx context.Context, id ID, patience time.Duration) (Verdict, error) {
	if verdict, ok := b.useSpare(id); ok {
		return verdict, nil
	}
	mine := &request{patience: patience}
	b.mu.Lock()
	one := b.known[id]
	if one == nil {
		one = &bucket{}
		b.known[id] = one
	}
	one.waiting = append(one.waiting, mine)
	if one.writing {
		mine.turn = make(chan bool, 1)
		b.mu.Unlock()
		if !<-mine.turn {
			return mine.verdict, mine.err
		}
		b.mu.Lock()
	}
	batch, state := one.waiting, bucket{full: one.full, seq: one.seq, expires: one.expires}
	one.writing, one.waiting = true, nil
	b.mu.Unlock()

	err := broker.Retry(ctx, func(ctx context.Context) error { return b.write(ctx, id, &state, batch) })

	b.mu.Lock()
	defer b.mu.Unlock()
	one.full, one.seq, one.expires, one.spares = state.full, state.seq, state.expires, state.spares
	for _, r := range batch {
		if r.err = err; r != mine {
			r.turn <- false
		}
	}
	for len(one.waiting) > 0 && one.spares.count > 0 {
		next := one.waiting[0]
		next.verdict, one.waiting = one.spend(id, b.conn.Clock.Now()), one.waiting[1:]
		next.turn <- false
	}
	if one.writing = len(one.waiting) > 0; one.writing {
		one.waiting[0].turn <- true
	}
	return mine.verdict, mine.err
}

// write answers a batch of requests with one compare-and-set. On a conflict it rereads the bucket, for the next try.
func (b *Buckets) write(ctx context.Context, id ID, state *bucket, batch []*request) error {
	const quickTries = 3 // a conflict usually means only that our copy was old
	for try := 1; ; try++ {
		now := b.conn.Clock.Now()
		if now.After(state.expires) {
			state.seq = 0
		}
		full := state.full
		for _, r := range batch {
			r.verdict, full = id.take(now, full, r.patience)
		}
		if full.Equal(state.full) {
			return nil
		}
		ahead, full := id.takeSpares(now, full)
		ttl := full.Sub(now)
		ack, err := b.conn.JS.Publish(ctx, id.subject(), strconv.AppendInt([]byte(valuePrefix), full.UnixNano(), 10),
			jetstream.WithExpectLastSequencePerSubject(state.seq), broker.TTL(ttl))
		switch {
		case err == nil:
			*state = bucket{full: full, seq: ack.Sequence, expires: now.Add(broker.WholeSeconds(ttl)), spares: ahead}
			return nil
		case broker.IsFull(err):
			return broker.Final(err)
		case !broker.IsConflict(err):
			return fmt.Errorf("write token bucket: %w", err)
		}
		if readErr := b.read(ctx, id, state); readErr != nil || try == quickTries {
			return errors.Join(err, readErr)
		}
	}
}

func (b *Buckets) read(ctx context.Context, id ID, state *bucket) error {
	msg, err := b.stream.GetLastMsgForSubject(ctx, id.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		*state = bucket{}
		return nil
	}
	if err != nil {
		return fmt.Errorf("read token bucket: %w", err)
	}
	nanos, err := strconv.ParseInt(strings.TrimPrefix(string(msg.Data), valuePrefix), 10, 64)
	if err != nil {
		return broker.Final(fmt.Errorf("token bucket in a format that this version cannot read: %w", err))
	}
	full := time.Unix(0, nanos)
	// It is there now, however late its expiry may be running.
	*state = bucket{full: full, seq: msg.Sequence, expires: b.conn.Clock.Now().Add(max(0, full.Sub(msg.Time)) + time.Second)}
	return nil
}
