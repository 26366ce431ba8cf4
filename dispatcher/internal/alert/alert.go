// Package alert tells a Slack-compatible webhook about budgets and breakers.
//
// An alert is raised in memory, claimed in a KV bucket, delivered, and then marked as done there.
// So it is told once across processes and restarts, or twice if a crash falls between the last two steps.
package alert

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	bucketName = "SLUICE_ALERTS"
	// remember outlasts the longest day.
	remember = 48 * time.Hour
	format   = 1

	// maxUserAlerts bounds a day's alerts about users, whose number callers choose.
	maxUserAlerts = 20_000
	// maxBacklog bounds the alerts that wait to be claimed, and those that wait to be delivered.
	maxBacklog = 50_000
)

// An alert is about either a budget or a breaker. It is stored.
type alert struct {
	Format int       `json:"v"`
	Due    time.Time `json:"due"`
	Done   bool      `json:"done,omitempty"`

	Crossing crossing     `json:"crossing,omitzero"`
	Spent    policy.Money `json:"spent,omitempty"`
	Total    policy.Money `json:"total,omitempty"` // spent by the whole system

	Model  string              `json:"model,omitempty"`
	State  status.BreakerState `json:"state,omitempty"`
	Reason string              `json:"reason,omitempty"`

	revision uint64
}

// A crossing is what is told only once. A budget whose amount was changed is a new budget.
type crossing struct {
	Day   string       `json:"day"`
	Scope budget.Scope `json:"scope"`
	Owner work.Owner   `json:"owner,omitzero"`
	Limit policy.Money `json:"limit"`
	Level float64      `json:"level"` // a fraction of Limit
}

// Levels that are not thresholds.
const (
	exhausted = 1.0
	// muted is the notice that a day has had its maxUserAlerts.
	muted = -1.0
)

func (al *alert) aboutBreaker() bool { return al.State != "" }
func (al *alert) aboutUser() bool    { return al.Crossing.Scope == budget.User }

// key hashes names, which may hold any character.
func (al *alert) key() string {
	if al.aboutBreaker() {
		return fmt.Sprintf("breaker.%x.%d", sha256.Sum256([]byte(al.Model)), al.Due.UnixNano())
	}
	c := al.Crossing
	name := fmt.Appendf(nil, "%q %q %d %g", c.Owner.Key, c.Owner.User, int64(c.Limit), c.Level)
	return fmt.Sprintf("%s.%s.%x", c.Scope, c.Day, sha256.Sum256(name))
}

// Alerter raises and delivers alerts. It is safe for concurrent use, and only Run blocks.
type Alerter struct {
	kv      jetstream.KeyValue
	current func() *policy.Policy
	log     *slog.Logger
	// interval is the least time between messages. Every other pause is a multiple of it.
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
	cfg := jetstream.KeyValueConfig{Bucket: bucketName, TTL: remember, Storage: jetstream.FileStorage, Replicas: conn.Replicas}
	err := broker.Retry(ctx, func(ctx context.Context) (err error) {
		if a.kv, err = conn.JS.KeyValue(ctx, bucketName); errors.Is(err, jetstream.ErrBucketNotFound) {
			a.kv, err = conn.JS.CreateKeyValue(ctx, cfg)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", bucketName, err)
	}
	return a, nil
}

// Spent raises an alert for each threshold that the accounts have reached. An empty tier skips the user's budget.
func (a *Alerter) Spent(now time.Time, o work.Owner, tier string, accounts budget.Balances) {
	a.Exhausted(now, o, tier, "", accounts)
}

// Exhausted is Spent for a job that was refused or parked because the budget of a scope could not pay for it.
func (a *Alerter) Exhausted(now time.Time, o work.Owner, tier string, scope budget.Scope, accounts budget.Balances) {
	p := a.current()
	check := func(c crossing, account budget.Balance) {
		if c.Limit <= 0 {
			return
		}
		reach := func(level float64) {
			c.Day, c.Level = p.Budget.Day(now), level
			a.raise(alert{Due: now, Crossing: c, Spent: account.Spent, Total: accounts.System.Spent})
		}
		for _, level := range p.Alerts.Thresholds {
			if float64(account.Spent)/float64(c.Limit) >= level {
				reach(level)
			}
		}
		if c.Scope == scope || account.Spent >= c.Limit {
			reach(exhausted)
		}
	}
	check(crossing{Scope: budget.System, Limit: p.Budget.Daily}, accounts.System)
	if key := p.Keys[o.Key]; key != nil {
		check(crossing{Scope: budget.Key, Owner: work.Owner{Key: o.Key}, Limit: key.DailyBudget}, accounts.Key)
	}
	if t := p.Tier(tier); tier != "" && t != nil {
		check(crossing{Scope: budget.User, Owner: o, Limit: t.DailyBudget}, accounts.User)
	}
}

// Breaker raises an alert about a breaker's new state.
// Within the cooldown of the model's last alert, only the latest state is told, when that ends.
func (a *Alerter) Breaker(now time.Time, model string, state status.BreakerState, reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queueLocked(alert{Due: now, Model: model, State: state, Reason: clip(reason, maxReason)})
}

func (a *Alerter) raise(al alert) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.dayLocked(al.Crossing.Day)
	if d.crossings[al.Crossing] {
		return
	}
	if al.aboutUser() && d.users >= maxUserAlerts {
		al.Crossing = crossing{Day: al.Crossing.Day, Scope: budget.System, Level: muted}
	}
	if !d.crossings[al.Crossing] && a.queueLocked(al) {
		d.note(al.Crossing)
	}
}

func (a *Alerter) queueLocked(al alert) bool {
	if len(a.inbox) >= maxBacklog {
		return false
	}
	queued := al // so that only a queued alert goes to the heap
	queued.Format = format
	a.inbox = append(a.inbox, &queued)
	a.raised.send()
	return true
}

// dayLocked returns the record of a day. Starting one forgets those before the day before.
func (a *Alerter) dayLocked(date string) *day {
	if a.days[date] == nil {
		start, _ := time.Parse(time.DateOnly, date) // it was made in this form
		yesterday := start.AddDate(0, 0, -1).Format(time.DateOnly)
		maps.DeleteFunc(a.days, func(date string, _ *day) bool { return date < yesterday })
		a.days[date] = &day{crossings: map[crossing]bool{}}
	}
	return a.days[date]
}

func (d *day) note(c crossing) {
	if !d.crossings[c] && c.Scope == budget.User {
		d.users++
	}
	d.crossings[c] = true
}
