// Package bus carries messages between roles, and names the subject of each kind.
package bus

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// Prefix starts every subject that Sluice uses for itself. None of them is exported to callers.
const Prefix = "_SLUICE."

// What is sent to whoever listens.
const (
	ProcessStatuses    = Topic[status.Process](Prefix + "presence")
	Heartbeats         = Topic[attempt.Heartbeat](Prefix + "beat")
	Outcomes           = Topic[attempt.Outcome](Prefix + "outcome")
	QueueCounts        = Topic[status.QueueCounts](Prefix + "load")
	DispatcherStatuses = Topic[status.Dispatcher](Prefix + "pulse")
	// Withdrawals names jobs that were ended from outside, for the worker that runs one to stop.
	Withdrawals = Topic[string](Prefix + "withdrawn")
	// RollCalls carries the active dispatcher's epoch. A worker answers a new one with a Beat.
	RollCalls = Topic[uint64](Prefix + "rollcall")
)

// What the active dispatcher answers.
const (
	AskQueueCounts = Question[struct{}, status.QueueCounts](Prefix + "ask.load")
	AskJobProgress = Question[string, status.JobProgress](Prefix + "ask.place")
	AskBalances    = Question[work.Owner, budget.Balances](Prefix + "ask.accounts")
	// AskCancel cancels the queued jobs of a target, and answers how many they were.
	AskCancel = Question[work.Selector, int](Prefix + "ask.cancel")
)

// What workers answer.
const (
	// AskRunning is answered only by the worker that runs the job.
	AskRunning = Question[string, bool](Prefix + "ask.running")
	// AskModels lists the models of the wildcard's provider, whose key only workers hold.
	AskModels = Question[struct{}, []string](Prefix + "ask.models")
)

// Grants is where a worker takes its grants.
func Grants(worker string) Topic[attempt.Grant] {
	return Topic[attempt.Grant](Prefix + "grant." + worker)
}

// Stops is where a worker hears that an attempt is no longer wanted.
func Stops(worker string) Topic[attempt.ID] {
	return Topic[attempt.ID](Prefix + "stop." + worker)
}

// Finishes is where those who wait on a stored result hear that it is there.
func Finishes(job string) Topic[struct{}] { return Topic[struct{}](Prefix + "done." + job) }

// A Topic is a subject that carries messages of one type.
type Topic[T any] string

// Publish sends a message. Delivery is not promised.
func (t Topic[T]) Publish(nc *nats.Conn, message T) error {
	data, err := json.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode for %s: %w", t, err)
	}
	return nc.Publish(string(t), data)
}

// Subscribe calls handle with each message, one at a time.
func (t Topic[T]) Subscribe(nc *nats.Conn, handle func(T)) (*nats.Subscription, error) {
	return nc.Subscribe(string(t), func(msg *nats.Msg) {
		if message, ok := decode[T](msg); ok {
			handle(message)
		}
	})
}

// A Question is a subject on which a Q is answered with an A.
type Question[Q, A any] string

// Ask returns the first answer.
func (q Question[Q, A]) Ask(ctx context.Context, nc *nats.Conn, question Q) (answer A, err error) {
	data, err := json.Marshal(question)
	if err != nil {
		return answer, fmt.Errorf("encode for %s: %w", q, err)
	}
	msg, err := nc.RequestWithContext(ctx, string(q), data)
	if err != nil {
		return answer, fmt.Errorf("ask %s: %w", q, err)
	}
	return answer, json.Unmarshal(msg.Data, &answer)
}

// Serve answers questions one at a time. It stays silent when handle returns false.
func (q Question[Q, A]) Serve(nc *nats.Conn, handle func(Q) (A, bool)) (*nats.Subscription, error) {
	return nc.Subscribe(string(q), func(msg *nats.Msg) {
		question, ok := decode[Q](msg)
		if !ok {
			return
		}
		if answer, ok := handle(question); ok {
			_ = Topic[A](msg.Reply).Publish(nc, answer) // the asker times out
		}
	})
}

func decode[T any](msg *nats.Msg) (message T, ok bool) {
	if err := json.Unmarshal(msg.Data, &message); err != nil {
		slog.Warn("dropped an unreadable message", "subject", msg.Subject, "error", err)
		return message, false
	}
	return message, true
}

// Subscriptions gathers a role's subscriptions, to check and end them together.
type Subscriptions struct {
	all []*nats.Subscription
	// Err is the first error that Add was given.
	Err error
}

// Add takes what Subscribe or Serve returned.
func (s *Subscriptions) Add(sub *nats.Subscription, err error) {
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
