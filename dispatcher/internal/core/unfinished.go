package core

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// maxListWork bounds the jobs that one call of Unfinished looks at, since no job leaves meanwhile.
const maxListWork = 2000

// asyncJobs has one key's async jobs in the order of seq, for its callers to list.
// Those that finish leave gaps, until the gaps are half of it.
type asyncJobs struct {
	jobs     []listedJob
	finished int
}

type listedJob struct {
	seq uint64
	job *job // nil once it has finished
}

func (a *asyncJobs) firstFrom(seq uint64) int {
	i, _ := slices.BinarySearchFunc(a.jobs, seq, func(l listedJob, seq uint64) int { return cmp.Compare(l.seq, seq) })
	return i
}

func (c *Core) listAsync(j *job, spec work.Job) {
	if !spec.Async || spec.BatchLine {
		return
	}
	a := cmp.Or(c.asyncJobs.Get(j.user.Key), &asyncJobs{})
	c.asyncJobs.Put(j.user.Key, a)
	a.jobs = slices.Insert(a.jobs, a.firstFrom(j.seq+1), listedJob{j.seq, j}) // at the end, unless the stream is being read again
}

// unlistAsync takes any job that the core has just forgotten.
func (c *Core) unlistAsync(j *job) {
	a := c.asyncJobs.Get(j.user.Key)
	if a == nil {
		return
	}
	i := a.firstFrom(j.seq)
	for i < len(a.jobs) && a.jobs[i].seq == j.seq && a.jobs[i].job != j { // a power cut gives sequences out again
		i++
	}
	if i == len(a.jobs) || a.jobs[i].job != j {
		return
	}
	a.jobs[i].job = nil
	a.finished++
	switch {
	case a.finished == len(a.jobs):
		c.asyncJobs.Delete(j.user.Key)
	case a.finished > len(a.jobs)/2:
		a.jobs, a.finished = slices.Clone(slices.DeleteFunc(a.jobs, func(l listedJob) bool { return l.job == nil })), 0
	}
}

// Unfinished names a key's async jobs that are queued or running, oldest first. It may stop short of the limit, and still have more.
func (c *Core) Unfinished(query status.UnfinishedQuery) status.Unfinished {
	found := status.Unfinished{Next: query.After}
	a := c.asyncJobs.Get(query.Key)
	if a == nil {
		return found
	}
	for looked, listed := range a.jobs[a.firstFrom(query.After+1):] {
		j := listed.job
		matches := j != nil && j.class.Value().generation == query.Generation && (query.AllUsers || j.user.User == query.User)
		if looked == maxListWork || matches && len(found.Jobs) == query.Limit {
			found.HasMore = true
			break
		}
		if matches {
			found.Jobs = append(found.Jobs, j.id)
		}
		found.Next = listed.seq
	}
	return found
}
