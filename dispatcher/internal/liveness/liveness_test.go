package liveness

import (
	"testing"
	"time"
)

func TestSilenceCountsOnlyWhileThisProcessListens(t *testing.T) {
	start := time.Unix(1000, 0)
	for _, c := range []struct {
		name       string
		gap        time.Duration // before the first check
		connected  bool
		reconnects uint64
		deadAfter  time.Duration
	}{
		{"no break", time.Second, true, 0, 4250 * time.Millisecond},
		{"a stall", time.Minute, true, 0, 64 * time.Second},
		{"a lost connection", time.Second, false, 0, 5 * time.Second},
		{"a reconnection between checks", time.Second, true, 1, 5 * time.Second},
	} {
		var peer Peer
		peer.Hear(start)
		m, now := NewMonitor(start, 0), start.Add(c.gap)
		m.Check(now, c.connected, c.reconnects)
		for !peer.Dead(m.Cutoff(now)) && now.Sub(start) < time.Hour {
			now = now.Add(CheckInterval)
			m.Check(now, true, c.reconnects)
		}
		if got := now.Sub(start); got != c.deadAfter {
			t.Errorf("with %s, a silent process is dead after %s, want %s", c.name, got, c.deadAfter)
		}
	}
}
