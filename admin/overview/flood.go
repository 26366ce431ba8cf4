package overview

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	// A flood is at least floodRate calls a second that cannot be served, which are at least floodShare of all.
	floodRate  = 2
	floodShare = 0.25
	// A backlog is at least backlogJobs that need at least backlogWait seconds.
	backlogJobs = 10
	backlogWait = 3
	// In a flood, a caller with partShare of the backlog or of the refusals has a part in it.
	partShare = 0.1
	// blameShare is the part of a backlog, or of its key's calls, that callers must account for to be named.
	blameShare = 0.5
)

// demand is the traffic that someone could be blamed for. It leaves out paused callers, background work and stalled jobs.
type demand struct {
	offered, excess float64  // calls a second: all, and those that are refused with no excuse
	sent            float64  // as in Rates
	limit           *float64 // as in Rates
	moving          int      // jobs that wait only for their turn
	wait            *float64 // that those need
	catchingUp      bool     // they were stalled a moment ago
	keys, users     []Caller // a key's figures leave out its paused users
	paused          []Caller // without the users of a paused key
}

func (r *Recorder) demandLocked(now time.Time, s Status, dispatcher status.Dispatcher) demand {
	rates := r.meanLocked(now)
	d := demand{
		offered: rates.offered - rates.background, excess: rates.excess, sent: rates.sent, limit: s.Rates.Limit,
		moving: movingJobs(dispatcher).Jobs, wait: expectedWait(dispatcher), catchingUp: r.catchingUp,
	}
	pausedUsers := map[string][]Caller{}
	for _, user := range s.Users {
		if user.Paused {
			pausedUsers[user.Key] = append(pausedUsers[user.Key], user)
		} else {
			d.users = append(d.users, user)
		}
	}
	for _, key := range s.Keys {
		if key.Paused {
			d.setAside(key)
			continue
		}
		for _, user := range pausedUsers[key.Key] {
			d.setAside(user)
			key.Offered, key.excess, key.Jobs = key.Offered-user.Offered, key.excess-user.excess, key.Jobs-user.Jobs
		}
		d.keys = append(d.keys, key)
	}
	return d
}

func (d *demand) setAside(c Caller) {
	d.offered, d.excess, d.paused = d.offered-c.Offered, d.excess-c.excess, append(d.paused, c)
}

func (d demand) backlogged() bool {
	return d.moving >= backlogJobs && (d.wait == nil || *d.wait >= backlogWait)
}

// backlogGrowth returns the calls a second that add to a backlog. It goes by what is sent on, since rpm is only one of the limits,
// except just after a stall, when little has been sent lately through no caller's fault.
func (d demand) backlogGrowth() float64 {
	switch {
	case !d.backlogged():
		return 0
	case !d.catchingUp:
		return d.offered - d.sent
	case d.limit != nil && *d.limit > 0:
		return d.offered - *d.limit
	default:
		return 0
	}
}

// flood reports whether there is one, and returns those who have a part in it, the heaviest first.
// It names a key in place of its users if they account for too little of its calls, since a flood may rotate its user ids.
func (d demand) flood() (flooders []Caller, flooded bool) {
	growth := d.backlogGrowth()
	if max(d.excess, growth) < max(floodRate, floodShare*d.offered) {
		return nil, false
	}
	queues := func(c Caller) bool {
		return growth >= floodRate && c.Offered >= floodRate && float64(c.moving) >= max(backlogJobs, partShare*float64(d.moving))
	}
	refused := func(c Caller) bool { return c.excess >= max(floodRate, floodShare*c.Offered, partShare*d.excess) }
	flooders = slices.DeleteFunc(slices.Clone(d.users), func(c Caller) bool { return !queues(c) && !refused(c) })
	for _, key := range d.keys {
		var offered, excess float64 // of its users that are named
		for _, user := range flooders {
			if user.Key == key.Key {
				offered, excess = offered+user.Offered, excess+user.excess
			}
		}
		if key.Key != "" && (queues(key) && offered < blameShare*key.Offered || refused(key) && excess < blameShare*key.excess) {
			flooders = append(slices.DeleteFunc(flooders, func(user Caller) bool { return user.Key == key.Key }), key)
		}
	}
	slices.SortStableFunc(flooders, func(a, b Caller) int { return cmp.Compare(b.Offered, a.Offered) })
	return flooders, true
}

// queueFiller finds the user that has most of the jobs that are moving, or else the key.
func (d demand) queueFiller() (Caller, bool) {
	for _, c := range slices.Concat(d.users, d.keys) {
		if c.moving > 0 && float64(c.moving) >= blameShare*float64(d.moving) && c.selector() != (work.Selector{}) {
			return c, true
		}
	}
	return Caller{}, false
}

// movingJobs takes every job for moving if the dispatcher is of the first release, which does not say.
func movingJobs(dispatcher status.Dispatcher) status.QueueCounts {
	if dispatcher.Moving != nil {
		return *dispatcher.Moving
	}
	return status.QueueCounts{Jobs: dispatcher.Queued, Keys: dispatcher.Load.Keys, Heaviest: dispatcher.Load.Heaviest}
}

// catchesUp reports whether the backlog in a status is what a stall has left behind.
func catchesUp(before, now status.Dispatcher, already bool) bool {
	stalled := func(d status.Dispatcher) (jobs int) {
		for _, stall := range d.Stalls {
			if stall.Cause != status.OwnerPaused { // those are their owner's doing
				jobs += stall.Jobs
			}
		}
		for _, parked := range d.Parked {
			jobs += parked.Jobs
		}
		return jobs
	}
	moving := movingJobs(now).Jobs
	freed := stalled(before) - stalled(now)
	return moving >= backlogJobs && (already || float64(freed) >= blameShare*float64(moving))
}

// Floods returns who is flooding, for the alerts. A flood from no one caller has no owner.
func (r *Recorder) Floods(now time.Time, local Local) (floods []status.Flood) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, dispatcher := r.figuresLocked(now, local)
	flooders, flooded := r.demandLocked(now, s, dispatcher).flood()
	if flooded && len(flooders) == 0 {
		flooders = []Caller{{Offered: s.Rates.Offered}}
	}
	for _, c := range flooders {
		floods = append(floods, status.Flood{Owner: work.Owner{Key: c.Key, User: c.User}, Sends: c.Offered, Offered: s.Rates.Offered, Refused: s.Rates.Refused})
	}
	return floods
}
