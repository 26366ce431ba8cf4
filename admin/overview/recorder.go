// Package overview turns what Sluice's processes announce into one picture of
// the whole system, and says in plain words what it shows.
//
// It does no I/O and reads no clock: messages and the time go in, a Status comes out.
package overview

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	pulseEvery    = time.Second
	presenceEvery = time.Second / 2
	// silentAfter is how long a process may go unheard before it counts as missing.
	silentAfter = 3 * time.Second
	// forgetAfter is how long a missing process stays on the list.
	forgetAfter = time.Minute

	historySeconds = 600
	callerSeconds  = 60
	rateSeconds    = 5
)

// A Recorder remembers the last ten minutes. It is safe for concurrent use.
type Recorder struct {
	started time.Time

	mu        sync.Mutex
	seconds   [historySeconds]second // a ring, by the number of seconds since started
	callers   [callerSeconds + 2]callerCounts
	pulse     status.Dispatcher
	pulseAt   time.Time
	pace      pace
	processes map[string]sighting
}

// second is what happened in one second.
type second struct {
	n                      int64
	offered, refused, sent float64

	pulseAt time.Time // of the pulse that gave the rest; zero if there was none
	queued  int
	wait    *float64
	limit   *float64
	spent   policy.Money
}

// callerCounts is the calls that each key and user offered in one second.
type callerCounts struct {
	n           int64
	keys, users map[work.Owner]float64
}

type sighting struct {
	status.Process

	at time.Time
}

// NewRecorder starts an empty record.
func NewRecorder(now time.Time) *Recorder {
	return &Recorder{started: now, processes: map[string]sighting{}}
}

// Pulse records a dispatcher's pulse.
func (r *Recorder) Pulse(now time.Time, pulse status.Dispatcher, set Setting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pace.observe(now, pulse.Models)
	r.pulse, r.pulseAt = pulse, now
	limit := r.pace.limit(pulse.Models, set)
	r.spread(now, pulseEvery, func(n int64, share float64) {
		s := r.secondLocked(n)
		s.sent += share * float64(pulse.Sent)
		s.pulseAt, s.queued, s.wait, s.limit, s.spent = now, pulse.Queued, expectedWait(pulse), limit, pulse.Spend.System.Spent
	})
}

// Presence records a process's announcement.
func (r *Recorder) Presence(now time.Time, p status.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes[p.ID] = sighting{p, now}
	maps.DeleteFunc(r.processes, func(_ string, s sighting) bool { return s.Gone || now.Sub(s.at) > forgetAfter })
	r.spread(now, presenceEvery, func(n int64, share float64) {
		s := r.secondLocked(n)
		s.offered += share * float64(p.Traffic.Offered)
		s.refused += share * float64(p.Traffic.Refused)
		counts := r.callersLocked(n)
		for _, key := range p.Traffic.Keys {
			counts.keys[key.Owner] += share * float64(key.Jobs)
		}
		for _, user := range p.Traffic.Busiest {
			counts.users[user.Owner] += share * float64(user.Jobs)
		}
	})
}

// spread shares a message that covers the last span (a second at most) between the seconds that it overlaps.
// Counting it whole on arrival would draw a steady flow as a saw, wherever messages land near the turn of a second.
func (r *Recorder) spread(now time.Time, span time.Duration, add func(n int64, share float64)) {
	elapsed := now.Sub(r.started)
	n, into := int64(elapsed/time.Second), elapsed%time.Second
	share := min(1, float64(into)/float64(span))
	add(n, share)
	if share < 1 {
		add(max(0, n-1), 1-share)
	}
}

func (r *Recorder) secondLocked(n int64) *second {
	s := &r.seconds[n%historySeconds]
	if s.n != n {
		*s = second{n: n}
	}
	return s
}

func (r *Recorder) callersLocked(n int64) callerCounts {
	c := &r.callers[n%int64(len(r.callers))]
	if c.n != n || c.keys == nil {
		*c = callerCounts{n, map[work.Owner]float64{}, map[work.Owner]float64{}}
	}
	return *c
}

// settled returns the range [from, to) of at most count seconds that no message still to come will add to.
func (r *Recorder) settled(now time.Time, count int64) (from, to int64) {
	to = max(0, int64((now.Sub(r.started)-pulseEvery)/time.Second))
	return max(0, to-count), to
}

// History returns the record so far.
func (r *Recorder) History(now time.Time) History {
	r.mu.Lock()
	defer r.mu.Unlock()
	from, to := r.settled(now, historySeconds-2)
	size := to - from
	h := History{
		Time: make([]int64, size), Offered: make([]float64, size), Refused: make([]float64, size),
		Sent: make([]*float64, size), Limit: make([]*float64, size),
		Queued: make([]*int, size), ExpectedWait: make([]*float64, size),
	}
	for i := range size {
		s := r.secondLocked(from + i)
		h.Time[i], h.Offered[i], h.Refused[i] = r.started.Unix()+s.n, round(s.offered), round(s.refused)
		if !s.pulseAt.IsZero() {
			h.Sent[i], h.Limit[i], h.Queued[i], h.ExpectedWait[i] = new(round(s.sent)), s.limit, new(s.queued), s.wait
		}
	}
	return h
}

func expectedWait(p status.Dispatcher) *float64 {
	if p.DrainTime < 0 {
		return nil
	}
	return new(round(p.DrainTime.Seconds()))
}

func round(x float64) float64 { return math.Round(x*100) / 100 }
