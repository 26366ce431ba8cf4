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

// A term is one call of Run.
type term struct {
	*Alerter

	breakers map[string]time.Time // when each model's latest alert was or is due
	claimed  signal

	outboxMu sync.Mutex
	outbox   map[string]*alert // claimed and not yet delivered, by key
}

// Run claims and delivers alerts, starting with what earlier terms left undelivered, until ctx ends.
// Only the active dispatcher runs it. It may be called again once it has returned.
func (a *Alerter) Run(ctx context.Context) {
	t := &term{Alerter: a, breakers: map[string]time.Time{}, claimed: make(signal, 1), outbox: map[string]*alert{}}
	var stored []*alert
	err := broker.Retry(ctx, func(context.Context) (err error) {
		stored, err = a.readAll(ctx)
		return err
	})
	if err == nil {
		t.inherit(stored)
		var wg sync.WaitGroup
		wg.Go(func() { t.deliverAll(ctx) })
		t.claimAll(ctx)
		wg.Wait()
	}
	// By a later term, these would be old news.
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inbox = slices.DeleteFunc(a.inbox, (*alert).aboutBreaker)
}

func (a *Alerter) readAll(ctx context.Context) (stored []*alert, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	watcher, err := a.kv.WatchAll(ctx, jetstream.IgnoreDeletes())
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
	if al.Format > format {
		err = errors.New("it was stored by a newer version of Sluice; upgrade this process")
	}
	if err != nil {
		a.log.Error("skipped a stored alert", "error", err)
		return nil
	}
	return al
}

// inherit takes over from earlier terms.
func (t *term) inherit(stored []*alert) {
	known := map[crossing]bool{}
	for _, al := range stored {
		if !al.aboutBreaker() {
			known[al.Crossing] = true
		} else if al.Due.After(t.breakers[al.Model]) {
			t.breakers[al.Model] = al.Due
		}
		t.post(al)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range known {
		t.dayLocked(c.Day).note(c)
	}
	t.inbox = slices.DeleteFunc(t.inbox, func(al *alert) bool { return known[al.Crossing] })
}

// claimAll leaves an alert in the inbox until it is claimed, so that the end of a term loses none.
func (t *term) claimAll(ctx context.Context) {
	for {
		t.mu.Lock()
		waiting := slices.Clone(t.inbox)
		t.mu.Unlock()
		for _, al := range waiting {
			if t.claim(ctx, *al) != nil {
				return
			}
			t.mu.Lock()
			t.inbox[0] = nil
			t.inbox = t.inbox[1:]
			t.mu.Unlock()
		}
		select {
		case <-t.raised:
		case <-ctx.Done():
			return
		}
	}
}

func (t *term) claim(ctx context.Context, al alert) error {
	settings := t.current().Alerts
	al.Done = settings.Webhook == ""
	if al.aboutBreaker() {
		al.Due = t.nextTurn(al.Model, al.Due, settings.Cooldown)
	}
	data, err := json.Marshal(al)
	if err != nil {
		return err
	}
	told := false
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		if al.aboutBreaker() { // it replaces one that waits for the same turn
			al.revision, err = t.kv.Put(ctx, al.key(), data)
			return err
		}
		if al.revision, err = t.kv.Update(ctx, al.key(), data, 0); !broker.IsConflict(err) {
			return err
		}
		// Either an earlier try took effect, or an earlier term wrote late. Neither delivers it any more.
		entry, err := t.kv.Get(ctx, al.key())
		if err == nil {
			first := t.decode(entry)
			al.revision, told = entry.Revision(), first == nil || first.Done
		}
		return err
	})
	if err == nil && !told {
		t.log.Warn("alert", "text", al.sentence(quoted))
		t.post(&al)
	}
	return err
}

// nextTurn returns when a change of a model's breaker may be told.
func (t *term) nextTurn(model string, now time.Time, cooldown time.Duration) time.Time {
	maps.DeleteFunc(t.breakers, func(_ string, due time.Time) bool { return now.Sub(due) >= cooldown })
	switch last, cooling := t.breakers[model]; {
	case !cooling:
		t.breakers[model] = now
	case !now.Before(last):
		t.breakers[model] = last.Add(cooldown)
	}
	return t.breakers[model]
}

// post puts a claimed alert in the outbox. A full one still takes the few that are about the system or a key.
func (t *term) post(al *alert) {
	t.outboxMu.Lock()
	defer t.outboxMu.Unlock()
	if al.Done || len(t.outbox) >= maxBacklog && (al.aboutUser() || al.aboutBreaker()) {
		return
	}
	t.outbox[al.key()] = al
	t.claimed.send()
}
