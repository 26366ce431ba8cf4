package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/work"
)

// batchLingers is how long a batch with no job in the queue is remembered, if its sender has said that more will come.
// It counts from when the sender's bucket has a token again.
const batchLingers = 5 * time.Second

// backgroundWork is what the core knows of background jobs, beyond what it knows of any job.
// All of it follows from the stored jobs, so a standby has it too.
type backgroundWork struct {
	backlogs  compact.Map[backlogID, *backlog]
	largest   compact.Heap[int, *backlog]
	lingering []*backlog
	unsent    compact.Map[string, int] // by model
	senders   senders

	workloads compact.Map[workloadID, *workload]
	reviews   compact.Heap[moment, *workload] // those with deadlines, by when to look at them next
	deadlines compact.Map[*job, *deadline]

	busyFor      map[*limiter]float64 // what ordinaryBacklogAt last worked out
	busyForUntil moment
}

func newBackgroundWork() backgroundWork {
	return backgroundWork{
		largest: compact.NewHeap[int](&compact.Order[*backlog]{Index: func(b *backlog) *int32 { return &b.index }}),
		reviews: compact.NewHeap[moment](&compact.Order[*workload]{Index: func(w *workload) *int32 { return &w.index }}),
	}
}

// backlogID names one of a key's batches, whose jobs may be of several users, or else one user's other background jobs.
type backlogID struct{ key, user, batch string }

func backlogOf(j *job) backlogID {
	if batch := j.class.Value().batch; batch != "" {
		return backlogID{key: j.user.Key, batch: batch}
	}
	return backlogID{key: j.user.Key, user: j.user.User}
}

// A backlog is background work whose finish is forecast as one.
type backlog struct {
	id   backlogID
	jobs int
	// The newest job stands for those that are still to be sent, even once it has finished.
	newest   *job
	deadline *deadline // the newest job's, or nil
	unsent   int
	// The deadline that its jobs have lately had, and what the first of them aimed for.
	sharedDeadline, sharedDueAt moment

	lingersUntil moment // 0 while it has a job
	index        int32
}

type workloadID struct{ key, model string }

// A workload is one key's background work for one model.
type workload struct {
	id      workloadID
	sizes   sizeSum
	batches int // that have jobs still to send
	unsent  int
	sample  *job // its newest, which shows where its jobs go

	dues    []*due                          // earliest first
	pending compact.Heap[moment, *deadline] // of the jobs that are not urgent yet
	index   int32

	since, reviewedAt moment
	prospect          prospect
}

func (c *Core) workloadOf(j *job) *workload {
	return c.background.workloads.Get(workloadID{j.user.Key, j.model()})
}

func (c *Core) addBackground(j *job, spec work.Job) {
	all := &c.background
	w := c.workloadOf(j)
	if w == nil {
		w = &workload{id: workloadID{j.user.Key, j.model()}, since: c.now, pending: compact.NewHeap[moment](deadlineOrder)}
		all.workloads.Put(w.id, w)
	}
	w.sizes.add(j, 1)
	w.sample = j

	b := all.backlogs.Get(backlogOf(j))
	if b == nil {
		b = &backlog{id: backlogOf(j)}
		all.backlogs.Put(b.id, b)
	} else {
		c.countUnsent(b, -1)
	}
	if spec.FinishWithin > 0 {
		d := newDeadline(j, spec.FinishWithin)
		b.keepMargin(d)
		c.addDeadline(w, d)
	}
	b.jobs++
	b.newest, b.deadline, b.unsent, b.lingersUntil = j, all.deadlines.Get(j), spec.Remaining, 0
	c.countUnsent(b, 1)
	all.largest.Set(b, -b.jobs-b.unsent)
}

// countUnsent counts what is still to come of a batch in with its workload, or out again.
func (c *Core) countUnsent(b *backlog, sign int) {
	if b.unsent == 0 {
		return
	}
	w := c.workloadOf(b.newest)
	w.batches += sign
	w.unsent += sign * b.unsent
	addTo(&c.background.unsent, w.id.model, sign*b.unsent)
	c.background.senders.count(b.newest.user.Owner, b.unsent, sign)
	if b.deadline != nil {
		w.count(b.deadline.dueAt, sign*b.unsent, 0)
	}
	c.dropIfDone(w)
}

func (c *Core) removeBackground(j *job) {
	all, w := &c.background, c.workloadOf(j)
	c.removeDeadline(w, j)
	w.sizes.add(j, -1)
	c.dropIfDone(w)

	b := all.backlogs.Get(backlogOf(j))
	b.jobs--
	all.largest.Set(b, -b.jobs-b.unsent)
	switch {
	case b.jobs > 0:
	case b.unsent == 0:
		c.dropBacklog(b)
	default:
		b.lingersUntil = c.now + fromSeconds(c.admissionInterval(j)) + batchLingers
		all.lingering = append(all.lingering, b)
	}
}

func (c *Core) dropBacklog(b *backlog) {
	c.countUnsent(b, -1)
	b.lingersUntil = 0
	c.background.backlogs.Delete(b.id)
	c.background.largest.Remove(b)
}

func (c *Core) dropIfDone(w *workload) {
	if w.sizes.jobs == 0 && w.batches == 0 {
		c.background.workloads.Delete(w.id)
		c.background.reviews.Remove(w)
	}
}

// sweepBackground forgets the batches whose senders have gone, and measures what ordinary jobs use.
func (c *Core) sweepBackground() {
	c.background.lingering = slices.DeleteFunc(c.background.lingering, func(b *backlog) bool {
		if b.lingersUntil != 0 && c.now >= b.lingersUntil {
			c.dropBacklog(b)
		}
		return b.lingersUntil == 0
	})
	for _, t := range c.targets {
		for _, lim := range t.limiters {
			lim.measureOrdinaryUse(c.now, c.background.workloads.Len() > 0)
		}
	}
}
