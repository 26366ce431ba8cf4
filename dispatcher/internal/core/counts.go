package core

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const maxHeaviest = 100

// A user exists while it has a job.
type user struct {
	work.Owner

	key               *status.KeyCounts
	jobs              int32
	async, background int32 // parts of jobs
	index             int32
}

// A cohort is the waiting jobs that were queued in one second. Keeping these
// in order, and not each job, is enough to tell the oldest wait.
type cohort struct {
	earliest moment
	jobs     int32
	index    int32
}

// queueCounts is kept up to date job by job, so that no report needs to look at every job.
type queueCounts struct {
	keys     compact.Map[string, *status.KeyCounts]
	users    compact.Map[work.Owner, *user]
	heaviest compact.Heap[int32, *user]
	cohorts  compact.Map[moment, *cohort]
	ages     compact.Heap[moment, *cohort]
	waiting  int
	// backgroundWaiting is a part of waiting. Such jobs are in no cohort, since their long waits are no sign of trouble.
	backgroundWaiting int
	deferred          status.Deferred
}

func newQueueCounts() queueCounts {
	return queueCounts{
		heaviest: compact.NewHeap[int32](&compact.Order[*user]{Index: func(u *user) *int32 { return &u.index }}),
		ages:     compact.NewHeap[moment](&compact.Order[*cohort]{Index: func(c *cohort) *int32 { return &c.index }}),
	}
}

func (c *queueCounts) addJob(spec work.Job) *user {
	o := spec.Owner
	u := c.users.Get(o)
	if u == nil {
		u = &user{Owner: o, key: cmp.Or(c.keys.Get(o.Key), &status.KeyCounts{})}
		c.users.Put(o, u)
		c.keys.Put(o.Key, u.key)
		u.key.Users++
	}
	u.jobs++
	u.key.Jobs++
	c.countDeferred(u, status.DeferredOf(spec.Async, spec.Background), 1)
	c.heaviest.Set(u, -u.jobs)
	return u
}

func (c *queueCounts) countDeferred(u *user, one status.Deferred, change int) {
	c.deferred, u.key.Deferred = c.deferred.Plus(one, change), u.key.Plus(one, change)
	u.async += int32(one.Async * change)
	u.background += int32(one.Background * change)
}

func (c *queueCounts) removeJob(j *job) {
	u := j.user
	c.countDeferred(u, status.DeferredOf(j.async(), j.background()), -1)
	u.key.Jobs--
	u.jobs--
	if u.jobs > 0 {
		c.heaviest.Set(u, -u.jobs)
		return
	}
	c.heaviest.Remove(u)
	c.users.Delete(u.Owner)
	u.key.Users--
	if u.key.Users == 0 {
		c.keys.Delete(u.Key)
	}
}

func (c *queueCounts) startWaiting(j *job) {
	c.waiting++
	if j.background() {
		c.backgroundWaiting++
		return
	}
	second := j.since.Truncate(time.Second)
	group := c.cohorts.Get(second)
	if group == nil {
		group = &cohort{}
		c.cohorts.Put(second, group)
		c.ages.Set(group, second)
	}
	if group.jobs == 0 || j.since < group.earliest {
		group.earliest = j.since
	}
	group.jobs++
}

func (c *queueCounts) stopWaiting(j *job) {
	c.waiting--
	if j.background() {
		c.backgroundWaiting--
		return
	}
	c.cohorts.Get(j.since.Truncate(time.Second)).jobs--
}

// oldest returns the longest wait, at most a second too long. It drops the empty cohorts before it.
func (c *queueCounts) oldest(now moment) time.Duration {
	for c.ages.Len() > 0 {
		group, second := c.ages.First()
		if group.jobs > 0 {
			return now - group.earliest
		}
		c.ages.Remove(group)
		c.cohorts.Delete(second)
	}
	return 0
}

// QueueCounts returns the counts of unfinished jobs. Its cost grows with the keys, not with users or jobs.
func (c *Core) QueueCounts() status.QueueCounts {
	counts := status.QueueCounts{Jobs: c.jobs.Len(), Deferred: c.counts.deferred, Keys: make(map[string]status.KeyCounts, c.counts.keys.Len())}
	for name, key := range c.counts.keys.All() {
		counts.Keys[name] = *key
	}
	for _, u := range c.counts.heaviest.Lowest(maxHeaviest) {
		deferred := status.Deferred{Async: int(u.async), Background: int(u.background)}
		counts.Heaviest = append(counts.Heaviest, status.OwnerCount{Owner: u.Owner, Jobs: int(u.jobs), Deferred: deferred})
	}
	return counts
}
