package core

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

// SetGenerations has the next calls of Dispatch abandon the jobs of revoked keys. An attempt that is running
// may finish, but is its job's last. After a revocation it looks at every job.
func (c *Core) SetGenerations(now time.Time, current work.Generations) {
	c.advance(now)
	if maps.Equal(current, c.generations) {
		return
	}
	c.generations = current
	for _, j := range c.jobs.All() {
		if c.revoked(j) {
			c.cancelRevoked(j)
		}
	}
}

// CountQueued returns how many of the selected jobs are waiting to be sent. It looks at every job.
func (c *Core) CountQueued(_ time.Time, selector work.Selector) (count int) {
	for _, j := range c.jobs.All() {
		if j.running() == nil && !j.cancelled() && c.selects(selector, j) {
			count++
		}
	}
	return count
}

func (c *Core) revoked(j *job) bool { return j.class.Value().generation < c.generations[j.user.Key] }

func (c *Core) cancelRevoked(j *job) {
	j.ensureHistory().problem = apierror.Newf(apierror.JobCancelled, "This job's key was revoked before the job was answered.")
	if j.running() == nil {
		c.dequeue(j)
		c.timers.Set(j, c.now)
	}
}
