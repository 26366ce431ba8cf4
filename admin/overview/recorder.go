// Package overview combines the statuses that Sluice's processes publish into one Status of
// the whole system, and says in plain words what it shows.
//
// It does no I/O and reads no clock: messages and the time go in, a Status comes out.
package overview

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// How often each kind of status is published, and so how much time one message covers.
	dispatcherStatusEvery = time.Second
	processStatusEvery    = time.Second / 2

	// silentAfter is how long a process may go unheard before it counts as missing.
	silentAfter = 3 * time.Second
	// forgetAfter is how long a missing process stays on the list.
	forgetAfter = time.Minute

	historySeconds = 600 // shown in the charts
	callerSeconds  = 60  // over which callers are ranked
	rateSeconds    = 5   // over which rates are averaged
)

// A Recorder remembers the last ten minutes. It is safe for concurrent use.
type Recorder struct {
	started time.Time

	mu           sync.Mutex
	seconds      [historySeconds]second          // a ring, by the number of seconds since started
	callers      [callerSeconds + 2]callerCounts // likewise, with two seconds that are still being added to
	dispatcher   status.Dispatcher
	dispatcherAt time.Time
	catchingUp   bool // the backlog is what a stall has left behind
	rateLimit    rateLimit
	processes    map[string]heardProcess
}

// second is what happened in one second.
type second struct {
	calls

	n int64 // seconds since the Recorder started

	dispatcherAt    time.Time // when the dispatcher status that gave the rest arrived; zero if there was none
	queued, waiting int
	wait            *float64
	limit           *float64
	spent           policy.Money
}

// calls are those of one second. Excess is the refusals that no status.Traffic excuses.
type calls struct{ offered, background, refused, excess, queueFull, sent float64 }

func (c *calls) add(more calls, share float64) {
	c.offered += share * more.offered
	c.background += share * more.background
	c.refused += share * more.refused
	c.excess += share * more.excess
	c.queueFull += share * more.queueFull
	c.sent += share * more.sent
}

// callerCounts is the calls that each key and user offered in one second, and its excess. A key has no User.
type callerCounts struct {
	n               int64
	offered, excess map[work.Owner]float64
}

// heardProcess is a process's latest status, and when it arrived.
type heardProcess struct {
	status.Process

	at time.Time
}

// NewRecorder starts an empty record.
func NewRecorder(now time.Time) *Recorder {
	return &Recorder{started: now, processes: map[string]heardProcess{}}
}

// RecordDispatcher takes in the active dispatcher's status.
func (r *Recorder) RecordDispatcher(now time.Time, dispatcher status.Dispatcher, local Local) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rateLimit.observe(now, dispatcher.Models)
	r.catchingUp = catchesUp(r.dispatcher, dispatcher, r.catchingUp)
	r.dispatcher, r.dispatcherAt = dispatcher, now
	limit := r.rateLimit.perSecond(dispatcher.Models, local)
	r.spread(now, dispatcherStatusEvery, func(n int64, share float64) {
		s := r.secondLocked(n)
		s.add(calls{sent: float64(dispatcher.Sent), refused: float64(dispatcher.Unpaid)}, share)
		s.waiting = max(0, dispatcher.Queued-dispatcher.Paused-dispatcher.BackgroundQueued)
		s.dispatcherAt, s.queued, s.wait, s.limit, s.spent = now, dispatcher.Queued, expectedWait(dispatcher), limit, dispatcher.Spend.OnCalls()
	})
}

// RecordProcess takes in one process's status.
func (r *Recorder) RecordProcess(now time.Time, p status.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes[p.ID] = heardProcess{p, now}
	maps.DeleteFunc(r.processes, func(_ string, s heardProcess) bool { return s.Gone || now.Sub(s.at) > forgetAfter })
	t := p.Traffic
	heard := calls{
		offered: float64(t.Offered), background: float64(t.Background),
		refused: float64(t.Refused), excess: float64(t.Refused - t.Excused), queueFull: float64(t.QueueFull),
	}
	r.spread(now, processStatusEvery, func(n int64, share float64) {
		r.secondLocked(n).add(heard, share)
		counts := r.callersLocked(n)
		for _, caller := range slices.Concat(t.Keys, t.Busiest) {
			counts.offered[caller.Owner] += share * float64(caller.Jobs)
		}
		for _, caller := range t.Excess {
			counts.excess[caller.Owner] += share * float64(caller.Jobs)
		}
	})
}

// spread divides a message that covers the last span (a second at most) between the two seconds that it overlaps.
// If it counted whole on arrival, steady traffic would chart as a sawtooth whenever messages arrive near the turn of a second.
func (r *Recorder) spread(now time.Time, span time.Duration, add func(n int64, share float64)) {
	elapsed := now.Sub(r.started)
	n, into := int64(elapsed/time.Second), elapsed%time.Second
	share := min(1, float64(into)/float64(span))
	add(n, share)
	if share < 1 {
		add(max(0, n-1), 1-share)
	}
}

// secondLocked returns the slot for second n, cleared if it still holds an older second.
func (r *Recorder) secondLocked(n int64) *second {
	s := &r.seconds[n%historySeconds]
	if s.n != n {
		*s = second{n: n}
	}
	return s
}

func (r *Recorder) callersLocked(n int64) callerCounts {
	c := &r.callers[n%int64(len(r.callers))]
	if c.n != n || c.offered == nil {
		*c = callerCounts{n, map[work.Owner]float64{}, map[work.Owner]float64{}}
	}
	return *c
}

// settled returns the range [from, to) of at most count seconds that no message still to come will add to.
func (r *Recorder) settled(now time.Time, count int64) (from, to int64) {
	to = max(0, int64((now.Sub(r.started)-dispatcherStatusEvery)/time.Second))
	return max(0, to-count), to
}

// expectedWait returns seconds, or nil if the queue is stuck.
func expectedWait(dispatcher status.Dispatcher) *float64 {
	if dispatcher.DrainTime < 0 {
		return nil
	}
	return new(round(dispatcher.DrainTime.Seconds()))
}

func round(x float64) float64 { return math.Round(x*100) / 100 }
