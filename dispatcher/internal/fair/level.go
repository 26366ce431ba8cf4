package fair

import (
	"math"

	"github.com/sluice/sluice/dispatcher/internal/compact"
)

// A node is a key, or one user of a key.
type node[T any] struct {
	name   string
	weight float64
	tag    float64 // the service it has had, over its weight, in its level's virtual time
	credit float64 // a refund that is not yet taken off tag
	turn   int64   // settles equal ranks; negative for a newcomer

	users *level[T]               // a key's
	items compact.Heap[uint64, T] // a user's

	index        int32
	veteranIndex int32
	queued       int32
	deferred     int32 // a part of a user's queued
	running      int32
	ready        bool
	suspended    bool
	resumed      bool // it keeps its place for one more turn, but earns nothing for the time it sat out
}

func (n *node[T]) idle() bool {
	return n.queued == 0 && n.running == 0 && !n.suspended && (n.users == nil || n.users.nodes.Len() == 0)
}

// A level shares service between siblings: the keys of a queue, or the users of a key.
type level[T any] struct {
	virtualTime float64
	weight      float64 // of the ready nodes
	newcomers   int     // ready nodes that have not been served yet
	turns       int64
	usualCost   float64 // a running mean of what a turn adds to a tag
	nodes       compact.Map[string, *node[T]]
	ready       compact.Heap[float64, *node[T]]
	// veterans holds the ready nodes that are not newcomers.
	veterans compact.Heap[float64, *node[T]]
	// indebted holds idle nodes until virtual time has passed their tags,
	// so that nobody can reset their share by pausing briefly.
	indebted compact.Heap[float64, *node[T]]
}

// headStart lets a newcomer win ties against those who have been served.
const headStart = 1 << 62

func newLevel[T any](order *compact.Order[*node[T]]) *level[T] {
	veteranOrder := &compact.Order[*node[T]]{Index: func(n *node[T]) *int32 { return &n.veteranIndex }}
	return &level[T]{
		ready: compact.NewHeap[float64](order), veterans: compact.NewHeap[float64](veteranOrder), indebted: compact.NewHeap[float64](order),
	}
}

func (l *level[T]) first() *node[T] {
	n, _ := l.ready.First()
	return n
}

// markReady lets n compete for turns.
func (l *level[T]) markReady(n *node[T]) {
	if !n.ready {
		l.indebted.Remove(n)
		if !n.resumed {
			l.limitVirtualTime()
			n.tag = max(n.tag, l.virtualTime)
		}
		l.turns++
		n.ready, n.turn = true, l.turns-headStart
		l.weight += n.weight
		l.newcomers++
	}
	if n.turn >= 0 {
		l.veterans.Set(n, n.tag)
	}
	rank := n.tag
	if n.users == nil && l.ready.Len() >= crowd {
		rank = l.sweepRank(n)
	}
	l.ready.Set(n, rank)
	l.forget()
}

// limitVirtualTime keeps a newcomer within one turn of the front. Virtual time runs on
// estimates, and one that was far too high would put it many real calls behind a flood.
func (l *level[T]) limitVirtualTime() {
	if l.veterans.Len() > 0 {
		_, front := l.veterans.First()
		l.virtualTime = min(l.virtualTime, math.Nextafter(front, math.Inf(1)))
	}
}

// markUnready takes n out of the competition.
func (l *level[T]) markUnready(n *node[T]) {
	if n.ready {
		l.ready.Remove(n)
		l.veterans.Remove(n)
		n.ready = false
		l.weight -= n.weight
		l.moveToBack(n)
	}
	if n.queued == 0 {
		n.resumed, n.credit = false, 0
	}
	if n.idle() {
		l.indebted.Set(n, n.tag)
	}
	l.forget()
}

// forget drops idle nodes that owe nothing. Once nobody waits, nobody is owed.
func (l *level[T]) forget() {
	for l.indebted.Len() > 0 {
		n, tag := l.indebted.First()
		if tag > l.virtualTime && l.ready.Len() > 0 {
			return
		}
		l.indebted.Remove(n)
		l.nodes.Delete(n.name)
	}
}

func (l *level[T]) reweigh(n *node[T], weight float64) {
	if n.ready {
		l.weight += weight - n.weight
	}
	n.weight = weight
}

// serve charges n for a call that starts.
func (l *level[T]) serve(n *node[T], cost float64) {
	const memory = 64
	l.usualCost += (cost/n.weight - l.usualCost) / memory
	if n.resumed {
		n.tag, n.resumed = max(n.tag, l.virtualTime), false
	}
	l.virtualTime = max(l.virtualTime, n.tag)
	if n.turn < 0 && n.users == nil && n.ready {
		l.virtualTime += cost / l.weight
	}
	n.tag += cost / n.weight
	n.running++
	l.moveToBack(n)
	repaid := min(n.credit, cost/n.weight/2)
	n.tag, n.credit = n.tag-repaid, n.credit-repaid
}

// moveToBack puts n last among its equals, and no longer counts it as a newcomer.
func (l *level[T]) moveToBack(n *node[T]) {
	if n.turn < 0 {
		l.newcomers--
	}
	l.turns++
	n.turn = l.turns
}

// settle ends a call that cost extra more than it was charged. While newcomers wait, a refund
// takes n no further back than virtual time: many refunds at once would let a flood pass them.
func (l *level[T]) settle(n *node[T], extra float64) {
	change := extra/n.weight - n.credit
	n.credit = 0
	if floor := min(0, l.virtualTime-n.tag); n.ready && l.newcomers > 0 && change < floor {
		n.credit, change = floor-change, floor
	}
	n.running--
	n.tag += change
	if l.newcomers == 0 {
		l.rewind(n, change)
	}
}

// undo ends a call that was not made.
func (l *level[T]) undo(n *node[T], charged float64) {
	const nudge = 1.0001 // so that it comes before those it tied with, as it did the first time
	change := -nudge * charged / n.weight
	n.running--
	n.tag += change
	l.rewind(n, change)
}

// rewind takes back what virtual time ran ahead on an estimate, which would put later newcomers behind the refund.
func (l *level[T]) rewind(n *node[T], change float64) {
	if change < 0 && n.ready {
		l.virtualTime += change * n.weight / l.weight
	}
}
