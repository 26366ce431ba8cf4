package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
)

// refereeLife is how long a gate goes on counting shares after routes last competed for it.
const refereeLife = time.Minute

// An offer is the head of a route, bidding for a lane that has room.
type offer struct {
	job    *job
	route  *route
	queue  *fair.Queue[*job]
	lane   *lane
	share  fair.Share
	need   pace.Need
	passed int // how many gates it has got through
}

func (c *Core) newOffer(j *job, l *lane, q *fair.Queue[*job]) offer {
	return offer{job: j, route: j.route, queue: q, lane: l, share: c.share(j), need: l.need(j.size())}
}

// contest takes the round's offers through the gates, and returns the one that passes all, or nil.
// A gate lets only the best claim try, and stays shut while that one waits for
// tokens. So small calls cannot starve a large one.
func (c *Core) contest() *offer {
	for level := range gateCount {
		for i := range c.offers {
			if o := &c.offers[i]; o.passed == level {
				c.bid(o, o.lane.gates[level])
			}
		}
		for i := range c.offers {
			o := &c.offers[i]
			switch g := o.lane.gates[level]; {
			case o.passed != level || g.limited && g.best != o:
			case c.reached(g.tokens.ReadyAt(o.need)):
				o.passed++
			default:
				g.reserved = c.round
			}
		}
	}
	if c.pool.round != c.round {
		return nil
	}
	return c.pool.best
}

func (c *Core) bid(o *offer, g *gate) {
	if !g.limited {
		return
	}
	if g.round != c.round {
		g.round, g.best = c.round, o
		return
	}
	if g.contested = c.now; g.referee == nil {
		g.referee = &fair.Referee{}
	}
	if o.beats(g.best, g.referee) {
		g.best = o
	}
}

func (o *offer) beats(other *offer, referee *fair.Referee) bool {
	if o.job.user == other.job.user {
		return o.job.seq < other.job.seq
	}
	if order := referee.Compare(o.share, other.share); order != 0 {
		return order < 0
	}
	return o.route.served < other.route.served
}

// chargeContest charges the winner at each gate that is fought over, and in the queues
// that it beat there. So spreading a flood over several models gains it nothing.
func (c *Core) chargeContest(winner *offer, call *call) {
	winner.route.served = c.round
	for level, g := range winner.lane.gates {
		if g.referee == nil {
			continue
		}
		cost := g.cost(call.demand)
		var keys, users float64
		for i := range c.offers {
			o := &c.offers[i]
			if o.lane.gates[level] != g {
				continue
			}
			k, u := o.queue.Rivals(winner.share.Key)
			keys, users = keys+k, users+u
			if o.passed == level {
				o.queue.Bill(winner.share, cost)
			}
		}
		g.referee.Serve(winner.share, cost, keys, users)
		call.referees[level] = g.referee
	}
}
