// Package alert tells a Slack-compatible webhook about budgets, breakers, floods and lost data.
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
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	bucketName = "SLUICE_ALERTS"
	// recordTTL outlasts the longest day.
	recordTTL = 48 * time.Hour
	// Alerts about months have a bucket of their own, whose records outlast the longest month.
	monthlyBucketName = "SLUICE_ALERTS_MONTHLY"
	monthlyRecordTTL  = 33 * 24 * time.Hour
	// Only alerts about losses and floods have the later formats, so that a process that cannot word them skips those alone.
	format, lossFormat, floodFormat = 1, 2, 3

	// maxUserAlerts bounds the alerts about users' budgets of one day or month, whose number callers choose.
	maxUserAlerts = 20_000
	// maxBacklog bounds the alerts that wait to be claimed, and those that wait to be delivered.
	maxBacklog = 50_000
)

// Alerter raises and delivers alerts. It is safe for concurrent use, and only Run blocks.
type Alerter struct {
	kv, monthlyKV jetstream.KeyValue
	current       func() *policy.Policy
	log           *slog.Logger
	// interval is the shortest time between messages. Every other pause is a multiple of it.
	interval time.Duration
	// grace lets a delivery that is under way be finished and recorded after a term ends, so that the next does not repeat it.
	grace  time.Duration
	now    func() time.Time
	raised signal

	mu      sync.Mutex
	periods map[string]*period // by name
	floods  map[work.Owner]episode
	inbox   []*alert // not yet claimed, oldest first
}

// period is what has been raised about the budgets of one day or month.
type period struct {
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

// Open creates the buckets if they are missing. Current returns the policy in force.
func Open(ctx context.Context, conn *broker.Conn, current func() *policy.Policy, log *slog.Logger) (_ *Alerter, err error) {
	a := &Alerter{
		current:  current,
		log:      log,
		interval: time.Second,
		grace:    time.Second,
		now:      time.Now,
		raised:   make(signal, 1),
		floods:   map[work.Owner]episode{},
		periods:  map[string]*period{},
	}
	a.kv, err = openBucket(ctx, conn, bucketName, recordTTL)
	if err != nil {
		return nil, err
	}
	a.monthlyKV, err = openBucket(ctx, conn, monthlyBucketName, monthlyRecordTTL)
	if err != nil {
		return nil, err
	}
	return a, nil
}

func openBucket(ctx context.Context, conn *broker.Conn, name string, ttl time.Duration) (kv jetstream.KeyValue, err error) {
	cfg := jetstream.KeyValueConfig{Bucket: name, TTL: ttl, Storage: jetstream.FileStorage, Replicas: conn.Replicas}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		kv, err = conn.JS.KeyValue(ctx, name)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			kv, err = conn.JS.CreateKeyValue(ctx, cfg)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", name, err)
	}
	return kv, nil
}

func (a *Alerter) bucketOf(al *alert) jetstream.KeyValue {
	if al.Crossing.period() == budget.Monthly {
		return a.monthlyKV
	}
	return a.kv
}
