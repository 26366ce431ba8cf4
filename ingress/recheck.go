package ingress

import (
	"sync"
	"time"
)

const (
	// Rechecks take turns recheckGap apart, after a burst of recheckBurst. None waits longer than maxRecheckDelay for its turn.
	recheckGap      = 25 * time.Millisecond
	recheckBurst    = 200
	maxRecheckDelay = 2 * time.Minute
)

// recheckPace spaces out the reads by which waiting callers make sure that they have missed no message.
// A few callers are checked as often as they like, and thousands cost hardly more.
type recheckPace struct {
	mu       sync.Mutex
	lastTurn time.Time
}

// takeTurn returns how long a recheck that is due must wait.
func (p *recheckPace) takeTurn(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := min(max(p.lastTurn.Sub(now), -recheckBurst*recheckGap)+recheckGap, maxRecheckDelay)
	p.lastTurn = now.Add(wait)
	return max(0, together(now, wait, time.Second))
}

// together shortens a wait to end on a whole step of the clock. Waking an idle process costs more
// than what it wakes for, so thousands of timers are far cheaper if they fire in groups.
func together(now time.Time, wait, step time.Duration) time.Duration {
	return now.Add(wait).Truncate(step).Sub(now)
}

// A recheckTimer fires when a recheck is due, and again when it has its turn.
type recheckTimer struct {
	*time.Timer

	pace    *recheckPace
	hasTurn bool
}

func (p *recheckPace) newTimer(dueIn time.Duration) recheckTimer {
	return recheckTimer{Timer: time.NewTimer(dueIn), pace: p}
}

func (t *recheckTimer) dueIn(d time.Duration) {
	t.hasTurn = false
	t.Reset(d)
}

// waitsForTurn is called when the timer has fired. If it returns true, the timer fires again within maxDelay.
func (t *recheckTimer) waitsForTurn(maxDelay time.Duration) bool {
	if t.hasTurn || maxDelay <= 0 {
		return false
	}
	delay := min(t.pace.takeTurn(time.Now()), maxDelay)
	if delay > 0 {
		t.hasTurn = true
		t.Reset(delay)
	}
	return t.hasTurn
}
