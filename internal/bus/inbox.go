package bus

// An Inbox is a subject whose messages, of type T, are for one process.
type Inbox[T any] string

// Send sends a message. Delivery is not promised.
func (i Inbox[T]) Send(b *Bus, message T) error {
	if deliverLocally(b, string(i), message) {
		return nil
	}
	return publish(b, string(i), message)
}

// Subscribe calls handle with each message. It may be called concurrently, and must not block.
func (i Inbox[T]) Subscribe(b *Bus, handle func(T)) (Subscription, error) {
	remote, err := subscribe(b, string(i), func(message T, _ string) { handle(message) })
	if err != nil {
		return nil, err
	}
	return localSubscription{remote, listenLocally(b, string(i), handle)}, nil
}
