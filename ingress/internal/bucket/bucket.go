// Package bucket limits how fast a user or a key may send requests, across all ingress processes.
//
// Each request takes one admission token from a token bucket. In this package "token" always means
// that, and never a model's unit of text.
//
// A bucket is one JetStream message, changed by compare-and-set, that expires when the bucket
// is full. A stream serves better than a KV bucket here, because a KV update
// cannot give its key a lifetime.
package bucket

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/tick"
	"github.com/sluice/sluice/internal/work"
)

const sweepEvery = 2 * time.Second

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

// Buckets is one process's access to the shared buckets. It is safe for concurrent use.
type Buckets struct {
	conn   *broker.Conn
	stream jetstream.Stream

	mu    sync.Mutex
	known map[ID]*localBucket
}

// snapshot is a bucket as this process last read or wrote it. Other processes can only have
// made the stored one emptier, so what the snapshot refuses needs no read.
type snapshot struct {
	state

	seq        uint64    // of the stored message, for compare-and-set
	expires    time.Time // when JetStream drops that message
	prefetched prefetched
}

// localBucket is all that this process holds of one bucket. Only one write to it is under way
// at a time, and the requests that arrive meanwhile share the next.
type localBucket struct {
	snapshot

	writing bool
	waiting []*request
}

// request is one call of Take.
type request struct {
	ask      Ask
	decision Decision
	err      error
	// turn gets true if this request is to make the next write, and false once another has answered it.
	turn chan bool
}

// Open makes the stream if it is not there.
func Open(ctx context.Context, conn *broker.Conn) (*Buckets, error) {
	stream, err := conn.OpenStream(ctx, jetstream.StreamConfig{
		Name: "SLUICE_BUCKETS", Subjects: []string{subjectPrefix + "*"}, MaxMsgsPerSubject: 1, AllowMsgTTL: true,
	}, format)
	return &Buckets{conn: conn, stream: stream, known: map[ID]*localBucket{}}, err
}

// Run frees the memory of buckets that have filled up again, until ctx ends. A full bucket is the same as none.
func (b *Buckets) Run(ctx context.Context) {
	for tick.Wait(ctx, sweepEvery) {
		b.sweep(b.conn.Clock.Now())
	}
}

func (b *Buckets) sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, local := range b.known {
		if !local.writing && now.After(local.expires) && now.After(local.fullAt) && local.prefetched.left(now) == 0 {
			delete(b.known, id)
		}
	}
	if len(b.known) == 0 {
		b.known = map[ID]*localBucket{} // a map never shrinks
	}
}

// Peek answers from memory, and takes nothing. If it refuses, so would Take; if it grants, Take still may not.
func (b *Buckets) Peek(id ID, ask Ask) Decision {
	now := b.conn.Clock.Now()
	var known state
	b.mu.Lock()
	defer b.mu.Unlock()
	if local, ok := b.known[id]; ok && local.prefetched.left(now) == 0 {
		known = local.state
	}
	decision, _ := id.answer(now, known, ask)
	return decision
}

// Level reads a bucket without taking from it.
func (b *Buckets) Level(ctx context.Context, id ID) (Level, error) {
	var stored snapshot
	err := broker.Retry(ctx, func(ctx context.Context) error { return b.read(ctx, id, &stored) })
	return id.level(b.conn.Clock.Now(), stored.fullAt), err
}

// Take asks for a token that is good now, or within its MaxWait. Other requests may share
// its write, so ctx should end by a timeout and not when one caller hangs up.
func (b *Buckets) Take(ctx context.Context, id ID, ask Ask) (Decision, error) {
	if decision, ok := b.takePrefetched(id); ok {
		return decision, nil
	}
	mine := &request{ask: ask}
	b.mu.Lock()
	local := b.known[id]
	if local == nil {
		local = &localBucket{}
		b.known[id] = local
	}
	local.waiting = append(local.waiting, mine)
	if local.writing {
		mine.turn = make(chan bool, 1)
		b.mu.Unlock()
		if mustWrite := <-mine.turn; !mustWrite {
			return mine.decision, mine.err
		}
		b.mu.Lock()
	}
	batch, stored := local.waiting, snapshot{state: local.state, seq: local.seq, expires: local.expires}
	local.writing, local.waiting = true, nil
	b.mu.Unlock()

	err := broker.Retry(ctx, func(ctx context.Context) error { return b.write(ctx, id, &stored, batch) })

	b.mu.Lock()
	defer b.mu.Unlock()
	local.snapshot = stored
	for _, r := range batch {
		r.err = err
		if r != mine {
			r.turn <- false
		}
	}
	local.passTurn(id, b.conn.Clock.Now())
	return mine.decision, mine.err
}

// passTurn follows a write. It answers from prefetched tokens as many as it can of the requests
// that came meanwhile, and has the first of the rest make the next write.
func (local *localBucket) passTurn(id ID, now time.Time) {
	for len(local.waiting) > 0 && local.prefetched.count > 0 {
		next := local.waiting[0]
		next.decision, local.waiting = local.usePrefetched(id, now), local.waiting[1:]
		next.turn <- false
	}
	local.writing = len(local.waiting) > 0
	if local.writing {
		local.waiting[0].turn <- true
	}
}
