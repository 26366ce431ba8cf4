package broker_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
)

// following is a Follower of a stream that has messages 1, 2, 4 and 5. It is done at the last.
type following struct {
	broker.Follower

	handled  []uint64
	failures []error
}

func newFollowing(t *testing.T) *following {
	t.Parallel()
	conn := brokertest.Connect(t, brokertest.Start(t))
	stream, err := conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: "TEST", Subjects: []string{"test"}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	for range 5 {
		if _, err := conn.JS.Publish(t.Context(), "test", nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := stream.DeleteMsg(t.Context(), 3); err != nil {
		t.Fatal(err)
	}
	f := new(following)
	f.Follower = broker.Follower{
		Conn: conn, Stream: "TEST", Prefetch: jetstream.PullMaxMessages(10), Heartbeat: 2 * time.Second, CreateTimeout: time.Minute,
		Resume: func(context.Context) (uint64, error) { return 0, nil },
		Handle: func(_ jetstream.Msg, meta *jetstream.MsgMetadata) error {
			f.handled = append(f.handled, meta.Sequence.Stream)
			if meta.Sequence.Stream == 5 {
				return broker.ErrDone
			}
			return nil
		},
		ShouldRetry: func(err error) bool {
			f.failures = append(f.failures, err)
			return len(f.failures) == 1
		},
	}
	return f
}

func (f *following) expect(t *testing.T, wantErr error, want ...uint64) {
	t.Helper()
	if err := f.Run(t.Context()); !errors.Is(err, wantErr) || !slices.Equal(f.handled, want) {
		t.Errorf("handled %v and returned %v, want %v and %v", f.handled, err, want, wantErr)
	}
}

func TestFollowerPassesOverDeletedMessages(t *testing.T) {
	newFollowing(t).expect(t, nil, 1, 2, 4, 5)
}

func TestGaplessFollowerHandlesNothingAfterAGap(t *testing.T) {
	f := newFollowing(t)
	f.Gapless = true
	f.expect(t, broker.ErrGap, 1, 2, 1, 2) // it is retried once
}

func TestFollowerAsksWhereToResumeAfterAReconnect(t *testing.T) {
	f := newFollowing(t)
	starts := []uint64{5, 3} // at first there is nothing to read
	f.Resume = func(context.Context) (uint64, error) { return starts[len(f.failures)], nil }
	f.Alive = func(context.Context) {
		if f.Conn.NATS.IsConnected() && f.Conn.NATS.Stats().Reconnects == 0 {
			_ = f.Conn.NATS.ForceReconnect() // or else at the next call
		}
	}
	f.ShouldRetry = func(err error) bool {
		f.failures = []error{err}
		return true
	}
	f.expect(t, nil, 4, 5)
}
