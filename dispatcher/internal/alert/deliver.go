package alert

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/broker"
)

const (
	// longestPause bounds, in intervals, the pause after a failure and the pause between digests of users.
	longestPause = 60
	giveUpAfter  = 24 * time.Hour
)

// deliverAll sends all that is due as one message, an interval or more after the last.
func (t *term) deliverAll(ctx context.Context) {
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(t.grace, cancel) })()

	digests := digestPace{least: t.interval}
	backoff := t.interval
	// The pause comes first, so that what is raised together is told together.
	for t.awaitAlerts(ctx) && broker.Sleep(ctx, t.interval) {
		due := t.due(t.now(), digests.next())
		if len(due) == 0 {
			continue
		}
		failed := send(finishing, t.current().Alerts.Webhook, compose(due))
		switch {
		case failed == nil:
		case failed.lasting:
			t.log.Error("the webhook refused alerts, which are dropped; check alerts.webhook", "alerts", len(due), "error", failed.cause)
		default:
			t.log.Warn("cannot deliver alerts; trying again", "alerts", len(due), "error", failed.cause)
			broker.Sleep(ctx, max(backoff, failed.retryAfter)-t.interval)
			backoff = min(2*backoff, longestPause*t.interval)
			continue
		}
		backoff = t.interval
		if slices.ContainsFunc(due, (*alert).aboutUser) {
			digests.sent(t.now())
		}
		t.finish(finishing, due)
	}
}

// awaitAlerts reports false if ctx ends while the outbox is empty.
func (t *term) awaitAlerts(ctx context.Context) bool {
	for {
		t.outboxMu.Lock()
		waiting := len(t.outbox)
		t.outboxMu.Unlock()
		if waiting > 0 {
			return true
		}
		select {
		case <-t.claimed:
		case <-ctx.Done():
			return false
		}
	}
}

// due returns the alerts to send now, and drops those that have waited too long.
func (t *term) due(now, nextDigest time.Time) (due []*alert) {
	t.outboxMu.Lock()
	defer t.outboxMu.Unlock()
	for key, al := range t.outbox {
		switch {
		case now.Sub(al.Due) > giveUpAfter:
			delete(t.outbox, key)
		case al.aboutBreaker() && now.Before(al.Due), al.aboutUser() && now.Before(nextDigest):
		default:
			due = append(due, al)
		}
	}
	return due
}

// finish records that alerts need no further delivery. One that was replaced meanwhile stays.
func (t *term) finish(ctx context.Context, alerts []*alert) {
	for _, al := range alerts {
		key, done := al.key(), *al
		t.outboxMu.Lock()
		if t.outbox[key] == al {
			delete(t.outbox, key)
		}
		t.outboxMu.Unlock()

		done.Done = true
		data, err := json.Marshal(done)
		if err == nil {
			err = broker.Retry(ctx, func(ctx context.Context) error {
				if _, err := t.kv.Update(ctx, key, data, al.revision); !broker.IsConflict(err) {
					return err
				}
				return nil
			})
		}
		if err != nil {
			t.log.Warn("cannot record that alerts were delivered; the next dispatcher may repeat them", "error", err)
			return
		}
	}
}

// digestPace spaces out the messages about users: the pause doubles for as long as more keep coming.
type digestPace struct {
	least, pause time.Duration
	last         time.Time
}

func (p *digestPace) next() time.Time { return p.last.Add(p.pause) }

func (p *digestPace) sent(now time.Time) {
	longest := longestPause * p.least
	if now.Sub(p.next()) > longest {
		p.pause = p.least
	} else {
		p.pause = min(2*p.pause, longest)
	}
	p.last = now
}
