// Package bus carries messages between roles. subjects.go lists every kind of message.
//
// There are five ways to send one:
//   - a [Topic] reaches every process that listens;
//   - a [LeaderTopic] reaches the active dispatcher;
//   - an [Inbox] reaches one process;
//   - a [Question] waits for the first answer;
//   - a [ReplyWriter] streams a job's answer to the ingress that its caller waits on.
//
// Messages travel over core NATS, which may lose one. So each kind is either
// repeated, or only saves time over something that is.
//
// A message for one process skips NATS when the sender is in that same process. Roles cannot tell
// which way it went, provided that they keep two rules: such a handler must not block, because it
// may run on the sender's goroutine, and a sender must not change a message after sending it.
package bus

import (
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/segmentio/encoding/json"
)

// Bus is one process's connection to the others. All its roles share it.
type Bus struct {
	nc       *nats.Conn
	bulk     *nats.Conn // may be nil
	natsOnly bool
	// local maps the subjects that only this process listens on to their handlers, each a func(T).
	local sync.Map
}

// New returns a bus that delivers within the process where it can.
func New(nc *nats.Conn) *Bus { return &Bus{nc: nc} }

// NewNATSOnly returns a bus that sends everything through NATS, as if each role were a process of its own.
func NewNATSOnly(nc *nats.Conn) *Bus { return &Bus{nc: nc, natsOnly: true} }

// SendBulkOver gives large answers a connection of their own. Call it before the bus is used.
func (b *Bus) SendBulkOver(nc *nats.Conn) { b.bulk = nc }

// MaxMessageSize is the most bytes that one encoded message may have. A larger one is not sent.
func (b *Bus) MaxMessageSize() int64 { return b.nc.MaxPayload() }

func publish[T any](b *Bus, subject string, message T) error {
	data, err := json.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode for %s: %w", subject, err)
	}
	return b.nc.Publish(subject, data)
}

// subscribe calls handle with each readable message, and the subject on which its sender awaits an answer.
func subscribe[T any](b *Bus, subject string, handle func(message T, answerTo string)) (Subscription, error) {
	return b.nc.Subscribe(subject, func(msg *nats.Msg) {
		var message T
		if err := json.Unmarshal(msg.Data, &message); err != nil {
			slog.Warn("dropped an unreadable message", "subject", msg.Subject, "error", err)
			return
		}
		handle(message, msg.Reply)
	})
}

// deliverLocally hands a message to this process's handler of a subject, and reports whether it has one.
func deliverLocally[T any](b *Bus, subject string, message T) bool {
	stored, _ := b.local.Load(subject)
	handle, ok := stored.(func(T))
	if ok {
		handle(message)
	}
	return ok
}

// listenLocally has the senders in this process call handle, until stop is called.
func listenLocally[T any](b *Bus, subject string, handle func(T)) (stop func()) {
	if !b.natsOnly {
		b.local.Store(subject, handle)
	}
	return func() { b.local.Delete(subject) }
}

// localSubscription is a NATS subscription that extends to the senders in this process.
type localSubscription struct {
	remote    Subscription
	stopLocal func()
}

func (s localSubscription) Unsubscribe() error {
	s.stopLocal()
	return s.remote.Unsubscribe()
}
