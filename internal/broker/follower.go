package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/tick"
)

const (
	// aliveEvery is how often a Follower checks its connection, and calls Alive.
	aliveEvery = 250 * time.Millisecond
	// maxFollowPause bounds the wait between a failed consumer and the next.
	maxFollowPause = 100 * time.Millisecond
)

var (
	// ErrGap says that a message was left out, or may have been.
	ErrGap = errors.New("gap in the stream")
	// ErrDone is what a Follower's Resume or Handle returns when it has read enough. Run then returns nil.
	ErrDone = errors.New("done following")
)

// A Follower reads a stream's messages in order, and then each new one as it is stored.
//
// The ordered consumer of nats.go does much the same, but after a fault it silently goes on from the
// last sequence that it saw. That is wrong if the stream was purged meanwhile, or lost its end in a
// power cut. A Follower instead drops its consumer at any doubt, and asks Resume where to go on.
//
// Resume, Alive and ShouldRetry run on Run's goroutine. Handle runs on another, for one message at
// a time, and overlaps only with Alive.
type Follower struct {
	Conn   *Conn
	Stream string
	// HeadersOnly leaves the messages' bodies on the server.
	HeadersOnly bool
	// Gapless makes a skipped sequence an ErrGap. It suits a stream from whose middle nothing is deleted.
	Gapless bool
	// Prefetch bounds what is fetched ahead of Handle: jetstream.PullMaxMessages or PullMaxBytes.
	Prefetch jetstream.PullConsumeOpt
	// Heartbeat is how often an idle server shows that it is there. A consumer that misses two has failed.
	Heartbeat time.Duration
	// CreateTimeout bounds the request for a consumer, which an election can swallow.
	CreateTimeout time.Duration

	// Resume is called before each consumer is made, and returns the sequence after which to read.
	Resume func(ctx context.Context) (after uint64, err error)
	// Handle takes one message. After an error it gets no more from that consumer.
	Handle func(jetstream.Msg, *jetstream.MsgMetadata) error
	// Alive, if set, is called a few times a second for as long as a consumer works.
	Alive func(ctx context.Context)
	// ShouldRetry hears of each failure, and says whether to start again.
	ShouldRetry func(error) bool
}

// Run follows the stream until ErrDone, a failure that is not to be retried, or the end of ctx.
// Only the first of these returns nil. Handle is not called after Run has returned.
func (f *Follower) Run(ctx context.Context) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, maxFollowPause) {
		err := f.consume(ctx)
		if errors.Is(err, ErrDone) {
			return nil
		}
		if ctx.Err() != nil || !f.ShouldRetry(err) || !Sleep(ctx, pause) {
			return err
		}
	}
}

// consume reads through one consumer, and returns why that ended.
func (f *Follower) consume(ctx context.Context) error {
	after, err := f.Resume(ctx)
	if err != nil {
		return err
	}
	reconnects := f.Conn.NATS.Stats().Reconnects
	consumer, err := f.createConsumer(ctx, after)
	if err != nil {
		return fmt.Errorf("follow %s: %w", f.Stream, err)
	}
	ended, end := context.WithCancelCause(ctx)
	defer end(nil)
	last := jetstream.SequencePair{Stream: after}
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		if ended.Err() != nil {
			return // it was fetched ahead, and must not be handled after a gap
		}
		if err := f.deliver(msg, &last); err != nil {
			end(err)
		}
	}, f.Prefetch, jetstream.PullExpiry(5*time.Second), jetstream.PullHeartbeat(f.Heartbeat),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { end(err) }))
	if err != nil {
		return fmt.Errorf("follow %s: %w", f.Stream, err)
	}
	closed := consuming.Closed()
	for tick.Wait(ended, aliveEvery) {
		if f.Conn.NATS.Stats().Reconnects != reconnects {
			// The last message sent may have been lost, which no later one would show.
			end(fmt.Errorf("%w: reconnected", ErrGap))
		} else if f.Alive != nil {
			f.Alive(ended)
		}
	}
	consuming.Stop()
	<-closed
	return context.Cause(ended)
}

// createConsumer makes a consumer that costs the server little: one copy, in memory, with no
// acknowledgements. The server removes it soon after it is abandoned.
func (f *Follower) createConsumer(ctx context.Context, after uint64) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, f.CreateTimeout)
	defer cancel()
	return f.Conn.JS.CreateConsumer(ctx, f.Stream, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		HeadersOnly:       f.HeadersOnly,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: 10 * f.Heartbeat,
	})
}

// deliver hands a message to Handle if it is the one after last. A consumer numbers its deliveries,
// so a jump there is a message lost on the way, while a jump in the stream's numbers is a deleted one.
func (f *Follower) deliver(msg jetstream.Msg, last *jetstream.SequencePair) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	lost := meta.Sequence.Consumer != last.Consumer+1
	deleted := meta.Sequence.Stream != last.Stream+1
	if lost || deleted && f.Gapless {
		return ErrGap
	}
	*last = meta.Sequence
	return f.Handle(msg, meta)
}
