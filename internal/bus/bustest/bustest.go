// Package bustest lets a test wait for the messages that a role sends.
package bustest

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bus"
)

// WaitTimeout is how long a test waits for something that must happen.
const WaitTimeout = time.Minute

// A Feed holds the messages of one subscription, in the order that they came.
type Feed[T any] chan T

// Listen subscribes until the test ends. Subscribe is a method value, such as bus.Outcomes.Subscribe.
func Listen[T any](t testing.TB, b *bus.Bus, subscribe func(*bus.Bus, func(T)) (bus.Subscription, error)) Feed[T] {
	t.Helper()
	feed := make(Feed[T], 4096)
	sub, err := subscribe(b, func(message T) { feed <- message })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sub.Unsubscribe() }) // the connection may have closed already
	return feed
}

// Replies listens to what is sent to an ingress.
func Replies(t testing.TB, b *bus.Bus, ingress string) Feed[bus.Reply] {
	t.Helper()
	return Listen(t, b, func(b *bus.Bus, handle func(bus.Reply)) (bus.Subscription, error) {
		return b.SubscribeReplies(ingress, handle)
	})
}

// Next waits for the next message.
func (f Feed[T]) Next(t testing.TB) T {
	t.Helper()
	return f.Until(t, func(T) bool { return true })
}

// Until skips messages until one matches, and returns it.
func (f Feed[T]) Until(t testing.TB, matches func(T) bool) (last T) {
	t.Helper()
	for timeout := time.After(WaitTimeout); ; {
		select {
		case last = <-f:
			if matches(last) {
				return last
			}
		case <-timeout:
			t.Fatalf("the awaited %T did not come; the last was %+v", last, last)
		}
	}
}
