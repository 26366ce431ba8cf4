package dispatcher

import (
	"testing"
	"time"
)

func TestOnlyASteadyStoreDelayLengthensGrants(t *testing.T) {
	const gap, slow = 10 * time.Millisecond, 60 * time.Millisecond
	var delay storeDelay
	turn := time.Now()
	thaw := turn.Add(3 * time.Second)
	for ; turn.Before(thaw); turn = turn.Add(gap) {
		if got := delay.allowance(turn, thaw); got != 0 {
			t.Fatalf("a hold that came out of a stall got %s more", got)
		}
	}
	var got time.Duration
	for range 200 {
		turn = turn.Add(gap)
		got = delay.allowance(turn, turn.Add(slow))
	}
	if pacedGrantLifetime+got <= slow {
		t.Errorf("after 2 s of holds that take %s, a grant lives for %s", slow, pacedGrantLifetime+got)
	}
}
