package store

import (
	"context"
	"errors"
	"fmt"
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
	// Job is nil for a finished record, and FinishedBy is then its End.By.
	Job        *work.Job
	Age        time.Duration
	FinishedBy string
}

// Follower reads every record of the job stream in order, and then each new one.
type Follower struct {
	store  *Jobs
	handle func(Change)
	seen   atomic.Uint64

	server   string    // the id of the one that the last consumer was made through
	followed time.Time // when a consumer was last known to work
}

// Follow prepares a Follower that calls handle with one Change at a time.
func (s *Jobs) Follow(handle func(Change)) *Follower { return &Follower{store: s, handle: handle} }

// Run follows until ctx ends. Whatever goes wrong, it starts again from the last record that it handled,
// or from the first if the server may have lost some. So handle may see a record twice.
func (f *Follower) Run(ctx context.Context) {
	for {
		err := f.consume(ctx)
		if !broker.Sleep(ctx, 100*time.Millisecond) {
			return
		}
		f.store.log.Debug("following the job stream again", "error", err)
	}
}

func (f *Follower) consume(ctx context.Context) error {
	consumer, err := f.newConsumer(ctx)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	fail := func(err error) {
		select {
		case failed <- err:
		default:
		}
	}
	reconnects := f.store.conn.NATS.Stats().Reconnects
	var delivered uint64
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered+1 {
			fail(errors.New("a record was lost on the way"))
			return
		}
		delivered++
		f.deliver(msg, meta)
	}, jetstream.PullMaxMessages(8192), jetstream.PullExpiry(5*time.Second), jetstream.PullHeartbeat(time.Second),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }))
	if err != nil {
		return fmt.Errorf("consume jobs: %w", err)
	}
	defer func() {
		closed := consuming.Closed()
		consuming.Stop()
		<-closed
	}()
	for tick, before := time.Tick(250*time.Millisecond), f.seen.Load(); ; {
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
			return nil
		case <-tick:
			// The last record sent may have been lost, which no later one would show.
			if f.store.conn.NATS.Stats().Reconnects != reconnects {
				return errors.New("reconnected")
			}
			f.followed = time.Now()
			if seen := f.seen.Load(); seen > before {
				f.keepBlockCached(ctx, seen)
				before = seen
			}
		}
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

func (f *Follower) newConsumer(ctx context.Context) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	state, err := f.store.state(ctx, jobStream)
	if err != nil {
		return nil, err
	}
	server := f.store.conn.NATS.ConnectedServerId()
	if state.LastSeq < f.seen.Load() || server != f.server && f.mayHaveLostPower() {
		f.seen.Store(0)
	}
	f.server, f.followed = server, time.Now()
	return f.store.jobs.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.seen.Load() + 1,
		AckPolicy: jetstream.AckNonePolicy, HeadersOnly: true,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: 10 * time.Second,
	})
}

// mayHaveLostPower reports whether every copy of the stream may have restarted. A power cut takes the
// stream's tail: finished jobs are queued again, and new ones get numbers that have been seen already.
// Only reading from the start finds them, which is too slow to do each time that a cluster loses a node.
func (f *Follower) mayHaveLostPower() bool {
	const quickestReboot = 10 * time.Second
	return f.store.conn.Replicas == 1 || time.Since(f.followed) > quickestReboot
}

func (f *Follower) deliver(msg jetstream.Msg, meta *jetstream.MsgMetadata) {
	defer f.seen.Store(meta.Sequence.Stream)
	change := Change{
		Seq:        meta.Sequence.Stream,
		ID:         strings.TrimPrefix(msg.Subject(), jobSubject),
		FinishedBy: msg.Headers().Get(finishedHeader),
	}
	if change.FinishedBy == "" {
		job, err := decodeRecord(msg.Headers(), nil, change.Seq)
		if err != nil {
			f.store.log.Error("left a job in the store that this process cannot read", "error", err)
			return
		}
		change.Job, change.Age = &job.Job, max(0, f.store.conn.Clock.Now().Sub(meta.Timestamp))
	}
	f.handle(change)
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
