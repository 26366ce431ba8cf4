package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
)

// Change is one record of the job stream, without its body.
type Change struct {
	Seq uint64
	ID  string
	// Job and Age describe a queued job. Job is nil for a finished one.
	Job *work.Job
	Age time.Duration
	// FinishedBy is a finished job's Result.By.
	FinishedBy string
}

// Follower reads every record of the job stream in order, and then each new one.
// The dispatcher builds its queue from them.
type Follower struct {
	store  *Jobs
	handle func(Change)
	seen   atomic.Uint64 // the sequence of the last record handled

	serverID    string    // of the server through which the last consumer was made
	lastAlive   time.Time // when a consumer was last known to work
	seenAtAlive uint64    // what seen was then
}

// Follow prepares a Follower that calls handle with one Change at a time.
func (s *Jobs) Follow(handle func(Change)) *Follower { return &Follower{store: s, handle: handle} }

// Run follows until ctx ends. Whatever goes wrong, it starts again from the last record that it handled,
// or from the first if the server may have lost some. So handle may see a record twice.
func (f *Follower) Run(ctx context.Context) {
	stream := broker.Follower{
		Conn:          f.store.conn,
		Stream:        jobStream,
		HeadersOnly:   true,
		Prefetch:      jetstream.PullMaxMessages(8192),
		Heartbeat:     time.Second,
		CreateTimeout: resumeTimeout,
		Resume:        f.resume,
		Handle:        f.deliver,
		Alive:         f.alive,
		ShouldRetry: func(err error) bool {
			f.store.log.Debug("following the job stream again", "error", err)
			return true
		},
	}
	_ = stream.Run(ctx) // every failure is retried, so only the end of ctx stops it
}

// resumeTimeout bounds each of the requests with which a Follower starts again.
const resumeTimeout = 5 * time.Second

// resume returns the sequence after which to read on, which is 0 if the stream may have lost its end.
func (f *Follower) resume(ctx context.Context) (after uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	state, err := f.store.state(ctx, jobStream)
	if err != nil {
		return 0, err
	}
	serverID := f.store.conn.NATS.ConnectedServerId() // a server gets a new one each time it starts
	if state.LastSeq < f.seen.Load() || serverID != f.serverID && f.mayHaveLostPower() {
		f.seen.Store(0)
	}
	after = f.seen.Load()
	f.serverID, f.lastAlive, f.seenAtAlive = serverID, time.Now(), after
	return after, nil
}

// mayHaveLostPower reports whether every copy of the stream may have restarted. A power cut takes the
// stream's tail: finished jobs are queued again, and new ones get numbers that have been seen already.
// Only reading from the start finds them, which is too slow to do each time that a cluster loses a node.
func (f *Follower) mayHaveLostPower() bool {
	const quickestReboot = 10 * time.Second
	return f.store.conn.Replicas == 1 || time.Since(f.lastAlive) > quickestReboot
}

func (f *Follower) alive(ctx context.Context) {
	f.lastAlive = time.Now()
	if seen := f.seen.Load(); seen > f.seenAtAlive {
		f.keepBlockCached(ctx, seen)
		f.seenAtAlive = seen
	}
}

// keepBlockCached reads one record out of order. After it has deleted a job
// that waited over ten seconds, nats-server 2.15 takes its newest block for an
// idle one, drops it from memory when a reader in order reaches the end, and
// loads all 8 MB again for the next write. Out of order, it sees no such reader.
func (f *Follower) keepBlockCached(ctx context.Context, seen uint64) {
	const back = 3
	if seen > back {
		ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
		defer cancel()
		_, _ = f.store.jobs.GetMsg(ctx, seen-back) // a deleted one serves as well
	}
}

func (f *Follower) deliver(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
	defer f.seen.Store(meta.Sequence.Stream)
	change := Change{
		Seq:        meta.Sequence.Stream,
		ID:         strings.TrimPrefix(msg.Subject(), jobSubject),
		FinishedBy: msg.Headers().Get(finishedHeader),
	}
	if change.FinishedBy == "" {
		record, err := decodeRecord(msg.Headers(), nil, change.Seq)
		if err != nil {
			f.store.log.Error("left a job in the store that this process cannot read", "error", err)
			return nil
		}
		record.Large = record.BodySize() > LargeBody
		change.Job, change.Age = &record.Job, max(0, f.store.conn.Clock.Now().Sub(meta.Timestamp))
	}
	f.handle(change)
	return nil
}

// CatchUp returns once every record stored before the call has been handled.
func (f *Follower) CatchUp(ctx context.Context) error {
	size, err := f.store.Size(ctx)
	for err == nil {
		seen := f.seen.Load()
		if seen >= size.LastSeq {
			return nil
		}
		if !broker.Sleep(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
		if f.seen.Load() == seen && f.nothingAfter(ctx, seen) { // the last records have expired
			return nil
		}
	}
	return err
}

func (f *Follower) nothingAfter(ctx context.Context, seq uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := f.store.jobs.GetMsg(ctx, seq+1, jetstream.WithGetMsgSubject(jobSubject+">"))
	return errors.Is(err, jetstream.ErrMsgNotFound)
}
