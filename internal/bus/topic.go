package bus

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/tick"
)

// A Topic is a subject whose messages, of type T, reach every process that listens.
type Topic[T any] string

// Publish sends a message. Delivery is not promised.
func (t Topic[T]) Publish(b *Bus, message T) error { return publish(b, string(t), message) }

// PublishEvery publishes a fresh report at once and then at each interval, until ctx ends.
// A report that cannot be sent is dropped, since the next one replaces it.
func (t Topic[T]) PublishEvery(ctx context.Context, b *Bus, interval time.Duration, report func() T) {
	for ctx.Err() == nil {
		_ = t.Publish(b, report())
		tick.Wait(ctx, interval)
	}
}

// Subscribe calls handle with each message, one at a time.
func (t Topic[T]) Subscribe(b *Bus, handle func(T)) (Subscription, error) {
	return subscribe(b, string(t), func(message T, _ string) { handle(message) })
}
