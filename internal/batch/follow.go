package batch

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// Follow keeps the Index up to date until ctx ends.
func (s *Store) Follow(ctx context.Context) error {
	var building *Index
	follower := broker.Follower{
		Conn: s.conn, Stream: RecordStream,
		Prefetch: jetstream.PullMaxMessages(256), Heartbeat: 2 * time.Second, CreateTimeout: 5 * time.Second,
		// After a fault it starts over, since the stream may have lost what was read.
		Resume: func(ctx context.Context) (after uint64, err error) {
			building = newIndex()
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			next, err := s.nextAfter(ctx, 0)
			if err == nil && next == 0 {
				s.index.Store(building)
			}
			return 0, err
		},
		Handle: func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			r, err := decode(msg.Data())
			if err != nil {
				s.log.Error("left a file or a batch in the store that this process cannot read", "error", err)
				r = record{}
			}
			building.add(r, meta.Sequence.Stream, meta.NumPending == 0)
			if meta.NumPending == 0 {
				s.index.Store(building)
				s.signalChange()
			}
			return nil
		},
		ShouldRetry: func(error) bool { return true },
	}
	_ = follower.Run(ctx) // every failure is retried
	return nil
}

func (s *Store) signalChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Changed receives when the Index has changed. It serves one listener.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Recent returns the Index without asking the server. It may be a moment behind, or empty while the process starts.
func (s *Store) Recent() *Index { return s.index.Load() }

// Current returns the Index once it has every change that was stored before the call.
func (s *Store) Current(ctx context.Context) (index *Index, err error) {
	var last uint64
	err = broker.Retry(ctx, func(ctx context.Context) error {
		stream, err := s.conn.JS.Stream(ctx, RecordStream) // Info on a shared handle races with its other users
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		if info.Config.Replicas > 1 && info.Cluster != nil && info.Cluster.Leader == "" {
			return errors.New("the stream has no leader")
		}
		last = info.State.LastSeq
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = broker.Retry(ctx, func(ctx context.Context) error {
		index = s.index.Load()
		seen, whole := index.position()
		if whole >= last {
			return nil
		}
		next, err := s.nextAfter(ctx, seen) // the last records may have expired
		if err == nil && next != 0 {
			return errors.New("the list of files and batches is behind the store")
		}
		return err
	})
	return index, err
}

// nextAfter returns the first sequence in the stream after seq, or 0 if there is none.
func (s *Store) nextAfter(ctx context.Context, seq uint64) (uint64, error) {
	msg, err := s.records.GetMsg(ctx, seq+1, jetstream.WithGetMsgSubject(recordSubject+">"))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return msg.Sequence, nil
}
