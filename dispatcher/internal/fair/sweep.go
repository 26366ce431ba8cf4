package fair

import "math"

// crowd is the number of waiting users from which a key is served in sweeps.
//
// Exact order would pick a large queue's items from all over the store, where
// each read loads a whole block. So in a crowd ranks are rounded up to about
// one item's cost, and equal ranks go by sequence: a round of turns is one pass
// through the store. Tags stay exact, so nobody is ever more than a round out.
const crowd = 1024

// seat returns the rank at which a user with a next item of cost lead competes, and settles its turn among equals.
func (l *level[T]) seat(user *node[T], lead float64) float64 {
	const memory = 64
	l.usualLead += (lead - l.usualLead) / memory
	rank := user.tag + lead
	if l.ready.Len() < crowd || l.usualLead <= 0 {
		return rank
	}
	if user.turn >= 0 { // newcomers are in the order of their items already
		_, seq := user.items.First()
		user.turn = int64(seq)
	}
	// A power of two, so that ranks rounded at different times still meet.
	_, exponent := math.Frexp(l.usualLead)
	step := math.Ldexp(1, exponent)
	return math.Ceil(rank/step) * step
}

// joinSweep keeps a rank from breaking into the pass that is under way.
func (l *level[T]) joinSweep(rank float64) float64 {
	if l.ready.Len() < crowd {
		return rank
	}
	_, current := l.ready.First()
	return max(rank, current)
}
