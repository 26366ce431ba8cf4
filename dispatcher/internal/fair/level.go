package fair

import "github.com/sluice/sluice/dispatcher/internal/compact"

// A node is a key, or one user of a key.
type node[T any] struct {
	name   string
	weight float64
	tag    float64 // the service it has had, over its weight, on its level's clock
	turn   int64   // settles equal ranks

	users *level[T]               // a key's
	items compact.Heap[uint64, T] // a user's

	slot      int32
	queued    int32
	running   int32
	ready     bool
	suspended bool
	resumed   bool // it keeps its place for one more turn, but earns nothing for the time it sat out
}

func (n *node[T]) idle() bool {
	return n.queued == 0 && n.running == 0 && !n.suspended && (n.users == nil || n.users.nodes.Len() == 0)
}

// A level shares service between siblings: the keys of a queue, or the users of a key.
type level[T any] struct {
	clock  float64
	weight float64 // of the ready nodes
	turns  int64
	nodes  compact.Map[string, *node[T]]
	ready  compact.Heap[float64, *node[T]]
	// indebted holds idle nodes until the clock has passed their tags,
	// so that leaving for an instant sheds no debt.
	indebted compact.Heap[float64, *node[T]]
}

// headStart lets a newcomer win ties against those who have been served.
const headStart = 1 << 62

func newLevel[T any](order *compact.Order[*node[T]]) *level[T] {
	return &level[T]{ready: compact.NewHeap[float64](order), indebted: compact.NewHeap[float64](order)}
}

func (l *level[T]) first() *node[T] {
	n, _ := l.ready.First()
	return n
}

// offer makes n compete, at a rank that is lead beyond its tag.
func (l *level[T]) offer(n *node[T], lead float64) {
	if !n.ready {
		l.indebted.Remove(n)
		if !n.resumed {
			n.tag = max(n.tag, l.clock)
		}
		l.turns++
		n.ready, n.turn = true, l.turns-headStart
		l.weight += n.weight
	}
	l.ready.Set(n, n.tag+lead)
	l.forget()
}

// withdraw takes n out of the competition.
func (l *level[T]) withdraw(n *node[T]) {
	if n.ready {
		l.ready.Remove(n)
		n.ready = false
		l.weight -= n.weight
	}
	if n.queued == 0 {
		n.resumed = false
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
		if tag > l.clock && l.ready.Len() > 0 {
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

// serve charges n for a call that starts, and returns its tag from before.
func (l *level[T]) serve(n *node[T], cost float64) (start float64) {
	if n.resumed {
		n.tag, n.resumed = max(n.tag, l.clock), false
	}
	start = n.tag
	n.tag += cost / n.weight
	n.running++
	l.turns++
	n.turn = l.turns
	return start
}

// settle ends a call that cost extra more than it was charged.
func (l *level[T]) settle(n *node[T], extra float64) {
	n.running--
	n.tag += extra / n.weight
	if extra < 0 && n.ready {
		// The clock ran ahead on the estimate. Left there, it would put newcomers behind the refund.
		l.clock += extra / l.weight
	}
}
