package spend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
)

const (
	streamName       = "SLUICE_SPEND"
	checkpointBucket = "SLUICE_SPEND_CHECKPOINTS"
	archiveBucket    = "SLUICE_USAGE"

	allSubjects  = bus.Prefix + "spend.*"
	entrySubject = bus.Prefix + "spend.entries"
	headSubject  = bus.Prefix + "spend.head"

	// keepUsage is how long a day's usage stays in the archive.
	usageRetention = 400 * 24 * time.Hour
)

// errGap says that the next message did not come: it was purged, or lost on its way.
var errGap = errors.New("gap in the spend stream")

// store is all that this package keeps in NATS.
type store struct {
	conn        *broker.Conn
	log         *slog.Logger
	stream      jetstream.Stream
	checkpoints jetstream.ObjectStore
	archive     jetstream.ObjectStore
}

// A message is a batch with its place in the stream. The batch is empty if the message holds none.
type message struct {
	batch

	seq    uint64
	stored time.Time
}

func openStore(ctx context.Context, conn *broker.Conn, log *slog.Logger) (s *store, err error) {
	s = &store{conn: conn, log: log}
	// Direct gets stay off: only the stream's leader knows where it ends.
	cfg := jetstream.StreamConfig{Name: streamName, Subjects: []string{allSubjects}, Discard: jetstream.DiscardNew}
	if s.stream, err = conn.OpenStream(ctx, cfg, format); err != nil {
		return nil, err
	}
	if s.checkpoints, err = openBucket(ctx, conn, checkpointBucket, 0); err != nil {
		return nil, err
	}
	if s.archive, err = openBucket(ctx, conn, archiveBucket, usageRetention); err != nil {
		return nil, err
	}
	return s, nil
}

func openBucket(ctx context.Context, conn *broker.Conn, name string, ttl time.Duration) (bucket jetstream.ObjectStore, err error) {
	cfg := jetstream.ObjectStoreConfig{Bucket: name, TTL: ttl, Storage: jetstream.FileStorage, Replicas: conn.Replicas}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		if bucket, err = conn.JS.ObjectStore(ctx, name); errors.Is(err, jetstream.ErrBucketNotFound) {
			bucket, err = conn.JS.CreateObjectStore(ctx, cfg)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", name, err)
	}
	return bucket, nil
}

// find returns the message that get looks up, or one of sequence 0 if there is none.
func find(ctx context.Context, get func(context.Context) (*jetstream.RawStreamMsg, error)) (msg *jetstream.RawStreamMsg, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		if msg, err = get(ctx); errors.Is(err, jetstream.ErrMsgNotFound) {
			msg, err = new(jetstream.RawStreamMsg), nil
		}
		return err
	})
	return msg, err
}

func (s *store) last(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return find(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.stream.GetLastMsgForSubject(ctx, subject)
	})
}

// first returns the first message from seq on.
func (s *store) first(ctx context.Context, seq uint64) (*jetstream.RawStreamMsg, error) {
	return find(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(allSubjects))
	})
}

// tail hands each message after seq to visit, in order and with none left out, until that returns false.
// It does not mend a broken consumer: the caller must first find out what became of the stream.
func (s *store) tail(ctx context.Context, seq uint64, visit func(message) bool) error {
	messages, err := s.consume(ctx, seq+1)
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		m, err := s.decode(msg)
		if err != nil {
			return err
		}
		if seq++; m.seq != seq {
			return errGap
		}
		if !visit(m) {
			return nil
		}
	}
}

func (s *store) consume(ctx context.Context, from uint64) (jetstream.MessagesContext, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	consumer, err := s.conn.JS.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       from,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: 5 * time.Second,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return nil, err
	}
	// Settled money is not free for other jobs until it is read, so a lost node must be noticed soon.
	return consumer.Messages(jetstream.PullMaxBytes(4*maxBatchBytes), jetstream.PullHeartbeat(500*time.Millisecond))
}

func (s *store) decode(msg jetstream.Msg) (message, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return message{}, err
	}
	m := message{seq: meta.Sequence.Stream, stored: meta.Timestamp}
	if msg.Subject() != entrySubject {
		return m, nil
	}
	err = json.Unmarshal(msg.Data(), &m.batch)
	if m.Format > format {
		return m, errNewerFormat
	}
	if err != nil {
		s.log.Error("skipped an unreadable message of the spend stream", "seq", m.seq, "error", err)
		m.batch = batch{}
	}
	return m, nil
}

// hopeless reports whether reading again cannot help.
func isPermanent(err error) bool {
	return errors.Is(err, errNewerFormat) || errors.Is(err, nats.ErrConnectionClosed)
}

// persist calls try until it succeeds, it is hopeless or ctx ends. Unlike broker.Retry it lets a try take long.
func (s *store) retry(ctx context.Context, try func() error) error {
	var warned time.Time
	return broker.Retry(ctx, func(context.Context) error {
		err := try()
		if isPermanent(err) {
			return broker.Final(err)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, errGap) && time.Since(warned) > time.Minute {
			warned = time.Now()
			s.log.Warn("cannot read spend; trying again", "error", err)
		}
		return err
	})
}
