package webhook

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxKeyAttempts is how many events one key's receiver gets at once.
	maxKeyAttempts = 16
	// An event's wait doubles with each of its failures, from firstRetry up to longestRetry.
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// After downAfter failures in a row a receiver counts as down, and gets one event at a time, probeGap apart, until it takes one.
	downAfter = 8
	probeGap  = time.Second
)

// pending is what is remembered of an event between its attempts.
type pending struct {
	name    string
	seq     uint64
	expires time.Time
	tries   int32
	index   int32
}

var pendingOrder = &compact.Order[*pending]{
	Index:  func(p *pending) *int32 { return &p.index },
	Before: func(a, b *pending) bool { return a.seq < b.seq },
}

// laneID tells a key from a revoked one that had its name.
type laneID struct {
	key        string
	generation work.Generation
}

// A lane is one key's pending events, and what is known of its receiver. It does no I/O, and reads no clock.
type lane struct {
	laneID

	// waiting is ordered by when each event is due, in Unix nanoseconds. A new one is due at 0,
	// so that events which the receiver keeps refusing never stand in its way.
	waiting compact.Heap[int64, *pending]
	running int

	webhook   policy.Webhook // zero while the key has none
	failures  int            // in a row
	notBefore time.Time

	lastWarning, lastDropNotice time.Time
}

func newLane(id laneID) *lane {
	return &lane{laneID: id, waiting: compact.NewHeap[int64](pendingOrder)}
}

func (l *lane) add(event store.StoredEvent) {
	l.waiting.Set(&pending{name: event.Name, seq: event.Seq, expires: event.Stored.Add(store.EventLifetime)}, 0)
}

func (l *lane) size() int { return l.waiting.Len() + l.running }

// aimAt sets where the events go. A change may have mended what was wrong, so all are then due at once.
func (l *lane) aimAt(webhook policy.Webhook) {
	if webhook == l.webhook {
		return
	}
	l.webhook, l.failures, l.notBefore = webhook, 0, time.Time{}
	dueNow := compact.NewHeap[int64](pendingOrder)
	for l.waiting.Len() > 0 {
		dueNow.Set(l.takeFirst(), 0)
	}
	l.waiting = dueNow
}

func (l *lane) takeFirst() *pending {
	first, _ := l.waiting.First()
	l.waiting.Remove(first)
	return first
}

// takeExpired returns the next event in line if its time is up, and otherwise nil.
func (l *lane) takeExpired(now time.Time) *pending {
	if l.waiting.Len() == 0 {
		return nil
	}
	if first, _ := l.waiting.First(); now.Before(first.expires) {
		return nil
	}
	return l.takeFirst()
}

// start returns an event to attempt now, or nil. The attempt must end in done, postpone or fail.
func (l *lane) start(now time.Time) *pending {
	limit := maxKeyAttempts
	if l.failures >= downAfter {
		limit = 1
	}
	if l.waiting.Len() == 0 || l.running >= limit || l.webhook.URL == "" || now.Before(l.notBefore) {
		return nil
	}
	if _, due := l.waiting.First(); due > now.UnixNano() {
		return nil
	}
	l.running++
	return l.takeFirst()
}

// done ends an attempt whose event needs no other.
func (l *lane) done() { l.running-- }

// postpone ends an attempt, and has its event tried again later.
func (l *lane) postpone(now time.Time, event *pending) {
	l.running--
	wait := min(firstRetry<<min(event.tries, 16), longestRetry)
	event.tries++
	l.waiting.Set(event, now.Add(wait-rand.N(wait/4)).UnixNano())
}

// fail is postpone for an attempt that the receiver did not take. It may have asked for a rest.
func (l *lane) fail(now time.Time, event *pending, rest time.Duration) {
	l.postpone(now, event)
	l.failures++
	if l.failures >= downAfter {
		rest = max(rest, probeGap)
	}
	if until := now.Add(rest); until.After(l.notBefore) {
		l.notBefore = until
	}
}
