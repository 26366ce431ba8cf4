package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
)

const (
	recentCalls = 256
	recentTime  = 5 * time.Minute
)

// health is a target's recent calls, for operators to see.
type health struct {
	samples   []sample
	next      int
	lastError string
}

type sample struct {
	at       moment
	took     time.Duration
	answered bool
}

func (h *health) add(now moment, took time.Duration, answered bool) {
	if len(h.samples) < recentCalls {
		h.samples = append(h.samples, sample{})
	}
	h.samples[h.next] = sample{now, took, answered}
	h.next = (h.next + 1) % recentCalls
}

// summarize fills in the counts, and the latency of the calls that were answered.
func (h *health) summarize(now moment, s *status.Model) {
	var latencies []time.Duration
	var total time.Duration
	for _, call := range h.samples {
		switch {
		case now-call.at > recentTime:
		case call.answered:
			latencies = append(latencies, call.took)
			total += call.took
		default:
			s.Failures++
		}
	}
	s.Successes = len(latencies)
	if s.Successes > 0 {
		slices.Sort(latencies)
		s.MeanLatency = total / time.Duration(s.Successes)
		s.P95Latency = latencies[(s.Successes*95+99)/100-1]
	}
}
