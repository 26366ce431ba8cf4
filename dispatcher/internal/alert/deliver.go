package alert

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/broker"
)

const (
	// maxPause bounds, in intervals, the pause after a failure and the pause between digests of users.
	maxPause    = 60
	giveUpAfter = 24 * time.Hour
)

// deliverAll sends all that is due as one message, an interval or more after the last.
func (s *sender) deliverAll(ctx context.Context) {
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.alerter.grace, cancel) })()

	digests := digestPace{least: s.alerter.interval}
	backoff := s.alerter.interval
	// The pause comes first, so that what is raised together is sent together.
	for s.awaitAlerts(ctx) && broker.Sleep(ctx, s.alerter.interval) {
		due := s.due(s.alerter.now(), digests.next())
		if len(due) == 0 {
			continue
		}
		failed := send(finishing, s.alerter.current().Alerts.Webhook, compose(due))
		switch {
		case failed == nil:
		case failed.lasting:
			s.alerter.log.Error("the webhook refused alerts, which are dropped; check alerts.webhook", "alerts", len(due), "error", failed.cause)
		default:
			s.alerter.log.Warn("cannot deliver alerts; trying again", "alerts", len(due), "error", failed.cause)
			broker.Sleep(ctx, max(backoff, failed.retryAfter)-s.alerter.interval)
			backoff = min(2*backoff, maxPause*s.alerter.interval)
			continue
		}
		backoff = s.alerter.interval
		if slices.ContainsFunc(due, (*alert).aboutUser) {
			digests.sent(s.alerter.now())
		}
		s.finish(finishing, due)
	}
}

// awaitAlerts reports false if ctx ends while the outbox is empty.
func (s *sender) awaitAlerts(ctx context.Context) bool {
	for {
		s.outboxMu.Lock()
		waiting := len(s.outbox)
		s.outboxMu.Unlock()
		if waiting > 0 {
			return true
		}
		select {
		case <-s.claimed:
		case <-ctx.Done():
			return false
		}
	}
}

// due returns the alerts to send now, and drops those that have waited too long.
func (s *sender) due(now, nextDigest time.Time) (due []*alert) {
	s.outboxMu.Lock()
	defer s.outboxMu.Unlock()
	for key, al := range s.outbox {
		switch {
		case now.Sub(al.Due) > giveUpAfter:
			delete(s.outbox, key)
		case al.aboutBreaker() && now.Before(al.Due), al.aboutUser() && now.Before(nextDigest):
		default:
			due = append(due, al)
		}
	}
	return due
}

// finish records that alerts need no further delivery. One that was replaced meanwhile stays.
func (s *sender) finish(ctx context.Context, alerts []*alert) {
	for _, al := range alerts {
		key, done := al.key(), *al
		s.outboxMu.Lock()
		if s.outbox[key] == al {
			delete(s.outbox, key)
		}
		s.outboxMu.Unlock()

		done.Done = true
		data, err := json.Marshal(done)
		if err == nil {
			err = broker.Retry(ctx, func(ctx context.Context) error {
				if _, err := s.alerter.bucketOf(al).Update(ctx, key, data, al.revision); !broker.IsConflict(err) {
					return err
				}
				return nil
			})
		}
		if err != nil {
			s.alerter.log.Warn("cannot record that alerts were delivered; the next dispatcher may repeat them", "error", err)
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
	limit := maxPause * p.least
	if now.Sub(p.next()) > limit {
		p.pause = p.least
	} else {
		p.pause = min(2*p.pause, limit)
	}
	p.last = now
}
