package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	maxStallsListed = 20
	// longThrottle is how long a provider must refuse for its 429s to be a stall, and not a part of its pace.
	longThrottle = 5 * time.Second
)

// A survey sorts the queued jobs into those that are stalled, and those that are moving: that wait only for their turn.
// It leaves out background work. Its cost grows with keys, pauses and queues, not with users or jobs.
type survey struct {
	stalls  map[status.Stall]int // by the stall without its count
	byQueue map[*queue]int       // the jobs that are moving, as are the rest
	moving  status.QueueCounts
}

// setAside has the keys and users of a queue whose jobs are stalled for a reason of their own. A key has no User.
type setAside map[work.Owner]status.Stall

func (c *Core) surveyQueues(heaviest []status.OwnerCount) survey {
	s := survey{stalls: map[status.Stall]int{}, byQueue: map[*queue]int{}}
	s.moving.Keys = map[string]status.KeyCounts{}
	for _, user := range heaviest {
		s.moving.Heaviest = append(s.moving.Heaviest, status.OwnerCount{Owner: user.Owner})
	}
	waitingForHolds := c.ownersWaitingForHolds()
	for _, q := range c.activeQueues {
		stall, stalled := c.stallOf(q)
		aside := setAside{}
		if !stalled {
			maps.Copy(aside, waitingForHolds[q.jobs])
		}
		for pause := range c.pauses {
			if pause.Model == "" && pause.Provider == "" {
				aside[work.Owner{Key: pause.Key, User: pause.User}] = status.Stall{Cause: status.OwnerPaused}
			}
		}
		byKey := map[string]int{}
		for key, jobs := range q.jobs.Keys() {
			if key == "" || c.policy.Keys[key] != nil { // the others are listed as parked
				byKey[key] = jobs - q.background.keys.Get(key)
			}
		}
		s.takeOut(q, aside, byKey)
		if stalled {
			for _, jobs := range byKey {
				s.stalls[stall] += jobs
			}
		} else {
			s.addMoving(q, aside, byKey)
		}
	}
	return s
}

// takeOut counts the jobs that are set aside, and takes them off byKey. A whole key's reason goes before its users'.
func (s *survey) takeOut(q *queue, aside setAside, byKey map[string]int) {
	for key, jobs := range byKey {
		if stall, found := aside[work.Owner{Key: key}]; found {
			s.stalls[stall] += jobs
			delete(byKey, key)
		}
	}
	for owner, stall := range aside {
		if byKey[owner.Key] > 0 {
			jobs := q.ordinaryJobsOf(owner)
			s.stalls[stall] += jobs
			byKey[owner.Key] -= jobs
		}
	}
}

func (s *survey) addMoving(q *queue, aside setAside, byKey map[string]int) {
	for key, jobs := range byKey {
		s.byQueue[q] += jobs
		s.moving.Keys[key] = status.KeyCounts{Jobs: s.moving.Keys[key].Jobs + jobs}
	}
	s.moving.Jobs += s.byQueue[q]
	for i, user := range s.moving.Heaviest {
		if _, isAside := aside[user.Owner]; !isAside && byKey[user.Key] > 0 {
			s.moving.Heaviest[i].Jobs += q.ordinaryJobsOf(user.Owner)
		}
	}
}

func (q *queue) ordinaryJobsOf(user work.Owner) int {
	return q.jobs.Queued(fair.Share{Key: user.Key, User: user.User}) - q.background.users.Get(user)
}

func (c *Core) ownersWaitingForHolds() map[*fair.Queue[*job]]setAside {
	bySource := map[*fair.Queue[*job]]setAside{}
	for id, wait := range c.holdWaits {
		for _, w := range wait.waiters {
			if bySource[w.source] == nil {
				bySource[w.source] = setAside{}
			}
			bySource[w.source][w.owner] = status.Stall{Cause: status.BudgetHeld, Budget: id}
		}
	}
	return bySource
}

// stallOf says what holds back all of a queue's jobs, if anything does.
func (c *Core) stallOf(q *queue) (stall status.Stall, stalled bool) {
	if c.slots == 0 {
		return status.Stall{Cause: status.NoWorker}, true
	}
	if len(q.targets) == 0 { // just unparked
		return stall, false
	}
	serving := c.serving(q)
	stall.Model = cmp.Or(serving, q.targets[0]).id.model
	for _, t := range q.targets {
		if t.id.model != stall.Model {
			continue
		}
		cause := c.troubleAt(t, q)
		if cause == "" && serving != nil {
			return status.Stall{}, false
		}
		if stall.Cause == "" || stall.Cause == status.ModelPaused { // a pool counts as paused only if every member is
			stall.Cause = cmp.Or(cause, status.ModelThrottled)
		}
	}
	return stall, true
}

func (c *Core) troubleAt(t *target, q *queue) status.StallCause {
	length, left := t.throttle.Pause(c.now)
	switch {
	case c.targetPaused(t):
		return status.ModelPaused
	case q.standingAt(t) != inTheClear:
		return status.ModelDown
	case c.silentFor(t) > 0:
		return status.ModelSilent
	case left > 0 && max(length, t.throttle.RefusingFor(c.now)) >= longThrottle:
		return status.ModelThrottled
	}
	return ""
}

// stuck reports whether some jobs wait for a failure to end, which nobody can put a time to.
func (s *survey) stuck() bool {
	for stall, jobs := range s.stalls {
		if jobs > 0 && (stall.Cause == status.ModelDown || stall.Cause == status.ModelSilent || stall.Cause == status.NoWorker) {
			return true
		}
	}
	return false
}

// report puts the survey in a status.
func (s *survey) report(into *status.Dispatcher) {
	for stall, jobs := range s.stalls {
		if jobs == 0 {
			continue
		}
		stall.Jobs = jobs
		into.Stalls = append(into.Stalls, stall)
		if stall.Cause == status.OwnerPaused || stall.Cause == status.ModelPaused {
			into.Paused += jobs
		}
	}
	slices.SortFunc(into.Stalls, func(a, b status.Stall) int {
		return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Model, b.Model), a.Budget.Compare(b.Budget))
	})
	into.Stalls, into.Moving = into.Stalls[:min(len(into.Stalls), maxStallsListed)], &s.moving
}
