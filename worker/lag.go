package worker

import (
	"sync"
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

const (
	// freeLag is how late a call may be without holding back those after it.
	freeLag = 10 * time.Millisecond
	// maxLag leaves a call that is held back enough of its grant to wake up in.
	maxLag = 30 * time.Millisecond
	// lagRecovery is how much time passes for each unit of lag that is made up: calls run 4% above their pace meanwhile.
	lagRecovery = 25
)

// A lag spreads paced calls that are late. Were the calls after a late one to leave on time, they would all arrive
// together. So they leave nearly as late, and the delay is made up slowly. Times are on the worker's clock.
type lag struct {
	mu sync.Mutex
	// over is the turn by which the delay is made up.
	over time.Duration
}

// note takes account of how late a grant is by now.
func (l *lag) note(now time.Duration, grant attempt.Grant) {
	turn := grant.SendBy - grant.Tolerance
	if late := min(now-turn-freeLag, maxLag); grant.Tolerance > 0 && late > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.over = max(l.over, turn+late*lagRecovery)
	}
}

// leaveAt returns when a grant's call is to leave.
func (l *lag) leaveAt(grant attempt.Grant) time.Duration {
	turn := grant.SendBy - grant.Tolerance
	l.mu.Lock()
	defer l.mu.Unlock()
	return turn + min(max(0, l.over-turn)/lagRecovery, maxLag)
}
