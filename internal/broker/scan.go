package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Visitor takes one message of a scan.
type Visitor func(jetstream.Msg, *jetstream.MsgMetadata) error

// Scan hands visit the headers of a stream's messages after a sequence, up to the stream's end or until visit
// returns ErrDone. It does not start again after a failure.
func (c *Conn) Scan(ctx context.Context, stream jetstream.Stream, after uint64, visit Visitor) error {
	return c.scan(ctx, stream, after, true, visit)
}

// ScanBodies is Scan with the bodies, for a stream in which they are tiny.
func (c *Conn) ScanBodies(ctx context.Context, stream jetstream.Stream, after uint64, visit Visitor) error {
	return c.scan(ctx, stream, after, false, visit)
}

func (c *Conn) scan(ctx context.Context, stream jetstream.Stream, after uint64, headersOnly bool, visit Visitor) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	progress := make(chan uint64, 1) // has the last sequence visited, if Alive has not seen it yet
	checked := after
	follower := Follower{
		Conn: c, Stream: stream.CachedInfo().Config.Name, HeadersOnly: headersOnly,
		Prefetch: jetstream.PullMaxMessages(4096), Heartbeat: 2 * time.Second, CreateTimeout: 5 * time.Second,
		Resume: func(context.Context) (uint64, error) { return after, nil },
		Handle: func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			if err := visit(msg, meta); err != nil {
				return err
			}
			if meta.NumPending == 0 {
				return ErrDone
			}
			select {
			case <-progress:
			default:
			}
			progress <- meta.Sequence.Stream
			return nil
		},
		// No message says that it is the last if there is none, or if those after it are removed meanwhile.
		Alive: func(ctx context.Context) {
			select {
			case checked = <-progress:
			default:
				if _, err := stream.GetMsg(ctx, checked+1, jetstream.WithGetMsgSubject(">")); errors.Is(err, jetstream.ErrMsgNotFound) {
					end(ErrDone)
				}
			}
		},
		ShouldRetry: func(error) bool { return false },
	}
	return follower.Run(ctx)
}

// Lifetime returns what TTL gave a message, or 0 if it lasts until it is removed.
func Lifetime(header nats.Header) time.Duration {
	lifetime, _ := time.ParseDuration(header.Get(jetstream.MsgTTLHeader))
	return lifetime
}

// Remove deletes one message, if it is still there.
func Remove(ctx context.Context, stream jetstream.Stream, seq uint64) error {
	return Retry(ctx, func(ctx context.Context) error {
		err := stream.DeleteMsg(ctx, seq)
		if err == nil {
			return nil
		}
		// The server has several errors for a message that is gone.
		if _, readErr := stream.GetMsg(ctx, seq); errors.Is(readErr, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
}
