package overview

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// callerLoad is what one key or user has sent lately, and has in the queue.
type callerLoad struct {
	recent, excess float64 // calls a second, over the last rateSeconds
	minute         float64 // calls in the last callerSeconds
	jobs, moving   int     // queued or running, and waiting only for their turn
}

// callerLoads has keys and users together. A key has no User.
type callerLoads map[work.Owner]*callerLoad

func (loads callerLoads) of(o work.Owner) *callerLoad {
	if loads[o] == nil {
		loads[o] = &callerLoad{}
	}
	return loads[o]
}

func (r *Recorder) callerLoadsLocked(now time.Time, dispatcher status.Dispatcher) callerLoads {
	loads := callerLoads{}
	from, to := r.settled(now, callerSeconds)
	recentFrom, _ := r.settled(now, rateSeconds)
	for n := from; n < to; n++ {
		counts := r.callersLocked(n)
		for o, offered := range counts.offered {
			load := loads.of(o)
			load.minute += offered
			if n >= recentFrom {
				load.recent += offered / float64(to-recentFrom)
				load.excess += counts.excess[o] / float64(to-recentFrom)
			}
		}
	}
	// An ingress of the first release does not say whom it refused, but the totals show a part of that.
	all := r.meanLocked(now)
	for _, load := range loads {
		load.excess = max(load.excess, load.recent-(all.offered-all.excess))
	}
	for o, jobs := range byOwner(dispatcher.Load) {
		loads.of(o).jobs = jobs
	}
	for o, jobs := range byOwner(movingJobs(dispatcher)) {
		loads.of(o).moving = jobs
	}
	return loads
}

func byOwner(counts status.QueueCounts) map[work.Owner]int {
	jobs := map[work.Owner]int{}
	for name, key := range counts.Keys {
		jobs[work.Owner{Key: name}] = key.Jobs
	}
	for _, user := range counts.Heaviest {
		jobs[user.Owner] = user.Jobs
	}
	return jobs
}

// ranked orders keys and users by what they send and by what they have queued.
// Both are needed: a caller that its rate limit refuses sends much and queues nothing.
func (loads callerLoads) ranked(local Local) (keys, users []Caller) {
	// The recent rate is scaled up to a minute, so that a new flood leads the list at once.
	score := func(o work.Owner) float64 {
		return max(loads[o].recent*callerSeconds, loads[o].minute) + float64(loads[o].jobs)
	}
	owners := slices.SortedFunc(maps.Keys(loads), func(a, b work.Owner) int {
		return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User))
	})
	for _, o := range owners {
		load := loads[o]
		c := Caller{
			Key: o.Key, User: o.User, Offered: round(load.recent), LastMinute: int(math.Round(load.minute)), Jobs: load.jobs,
			excess: load.excess, moving: load.moving,
		}
		c.PausedBy, c.Blocked = local.pauseOf(c.selector())
		c.Paused = c.PausedBy != nil
		if o.User == "" {
			keys = append(keys, c)
		} else {
			users = append(users, c)
		}
	}
	return keys, users
}

// heaviest shortens a ranking. Paused callers have a list's length to themselves, so that they never push out the next flooder.
func heaviest(ranking []Caller) []Caller {
	list, listedByPaused := []Caller{}, map[bool]int{}
	for _, c := range ranking {
		listedByPaused[c.Paused]++
		if listedByPaused[c.Paused] <= maxListed {
			list = append(list, c)
		}
	}
	return list
}

func (c Caller) selector() work.Selector { return work.Selector{Key: c.Key, User: c.User} }
