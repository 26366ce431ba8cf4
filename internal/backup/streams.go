package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// outageTimeout is how long NATS may fail to answer. It covers an election, and a cluster that is still forming.
const outageTimeout = 2 * time.Minute

func retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	return broker.Retry(ctx, try)
}

// listStreams returns the names of the store's streams, in order.
func listStreams(ctx context.Context, conn *broker.Conn) (names []string, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		names = nil
		list := conn.JS.StreamNames(ctx)
		for name := range list.Name() {
			if broker.IsOwnStream(name) && name != markerStream {
				names = append(names, name)
			}
		}
		return list.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("list the streams (is JetStream on?): %w", err)
	}
	slices.Sort(names)
	return names, nil
}

// openStream waits until a stream has a leader, since only that knows where it ends.
func openStream(ctx context.Context, conn *broker.Conn, name string) (handle jetstream.Stream, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		handle, err = conn.JS.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return broker.Final(err)
		}
		if err != nil {
			return err
		}
		if info := handle.CachedInfo(); info.Config.Replicas > 1 && info.Cluster != nil && info.Cluster.Leader == "" {
			return errors.New("it has no leader")
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("open stream %s (is JetStream on?): %w", name, err)
	}
	return handle, nil
}

func streamInfo(ctx context.Context, conn *broker.Conn, name string) (*jetstream.StreamInfo, error) {
	handle, err := openStream(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	return handle.CachedInfo(), nil
}

// readRange hands visit the messages that a stream still has after one sequence, up to and including another.
// In a stream whose messages replace each other, the last may have given way meanwhile. The next then stands in for it.
// A batch's record moves to its stream's end at each change, so only a reader who has caught up has seen every batch.
func readRange(ctx context.Context, conn *broker.Conn, name string, after, end uint64, visit func(*message) error) error {
	handle, err := openStream(ctx, conn, name)
	if err != nil {
		return err
	}
	handle.CachedInfo().Config.AllowDirect = false // so that the handle asks the leader, and no replica that lags
	catchesUp := name == batchStream
	replaces := handle.CachedInfo().Config.MaxMsgsPerSubject > 0 || catchesUp
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var seen atomic.Uint64
	seen.Store(after)
	seenAtAlive, progressed := after, time.Now()
	follower := broker.Follower{
		Conn: conn, Stream: name, Heartbeat: 2 * time.Second, CreateTimeout: 5 * time.Second,
		Prefetch: jetstream.PullMaxBytes(max(4<<20, 2*int(conn.NATS.MaxPayload()))),
		Resume:   func(context.Context) (uint64, error) { return seen.Load(), nil },
		Handle: func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			seq := meta.Sequence.Stream
			if seq <= end || replaces {
				if err := visit(&message{seq, meta.Timestamp.UnixNano(), msg.Subject(), msg.Headers(), msg.Data()}); err != nil {
					stop(err)
					return err
				}
			}
			seen.Store(seq)
			if seq >= end && (!catchesUp || meta.NumPending == 0) {
				return broker.ErrDone
			}
			return nil
		},
		// The last messages of the range may have been deleted, and then none comes to say that it is over.
		Alive: func(ctx context.Context) {
			if now := seen.Load(); now != seenAtAlive {
				seenAtAlive, progressed = now, time.Now()
			} else if _, err := handle.GetMsg(ctx, now+1, jetstream.WithGetMsgSubject(">")); errors.Is(err, jetstream.ErrMsgNotFound) {
				stop(broker.ErrDone)
			}
		},
		ShouldRetry: func(error) bool { return time.Since(progressed) < outageTimeout },
	}
	err = follower.Run(ctx)
	if errors.Is(context.Cause(ctx), broker.ErrDone) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}
