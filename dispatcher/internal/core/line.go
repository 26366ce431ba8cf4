package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/status"
)

// A line is a short queue for one member of a pool. A job joins it when its turn has come and
// another member is free, but the one that it prefers soon will be. The jobs behind it can then
// use the free member, and fair order still holds, because the job is charged for its turn as it joins.

// linePlanLifetime is how late a job in a line may learn that its budgets have changed its plan. Its hold is checked all the same.
const linePlanLifetime = 250 * time.Millisecond

// A paidTurn is the turn for which a job in a line has been charged.
type paidTurn struct {
	share     fair.Share
	charged   float64
	need      tokenNeed
	plannedAt moment
	until     moment // when it gives up on the member
	home      *home  // of its conversation, or nil
}

// joinLine moves the head of a queue to a member's line, in which it expects to wait no longer than limit.
func (c *Core) joinLine(j *job, member *target, limit time.Duration) {
	from := j.queue
	turn := &paidTurn{share: c.share(j), plannedAt: c.now, need: member.need(c.now, j), until: c.now + limit + limit/2, home: c.homeOf(j, member)}
	turn.charged = from.jobs.Serve(turn.share, j)
	c.dequeue(j)

	j.ensureHistory().turn = turn
	member.inLine++
	if turn.home != nil {
		turn.home.inLine++
	}
	i := slices.IndexFunc(member.queues, func(q *queue) bool { return q.lineFor == from })
	if i < 0 {
		i = len(member.queues)
		c.newQueue([]*target{member}, from.fallbackAfter).lineFor = from
	}
	c.enqueue(j, member.queues[i])
}

// nominateFromLine is nominate for a line, which it passes over quickly while its member is well but busy.
// Under a backlog most members have a line, so each round looks at as many lines as there are members.
func (c *Core) nominateFromLine(line *queue) {
	t := line.targets[0]
	j, hasHead := line.jobs.Head()
	switch {
	case !hasHead:
	case !c.memberIsWell(line):
		c.nominate(line)
	case !c.hasCapacity(t):
	case t.tokensReadyAt(&j.history.turn.need) > c.now:
		// It cannot win this round, but competes so that smaller jobs do not take the tokens that it waits for.
		turn := j.history.turn
		c.candidates = append(c.candidates, candidate{job: j, queue: line, source: line.jobs, target: t, share: turn.share, need: turn.need})
	default:
		c.nominate(line)
	}
}

func (c *Core) memberIsWell(line *queue) bool {
	t := line.targets[0]
	return t.boundTo == c.policy && t.breaker.State() == status.Closed && c.inService(t, inTheClear, line.fallbackAfter)
}

// keepsPlan reports whether a job in a line may go by its last plan, since making one looks at the whole pool.
// If not, it notes that one is about to be made.
func (c *Core) keepsPlan(j *job) bool {
	turn := j.history.turn
	if c.now-turn.plannedAt < linePlanLifetime && turn.plannedAt > c.policySince && c.memberIsWell(j.queue) {
		return true
	}
	turn.plannedAt = c.now
	return false
}

// staysInLine reports whether a job is in a line that still makes sense, given the queue that its plan now leads to.
func (c *Core) staysInLine(j *job, planned *queue) bool {
	return j.queue.lineFor == planned && c.inService(j.queue.targets[0], inTheClear, planned.fallbackAfter)
}

// usePaidTurn has an attempt from a line settle with the queue in which its job was charged.
func (c *Core) usePaidTurn(j *job, a *runningAttempt) {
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

func (j *job) endTurn() *paidTurn {
	turn := j.history.turn
	j.history.turn = nil
	if turn.home != nil {
		turn.home.inLine--
	}
	return turn
}
