package fair

import "math"

// crowd is the number of waiting users from which a key is served in sweeps.
//
// Exact order would pick a large queue's items from all over the store, where
// each read loads a whole block. So in a crowd tags are rounded down to about
// one item's cost, and equal ranks go by sequence: a round of turns is one pass
// through the store. The tags stay exact, so nobody is ever more than a round out.
const crowd = 1024

// sweepRank returns the rank of a user in a crowd, and settles its turn among equals.
func (l *level[T]) sweepRank(user *node[T]) float64 {
	if user.turn >= 0 { // newcomers are in the order of their items already
		_, seq := user.items.First()
		user.turn = int64(seq)
	}
	rank := user.tag
	if l.usualCost > 0 {
		// A power of two, so that tags rounded at different times still meet.
		_, exponent := math.Frexp(l.usualCost)
		step := math.Ldexp(1, exponent)
		rank = math.Floor(rank/step) * step
	}
	_, underWay := l.ready.First()
	return max(rank, underWay)
}
