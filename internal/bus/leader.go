package bus

// A LeaderTopic is a [Topic] that every dispatcher listens to, but whose messages only the active one needs.
type LeaderTopic[T any] string

// Send hands a message to the leader if that is in this process, and otherwise publishes it.
func (t LeaderTopic[T]) Send(b *Bus, message T) error { return Inbox[T](t).Send(b, message) }

// Publish sends a message through NATS, behind those that are on their way there.
func (t LeaderTopic[T]) Publish(b *Bus, message T) error { return Topic[T](t).Publish(b, message) }

// Subscribe calls handle with each message that is published, one at a time.
func (t LeaderTopic[T]) Subscribe(b *Bus, handle func(T)) (Subscription, error) {
	return Topic[T](t).Subscribe(b, handle)
}

// Lead has this process's senders call handle, in place of publishing, until resign is called.
func (t LeaderTopic[T]) Lead(b *Bus, handle func(T)) (resign func()) {
	return listenLocally(b, string(t), handle)
}
