package alert

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// A sender claims and delivers alerts during one term of the dispatcher.
type sender struct {
	alerter *Alerter

	breakers map[string]time.Time // when each model's latest alert was or is due
	claimed  signal

	outboxMu sync.Mutex
	outbox   map[string]*alert // claimed and not yet delivered, by key
}

// Run claims and delivers alerts, starting with what earlier terms left undelivered, until ctx ends.
// Only the active dispatcher runs it. It may be called again once it has returned.
func (a *Alerter) Run(ctx context.Context) {
	s := &sender{alerter: a, breakers: map[string]time.Time{}, claimed: make(signal, 1), outbox: map[string]*alert{}}
	var stored []*alert
	err := broker.Retry(ctx, func(context.Context) (err error) {
		daily, err := a.readAll(ctx, a.kv)
		if err != nil {
			return err
		}
		stored, err = a.readAll(ctx, a.monthlyKV)
		stored = append(stored, daily...)
		return err
	})
	if err == nil {
		s.inherit(stored)
		var wg sync.WaitGroup
		wg.Go(func() { s.deliverAll(ctx) })
		s.claimAll(ctx)
		wg.Wait()
	}
	// By a later term, these would be old news.
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inbox = slices.DeleteFunc(a.inbox, (*alert).aboutBreaker)
}

func (a *Alerter) readAll(ctx context.Context, kv jetstream.KeyValue) (stored []*alert, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	watcher, err := kv.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	// The end of ctx stops the watcher, which closes its channel once it is drained.
	complete := false
	for entry := range watcher.Updates() {
		if entry == nil {
			complete = true
			cancel()
		} else if al := a.decode(entry); al != nil && !complete {
			stored = append(stored, al)
		}
	}
	if !complete {
		return nil, errors.New("the list of alerts was cut short")
	}
	return stored, nil
}

// decode returns nil for an alert that this version cannot deliver.
func (a *Alerter) decode(entry jetstream.KeyValueEntry) *alert {
	al := &alert{revision: entry.Revision()}
	err := json.Unmarshal(entry.Value(), al)
	if al.Format > floodFormat {
		err = errors.New("it was stored by a newer version of Sluice; upgrade this process")
	}
	if err != nil {
		a.log.Error("skipped a stored alert", "error", err)
		return nil
	}
	return al
}

// inherit takes over from earlier terms.
func (s *sender) inherit(stored []*alert) {
	known := map[crossing]bool{}
	for _, al := range stored {
		if !al.aboutBreaker() {
			known[al.Crossing] = true
		} else if al.Due.After(s.breakers[al.topic()]) {
			s.breakers[al.topic()] = al.Due
		}
		s.post(al)
	}
	s.alerter.mu.Lock()
	defer s.alerter.mu.Unlock()
	for c := range known {
		s.alerter.periodLocked(c.Day).note(c)
	}
	s.alerter.inbox = slices.DeleteFunc(s.alerter.inbox, func(al *alert) bool { return known[al.Crossing] })
}

// claimAll leaves an alert in the inbox until it is claimed, so that the end of a term loses none.
func (s *sender) claimAll(ctx context.Context) {
	for {
		s.alerter.mu.Lock()
		waiting := slices.Clone(s.alerter.inbox)
		s.alerter.mu.Unlock()
		for _, al := range waiting {
			if err := s.claim(ctx, *al); err != nil {
				return
			}
			s.alerter.mu.Lock()
			s.alerter.inbox[0] = nil
			s.alerter.inbox = s.alerter.inbox[1:]
			s.alerter.mu.Unlock()
		}
		select {
		case <-s.alerter.raised:
		case <-ctx.Done():
			return
		}
	}
}

// claim stores an alert, and puts it in the outbox unless an earlier term has delivered it.
func (s *sender) claim(ctx context.Context, al alert) error {
	settings := s.alerter.current().Alerts
	al.Done = settings.Webhook == ""
	if al.aboutBreaker() {
		al.Due = s.nextTurn(al.topic(), al.Due, settings.Cooldown)
	}
	data, err := json.Marshal(al)
	if err != nil {
		return err
	}
	delivered := false
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		if al.aboutBreaker() { // it replaces one that waits for the same turn
			al.revision, err = s.alerter.kv.Put(ctx, al.key(), data)
			return err
		}
		al.revision, err = s.alerter.bucketOf(&al).Update(ctx, al.key(), data, 0)
		if !broker.IsConflict(err) {
			return err
		}
		// Either an earlier try took effect, or an earlier term wrote late. Neither delivers it any more.
		entry, err := s.alerter.bucketOf(&al).Get(ctx, al.key())
		if err == nil {
			first := s.alerter.decode(entry)
			al.revision, delivered = entry.Revision(), first == nil || first.Done
		}
		return err
	})
	if err == nil && !delivered {
		s.alerter.log.Warn("alert", "text", al.sentence(quoted))
		s.post(&al)
	}
	return err
}

// nextTurn returns when a change of a model's breaker may be delivered.
func (s *sender) nextTurn(model string, now time.Time, cooldown time.Duration) time.Time {
	maps.DeleteFunc(s.breakers, func(_ string, due time.Time) bool { return now.Sub(due) >= cooldown })
	switch last, cooling := s.breakers[model]; {
	case !cooling:
		s.breakers[model] = now
	case !now.Before(last):
		s.breakers[model] = last.Add(cooldown)
	}
	return s.breakers[model]
}

// post puts a claimed alert in the outbox. A full one still takes the few that are about the system, a team or a key.
func (s *sender) post(al *alert) {
	s.outboxMu.Lock()
	defer s.outboxMu.Unlock()
	if al.Done || len(s.outbox) >= maxBacklog && (al.aboutUser() || al.aboutBreaker()) {
		return
	}
	s.outbox[al.key()] = al
	s.claimed.send()
}
