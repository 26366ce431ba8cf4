package worker

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

func TestLateCallsAreSpread(t *testing.T) {
	const gap, tolerance, stall = 10 * time.Millisecond, 50 * time.Millisecond, 40 * time.Millisecond
	var l lag
	var left []time.Duration
	for turn := time.Duration(0); turn <= time.Second; turn += gap {
		grant, now := attempt.Grant{SendBy: turn + tolerance, Tolerance: tolerance}, max(turn, stall)
		l.note(now, grant)
		left = append(left, max(now, l.leaveAt(grant)))
	}
	for i := 2; i < len(left); i++ {
		if left[i]-left[i-1] < gap*9/10 {
			t.Errorf("call %d left %s after the one before", i, left[i]-left[i-1])
		}
	}
	if last := left[len(left)-1]; last != time.Second {
		t.Errorf("the last call left at %s, want it on time", last)
	}
}
