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
	recent float64 // calls a second, over the last rateSeconds
	minute float64 // calls in the last callerSeconds
	jobs   float64 // queued or running
}

type callerLoads map[work.Owner]callerLoad

func (loads callerLoads) add(o work.Owner, more callerLoad) {
	loads[o] = callerLoad{loads[o].recent + more.recent, loads[o].minute + more.minute, loads[o].jobs + more.jobs}
}

// heaviestLocked ranks callers by what they send and by what they have queued.
// Both are needed: a caller that its rate limit refuses sends much and queues nothing.
func (r *Recorder) heaviestLocked(now time.Time, queued status.QueueCounts, pauses []work.Selector) (keys, users []Caller) {
	byKey, byUser := callerLoads{}, callerLoads{}
	from, to := r.settled(now, callerSeconds)
	recentFrom, _ := r.settled(now, rateSeconds)
	for n := from; n < to; n++ {
		var perSecond float64
		if n >= recentFrom {
			perSecond = 1 / float64(to-recentFrom)
		}
		counts := r.callersLocked(n)
		for o, calls := range counts.keys {
			byKey.add(o, callerLoad{recent: calls * perSecond, minute: calls})
		}
		for o, calls := range counts.users {
			byUser.add(o, callerLoad{recent: calls * perSecond, minute: calls})
		}
	}
	for name, key := range queued.Keys {
		byKey.add(work.Owner{Key: name}, callerLoad{jobs: float64(key.Jobs)})
	}
	for _, user := range queued.Heaviest {
		byUser.add(user.Owner, callerLoad{jobs: float64(user.Jobs)})
	}
	return byKey.heaviest(pauses), byUser.heaviest(pauses)
}

func (loads callerLoads) heaviest(pauses []work.Selector) []Caller {
	// The recent rate is scaled up to a minute, so that a new flood leads the list at once.
	score := func(o work.Owner) float64 { return max(loads[o].recent*callerSeconds, loads[o].minute) + loads[o].jobs }
	owners := slices.SortedFunc(maps.Keys(loads), func(a, b work.Owner) int {
		return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User))
	})
	callers := []Caller{}
	for _, o := range owners[:min(len(owners), maxListed)] {
		callers = append(callers, Caller{
			Key: o.Key, User: o.User, Offered: round(loads[o].recent), LastMinute: int(math.Round(loads[o].minute)), Jobs: int(loads[o].jobs),
			Paused: slices.Contains(pauses, work.Selector{Key: o.Key, User: o.User}),
		})
	}
	return callers
}
