package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
)

// A line is a short queue for one member of a pool. A job joins it when its turn has come and
// another member is free, but the one that it prefers soon will be. The jobs behind it can then
// use the free member, and fair order still holds, because the job is charged for its turn as it joins.

// A heldTurn is the turn for which a job in a line has been charged.
type heldTurn struct {
	share   fair.Share
	charged float64
	until   moment // when it gives up on the member
	home    *home  // of its conversation, or nil
}

// joinLine moves the head of a queue to a member's line, in which it expects to wait no longer than limit.
func (c *Core) joinLine(j *job, member *target, limit time.Duration) {
	from := j.queue
	turn := &heldTurn{share: c.share(j), until: c.now + limit + limit/2, home: c.homeOf(j, member)}
	turn.charged = from.jobs.Serve(turn.share, j)
	c.dequeue(j)

	j.ensureHistory().turn = turn
	member.inLine++
	if turn.home != nil {
		turn.home.active++
	}
	i := slices.IndexFunc(member.queues, func(q *queue) bool { return q.lineFor == from })
	if i < 0 {
		i = len(member.queues)
		c.newQueue([]*target{member}, from.fallbackAfter).lineFor = from
	}
	c.enqueue(j, member.queues[i])
}

// staysInLine reports whether a job is in a line that still makes sense, given the queue that its plan now leads to.
func (c *Core) staysInLine(j *job, planned *queue) bool {
	return j.queue.lineFor == planned && c.inService(j.queue.targets[0], inTheClear, planned.fallbackAfter)
}

// useHeldTurn has an attempt from a line settle with the queue in which its job was charged.
func (c *Core) useHeldTurn(j *job, a *runningAttempt) {
	a.source.Settle(a.share, 0)
	from, turn := j.queue.lineFor, j.endTurn()
	a.source, a.costTarget, a.share, a.charged = from.jobs, from.targets[0], turn.share, turn.charged
}

// leaveLine counts a job out of its line. If it has not used its turn, its owner gets that back.
func (c *Core) leaveLine(j *job, line *queue) {
	line.targets[0].inLine--
	if j.history.turn != nil {
		turn := j.endTurn()
		j.history.waitedInLine = c.now >= turn.until
		line.lineFor.jobs.Undo(turn.share, turn.charged)
	}
}

func (j *job) endTurn() *heldTurn {
	turn := j.history.turn
	j.history.turn = nil
	if turn.home != nil {
		turn.home.active--
	}
	return turn
}
