package ingress

import (
	"testing"
	"time"
)

func TestRechecksAreFreeForFewAndBoundedForMany(t *testing.T) {
	var pace recheckPace
	now := time.Now().Truncate(time.Second)
	atOnce, longest := 0, time.Duration(0)
	for range 100_000 {
		wait := pace.takeTurn(now)
		if wait == 0 {
			atOnce++
		}
		longest = max(longest, wait)
	}
	const firstSecond = recheckBurst + int(time.Second/recheckGap) - 1
	if atOnce != firstSecond || longest != maxRecheckDelay {
		t.Errorf("%d went at once and the last waits %s, want %d and %s", atOnce, longest, firstSecond, maxRecheckDelay)
	}
	if wait := pace.takeTurn(now.Add(maxRecheckDelay + recheckGap)); wait != 0 {
		t.Errorf("after the crowd has gone, a recheck waits %s", wait)
	}
}
