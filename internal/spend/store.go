package spend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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

	// usageRetention is how long a day's usage stays in the archive.
	usageRetention = 400 * 24 * time.Hour
)

// store is all that this package keeps in NATS.
type store struct {
	conn        *broker.Conn
	log         *slog.Logger
	stream      jetstream.Stream
	checkpoints jetstream.ObjectStore
	archive     jetstream.ObjectStore
	lastGap     atomic.Uint64
}

func openStore(ctx context.Context, conn *broker.Conn, log *slog.Logger) (s *store, err error) {
	s = &store{conn: conn, log: log}
	// Direct gets stay off: only the stream's leader knows where it ends.
	cfg := jetstream.StreamConfig{Name: streamName, Subjects: []string{allSubjects}, Discard: jetstream.DiscardNew}
	s.stream, err = conn.OpenStream(ctx, cfg, format)
	if err != nil {
		return nil, err
	}
	s.checkpoints, err = openBucket(ctx, conn, checkpointBucket, 0)
	if err != nil {
		return nil, err
	}
	s.archive, err = openBucket(ctx, conn, archiveBucket, usageRetention)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func openBucket(ctx context.Context, conn *broker.Conn, name string, ttl time.Duration) (bucket jetstream.ObjectStore, err error) {
	cfg := jetstream.ObjectStoreConfig{Bucket: name, TTL: ttl, Storage: jetstream.FileStorage, Replicas: conn.Replicas}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		bucket, err = conn.JS.ObjectStore(ctx, name)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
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
		msg, err = get(ctx)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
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
