package webhook

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func laneOf(events int) *lane {
	l := newLane(laneID{key: "shop"})
	l.aimAt(policy.Webhook{URL: "first"})
	for i := range events {
		l.add(store.StoredEvent{Name: fmt.Sprint(i), Seq: uint64(i), Stored: noon})
	}
	return l
}

// refuseFor fails every attempt for a while from noon, and returns when they were made and how many events expired.
func refuseFor(l *lane, span time.Duration) (attempts []time.Duration, expired int) {
	for at := time.Duration(0); at < span; at += reviewEvery {
		now := noon.Add(at)
		for l.takeExpired(now) != nil {
			expired++
		}
		for event := l.start(now); event != nil; event = l.start(now) {
			attempts = append(attempts, at)
			l.fail(now, event, 0)
		}
	}
	return attempts, expired
}

func TestAnEventIsTriedForADay(t *testing.T) {
	attempts, expired := refuseFor(laneOf(1), 25*time.Hour)
	if last := attempts[len(attempts)-1]; expired != 1 || last < 24*time.Hour-longestRetry || last >= 24*time.Hour {
		t.Errorf("%d expired, and the last attempt was after %s", expired, last)
	}
	if attempts[1] > firstRetry || len(attempts) > 400 {
		t.Errorf("%d attempts, the second after %s", len(attempts), attempts[1])
	}
}

func TestADeadReceiverGetsOneEventASecond(t *testing.T) {
	l := laneOf(100_000)
	attempts, _ := refuseFor(l, time.Minute)
	if len(attempts) > downAfter+60 || l.size() != 100_000 {
		t.Errorf("%d attempts in a minute, and %d events left", len(attempts), l.size())
	}
}

func TestRefusedEventsDoNotHoldUpANewOne(t *testing.T) {
	l := laneOf(50)
	refuseFor(l, time.Minute)
	l.add(store.StoredEvent{Name: "new", Seq: 50, Stored: noon})
	if next := l.start(noon.Add(time.Hour)); next.name != "new" {
		t.Errorf("event %s went first", next.name)
	}
}

func TestRetryAfterHoldsTheLaneUntilItsAddressChanges(t *testing.T) {
	l := laneOf(2)
	l.fail(noon, l.start(noon), retryAfter("120", noon))
	if l.start(noon.Add(119*time.Second)) != nil {
		t.Error("the receiver's rest was cut short")
	}
	l.aimAt(policy.Webhook{URL: "second"})
	first, second := l.start(noon), l.start(noon)
	if first == nil || second == nil {
		t.Error("the events wait although the address is new")
	}
}
