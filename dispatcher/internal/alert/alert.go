// Package alert tells a Slack-compatible webhook about budgets and breakers.
//
// An alert is raised in memory, claimed in a KV bucket, delivered, and then marked as done there.
// So it is sent once across processes and restarts, or twice if a crash falls between the last two steps.
package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	bucketName = "SLUICE_ALERTS"
	// recordTTL outlasts the longest day.
	recordTTL = 48 * time.Hour
	format    = 1

	// maxUserAlerts bounds a day's alerts about users, whose number callers choose.
	maxUserAlerts = 20_000
	// maxBacklog bounds the alerts that wait to be claimed, and those that wait to be delivered.
	maxBacklog = 50_000
)

// Alerter raises and delivers alerts. It is safe for concurrent use, and only Run blocks.
type Alerter struct {
	kv      jetstream.KeyValue
	current func() *policy.Policy
	log     *slog.Logger
	// interval is the shortest time between messages. Every other pause is a multiple of it.
	interval time.Duration
	// grace lets a delivery that is under way be finished and recorded after a term ends, so that the next does not repeat it.
	grace  time.Duration
	now    func() time.Time
	raised signal

	mu    sync.Mutex
	days  map[string]*day
	inbox []*alert // not yet claimed, oldest first
}

// day is what has been raised on one day.
type day struct {
	crossings map[crossing]bool
	users     int
}

// A signal wakes one goroutine.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open creates the bucket if it is missing. Current returns the policy in force.
func Open(ctx context.Context, conn *broker.Conn, current func() *policy.Policy, log *slog.Logger) (*Alerter, error) {
	a := &Alerter{
		current:  current,
		log:      log,
		interval: time.Second,
		grace:    time.Second,
		now:      time.Now,
		raised:   make(signal, 1),
		days:     map[string]*day{},
	}
	cfg := jetstream.KeyValueConfig{Bucket: bucketName, TTL: recordTTL, Storage: jetstream.FileStorage, Replicas: conn.Replicas}
	err := broker.Retry(ctx, func(ctx context.Context) (err error) {
		a.kv, err = conn.JS.KeyValue(ctx, bucketName)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			a.kv, err = conn.JS.CreateKeyValue(ctx, cfg)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", bucketName, err)
	}
	return a, nil
}
