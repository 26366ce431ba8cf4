package bus

import "fmt"

// A Subscription delivers messages until it is ended.
type Subscription interface{ Unsubscribe() error }

// Subscriptions gathers a role's subscriptions, to check and end them together.
type Subscriptions struct {
	all []Subscription
	// Err is the first error that Add was given.
	Err error
}

// Add takes what Subscribe or Serve returned.
func (s *Subscriptions) Add(sub Subscription, err error) {
	if err == nil {
		s.all = append(s.all, sub)
	} else if s.Err == nil {
		s.Err = fmt.Errorf("subscribe: %w", err)
	}
}

// Close ends them all.
func (s *Subscriptions) Close() {
	for _, sub := range s.all {
		_ = sub.Unsubscribe() // fails only if it has ended already
	}
}
