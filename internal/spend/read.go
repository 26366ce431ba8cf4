package spend

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

// A message is a batch with its place in the stream. The batch is empty if the message holds none.
type message struct {
	batch

	seq    uint64
	stored time.Time
}

// follow hands visit each message after the sequence that resume returns, in order and with none left out.
// After any fault it asks resume again. Either of them ends it by returning broker.ErrDone.
func (s *store) follow(ctx context.Context, resume func(context.Context) (uint64, error), visit func(message) error) error {
	stream := broker.Follower{
		Conn:     s.conn,
		Stream:   streamName,
		Gapless:  true,
		Prefetch: jetstream.PullMaxBytes(4 * maxBatchBytes),
		// Settled money is not free for other jobs until it is read, so a lost node must be noticed soon.
		Heartbeat:     500 * time.Millisecond,
		CreateTimeout: 2 * time.Second,
		Resume:        resume,
		Handle: func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			m, err := s.decode(msg, meta)
			if err != nil {
				return err
			}
			return visit(m)
		},
		ShouldRetry: s.retryPolicy(),
	}
	return stream.Run(ctx)
}

func (s *store) decode(msg jetstream.Msg, meta *jetstream.MsgMetadata) (message, error) {
	m := message{seq: meta.Sequence.Stream, stored: meta.Timestamp}
	if msg.Subject() != entrySubject {
		return m, nil
	}
	err := json.Unmarshal(msg.Data(), &m.batch)
	if m.Format > format {
		return m, errNewerFormat
	}
	if err != nil {
		s.log.Error("skipped an unreadable message of the spend stream", "seq", m.seq, "error", err)
		m.batch = batch{}
	}
	return m, nil
}

// resume returns the sequence after which a reader that has folded up to seq goes on.
// It is not ok if what comes next was purged, so that the reader must load a checkpoint.
func (s *store) resume(ctx context.Context, seq uint64) (_ uint64, ok bool, err error) {
	next, err := s.first(ctx, seq+1)
	if err != nil || next.Sequence <= seq+1 {
		return seq, true, err
	}
	h, err := s.head(ctx)
	if err != nil || h.Previous.Seq > seq {
		return seq, false, err
	}
	s.log.Error("messages are missing from the spend stream; what they recorded is not counted", "from", seq+1, "to", next.Sequence-1)
	s.lastGap.Store(next.Sequence - 1)
	return next.Sequence - 1, true, nil
}

// read returns the totals of all that was stored before the call: the newest checkpoint, plus the
// messages after it. It also returns the head that names that checkpoint.
func (s *store) read(ctx context.Context, budget policy.Budget) (t *totals, h head, err error) {
	last, err := s.last(ctx, allSubjects)
	if err != nil {
		return nil, h, err
	}
	resume := func(ctx context.Context) (after uint64, err error) {
		if t == nil {
			t, h, err = s.load(ctx, budget)
			if err != nil {
				return 0, err
			}
		}
		if t.Seq >= last.Sequence {
			return 0, broker.ErrDone
		}
		after, ok, err := s.resume(ctx, t.Seq)
		if err == nil && !ok {
			t = nil // the next try loads a newer checkpoint
			return 0, broker.ErrGap
		}
		return after, err
	}
	err = s.follow(ctx, resume, func(m message) error {
		t.fold(m)
		if m.seq >= last.Sequence {
			return broker.ErrDone
		}
		return nil
	})
	return t, h, err
}

// isPermanent reports whether reading again cannot help.
func isPermanent(err error) bool {
	return errors.Is(err, errNewerFormat) || errors.Is(err, nats.ErrConnectionClosed)
}

// retryPolicy returns a function that says whether to try a failed read again. It warns at most
// once a minute, and not of gaps, which a purge causes in the ordinary course of things.
func (s *store) retryPolicy() func(error) bool {
	var warned time.Time
	return func(err error) bool {
		if isPermanent(err) {
			return false
		}
		if !errors.Is(err, broker.ErrGap) && time.Since(warned) > time.Minute {
			warned = time.Now()
			s.log.Warn("cannot read spend; trying again", "error", err)
		}
		return true
	}
}
