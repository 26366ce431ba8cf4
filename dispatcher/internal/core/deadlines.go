package core

import (
	"cmp"
	"math/bits"
	"slices"
	"time"
	"unique"

	"github.com/sluice/sluice/dispatcher/internal/compact"
)

// A background job becomes urgent when the work that is due with it or before it could no longer be
// finished at the share that its key can count on. Jobs become urgent one by one, earliest deadline first,
// and only as many as bring the rest back within reach. So whatever spare capacity turns up later is still used first.

const (
	// safetyFactor is how much longer than forecast the work is assumed to take.
	safetyFactor = 1.15
	// One in marginShare of the time that a job was given is kept in hand.
	marginShare = 32
	// sameDeadline is by how much the time that it takes to store a job can shift its deadline.
	sameDeadline = time.Minute

	minReviewGap = 100 * time.Millisecond
	maxReviewGap = time.Second
)

// A deadline is when a job should be finished.
type deadline struct {
	job   *job
	at    moment
	dueAt moment // a little earlier: what is aimed for
	index int32
}

var deadlineOrder = &compact.Order[*deadline]{
	Index:  func(d *deadline) *int32 { return &d.index },
	Before: func(a, b *deadline) bool { return a.job.seq < b.job.seq },
}

// A due counts the jobs of a workload that are due at one moment.
type due struct {
	at      moment
	pending int // not urgent yet, or not even sent
	urgent  int
}

// dueAt takes a margin off a deadline, and rounds it down by about as much again.
// The further off deadlines are the more of them share a due, so a workload has few dues however many jobs it has.
func dueAt(deadline moment, given time.Duration) moment {
	step := time.Duration(1) << bits.Len64(uint64(max(given/marginShare, minReviewGap))/2)
	return (deadline - given/marginShare).Truncate(step)
}

func newDeadline(j *job, within time.Duration) *deadline {
	given := within
	if j.expiry() != never { // a job that may not wait until its deadline must leave before that
		given = min(within, j.expiry()-j.since)
	}
	return &deadline{job: j, at: j.since + within, dueAt: dueAt(j.since+given, given)}
}

// keepMargin gives a job the margin of the first in its backlog with about the same deadline.
// A batch's last lines are sent shortly before their deadline, and would have next to none of their own.
func (b *backlog) keepMargin(d *deadline) {
	switch {
	case d.job.expiry() < d.at: // it aims for a moment of its own
	case (d.at - b.sharedDeadline).Abs() < min(b.sharedDeadline-b.sharedDueAt, sameDeadline):
		d.dueAt = min(d.dueAt, b.sharedDueAt)
	default:
		b.sharedDeadline, b.sharedDueAt = d.at, d.dueAt
	}
}

func (c *Core) addDeadline(w *workload, d *deadline) {
	c.background.deadlines.Put(d.job, d)
	w.pending.Set(d, d.dueAt)
	w.count(d.dueAt, 1, 0)
	c.background.reviews.Set(w, w.reviewedAt+minReviewGap)
}

func (c *Core) removeDeadline(w *workload, j *job) {
	d := c.background.deadlines.Get(j)
	if d == nil {
		return
	}
	c.background.deadlines.Delete(j)
	if j.yields() {
		w.pending.Remove(d)
		w.count(d.dueAt, -1, 0)
	} else {
		w.count(d.dueAt, 0, -1)
	}
}

// count changes how many jobs are due at a moment.
func (w *workload) count(at moment, pending, urgent int) {
	i, found := slices.BinarySearchFunc(w.dues, at, func(d *due, at moment) int { return cmp.Compare(d.at, at) })
	if !found {
		w.dues = slices.Insert(w.dues, i, &due{at: at})
	}
	d := w.dues[i]
	d.pending += pending
	d.urgent += urgent
	if d.pending == 0 && d.urgent == 0 {
		w.dues = slices.Delete(w.dues, i, i+1)
	}
}

// reviewDeadlines looks at the workloads whose time has come. It leaves half of a Dispatch's work for grants.
func (c *Core) reviewDeadlines() {
	reviews := &c.background.reviews
	for reviews.Len() > 0 {
		w, at := reviews.First()
		if at > c.now || c.stepWork >= maxWork/2 {
			c.wakeAt(at)
			return
		}
		c.stepWork++
		if len(w.dues) == 0 {
			reviews.Remove(w)
		} else {
			reviews.Set(w, c.review(w))
		}
	}
}

// review makes urgent the jobs of a workload that would otherwise be late, and returns when to look again.
func (c *Core) review(w *workload) moment {
	w.reviewedAt = c.now
	p := c.prospectOf(w)
	each := safetyFactor * p.each / p.share
	lead := fromSeconds(2*p.seconds) + time.Second // for the last job's turn and its call

	// Unsent jobs come no faster than their sender's buckets admit them, and only as others make room in its window.
	eachSent := safetyFactor * c.admissionInterval(w.sample)

	jobs, urgent, excess, lateUntil, slack := 0, 0, 0.0, moment(0), maxReviewGap.Seconds()
	for _, d := range w.dues {
		jobs, urgent = jobs+d.pending, urgent+d.urgent
		if d.pending == 0 {
			continue
		}
		left := (d.at - lead - c.now).Seconds()
		late := tooMany(jobs, each, left)
		if eachSent > 0 {
			late = max(late, tooMany(min(jobs, w.unsent-urgent), eachSent, left))
		}
		if late > 0 {
			excess, lateUntil = max(excess, late), d.at
		}
		slack = min(slack, left-float64(jobs)*each)
	}
	for ; excess > 0 && w.pending.Len() > 0; excess-- {
		d, at := w.pending.First()
		if at > lateUntil {
			break
		}
		if c.stepWork >= maxWork/2 {
			return c.now
		}
		c.makeUrgent(w, d)
	}
	return c.now + max(minReviewGap, min(fromSeconds(max(0, slack)), c.now-w.since)) // at first its rivals are not known
}

// tooMany returns how many of some jobs, each taking so many seconds, do not fit in the seconds that are left.
func tooMany(jobs int, each, left float64) float64 {
	if left <= 0 {
		return float64(jobs)
	}
	return float64(jobs) - left/each
}

// makeUrgent moves a job to an ordinary queue, now or when it next waits in one.
func (c *Core) makeUrgent(w *workload, d *deadline) {
	c.stepWork++
	w.pending.Remove(d)
	w.count(d.dueAt, -1, 1)
	j := d.job
	class := j.class.Value()
	class.urgent = true
	j.class = unique.Make(class)
	if j.queue != nil && j.queue.yields {
		c.dequeue(j)
		if problem := c.place(j); problem != nil {
			c.abandon(j, problem)
		}
	}
}
