// Package webhook delivers the store's events to their keys' webhooks, signed as Standard Webhooks.
//
// The active dispatcher alone sends. An event stays in the store until a receiver has taken it, so the
// next dispatcher goes on with whatever is left. Each key has a lane of its own, and waits for no other.
package webhook

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxPending bounds the events of all keys together. Beyond it, the key that has the most loses one.
	maxPending = 250_000
	// maxAttempts bounds the connections in use. Beyond it, each key still gets one.
	maxAttempts = 256
	// reviewEvery is how often the lanes look for events that have come due.
	reviewEvery = 250 * time.Millisecond
	// logEvery is how often one key's trouble is logged.
	logEvery = time.Minute
	// removeGrace lets a delivery be recorded although the sender is stopping, or the next would repeat it.
	removeGrace = 500 * time.Millisecond
)

// Config is what the sender works with.
type Config struct {
	Jobs    *store.Jobs
	Control *control.Control
	Now     func() time.Time // by the store's clock, which dates the events
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// sender's fields belong to the goroutine of run. Attempts report to it through outcomes.
type sender struct {
	Config

	client     *http.Client
	maxPending int
	lanes      map[laneID]*lane
	known      map[string]bool // the names of the lanes' events
	running    int
	outcomes   chan outcome
	tasks      sync.WaitGroup
}

// outcome is how an attempt ended.
type outcome struct {
	lane  *lane
	event *pending
	// posted says that err is the receiver's. Otherwise it is the store's, and the event was not sent.
	posted bool
	err    error
}

// Send delivers events until ctx ends. It reads nothing from the store until some key has a webhook.
func Send(ctx context.Context, cfg Config) {
	for {
		changed := cfg.Control.Changed()
		keys := slices.Collect(maps.Values(cfg.Control.State().Policy.Keys))
		if slices.ContainsFunc(keys, func(key *policy.Key) bool { return key.Webhook != nil }) {
			newSender(cfg).run(ctx)
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func newSender(cfg Config) *sender {
	return &sender{
		Config: cfg, client: newClient(), maxPending: maxPending,
		lanes: map[laneID]*lane{}, known: map[string]bool{}, outcomes: make(chan outcome),
	}
}

func (s *sender) run(ctx context.Context) {
	defer s.Metrics.WebhookPending.Reset()
	defer s.client.CloseIdleConnections()
	defer s.tasks.Wait()
	arrivals := make(chan store.StoredEvent)
	s.tasks.Go(func() { s.Jobs.FollowEvents(ctx, func(event store.StoredEvent) { hand(ctx, arrivals, event) }) })
	review := time.NewTicker(reviewEvery)
	defer review.Stop()
	for {
		select {
		case event := <-arrivals:
			s.serve(ctx, s.add(ctx, event))
		case o := <-s.outcomes:
			s.record(o)
			s.serve(ctx, o.lane)
		case <-review.C:
			for _, l := range s.lanes {
				if l.size() > 0 {
					s.serve(ctx, l)
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

func hand[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

// add puts an event in its lane, unless it is there, and returns the lane.
func (s *sender) add(ctx context.Context, event store.StoredEvent) *lane {
	id := laneID{event.Key, event.KeyGeneration}
	l := s.lanes[id]
	if l == nil {
		l = newLane(id)
		s.lanes[id] = l
		s.Metrics.WebhookDropped.WithLabelValues(id.key) // so that its first rise shows
	}
	if !s.known[event.Name] {
		s.known[event.Name] = true
		l.add(event)
	}
	if len(s.known) > s.maxPending {
		longest := slices.MaxFunc(slices.Collect(maps.Values(s.lanes)), func(a, b *lane) int { return a.waiting.Len() - b.waiting.Len() })
		first := longest.takeFirst()
		s.drop(longest, first, "too many are pending")
		_ = s.Jobs.RemoveEvent(ctx, first.seq) // it fails only once ctx has ended
	}
	return l
}

// serve starts all that a lane may start. A key that has no webhook keeps its events, since that may be a slip or old news.
func (s *sender) serve(ctx context.Context, l *lane) {
	state, now := s.Control.State(), s.Now()
	generation := state.Generations[l.key]
	if generation > l.generation { // the key is revoked, and its events are left to expire
		for l.waiting.Len() > 0 {
			delete(s.known, l.takeFirst().name)
		}
	}
	var webhook policy.Webhook
	if key := state.Policy.Keys[l.key]; key != nil && key.Webhook != nil && generation == l.generation {
		webhook = *key.Webhook
	}
	l.aimAt(webhook)
	for {
		if expired := l.takeExpired(now); expired != nil {
			s.drop(l, expired, "a day has passed")
			continue
		}
		if l.running > 0 && s.running >= maxAttempts {
			break
		}
		event := l.start(now)
		if event == nil {
			break
		}
		s.running++
		s.tasks.Go(func() {
			posted, err := s.attempt(ctx, webhook, event.name)
			if ctx.Err() == nil {
				hand(ctx, s.outcomes, outcome{l, event, posted, err})
			}
		})
	}
	s.Metrics.WebhookPending.WithLabelValues(l.key).Set(float64(l.size()))
}

// attempt tries once to deliver an event, and removes it from the store if that succeeds.
func (s *sender) attempt(ctx context.Context, to policy.Webhook, name string) (posted bool, err error) {
	event, err := s.Jobs.EventToSend(ctx, name)
	// As a rule a job's result is only a moment behind its event.
	for pause := 2 * time.Millisecond; errors.Is(err, store.ErrEventEarly) && pause < reviewEvery && broker.Sleep(ctx, pause); pause *= 4 {
		event, err = s.Jobs.EventToSend(ctx, name)
	}
	if err != nil {
		return false, err
	}
	if err := post(ctx, s.client, to, event, time.Now()); err != nil {
		return true, err
	}
	removing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(removeGrace, cancel) })()
	_ = s.Jobs.RemoveEvent(removing, event.Seq) // or the next sender repeats the event, under the same id
	return true, nil
}

func (s *sender) record(o outcome) {
	l, now := o.lane, s.Now()
	s.running--
	switch {
	case o.err == nil:
		s.Metrics.WebhookAttempts.WithLabelValues(l.key, "delivered").Inc()
		if l.failures >= downAfter {
			s.Log.Info("a key's webhook takes events again", "key", l.key, "pending", l.size()-1)
		}
		l.failures = 0
		fallthrough
	case errors.Is(o.err, store.ErrEventGone):
		l.done()
		delete(s.known, o.event.name)
	case !o.posted:
		l.postpone(now, o.event)
	default:
		s.Metrics.WebhookAttempts.WithLabelValues(l.key, "failed").Inc()
		var rest time.Duration
		if refused, ok := errors.AsType[*refusal](o.err); ok {
			rest = refused.retryAfter
		}
		l.fail(now, o.event, rest)
		if now.Sub(l.lastWarning) >= logEvery {
			l.lastWarning = now
			s.Log.Warn("cannot deliver to a key's webhook; trying again", "key", l.key, "pending", l.size(), "error", o.err)
		}
	}
}

// drop gives up on an event that has been taken out of its lane.
func (s *sender) drop(l *lane, event *pending, why string) {
	delete(s.known, event.name)
	s.Metrics.WebhookDropped.WithLabelValues(l.key).Inc()
	if now := s.Now(); now.Sub(l.lastDropNotice) >= logEvery {
		l.lastDropNotice = now
		s.Log.Error("dropping events that a key's webhook has not taken", "key", l.key, "reason", why, "pending", l.size())
	}
}
