// Package fair shares service by weight between keys, and then between the users of each key.
// It is start-time fair queuing (Goyal, Vin and Cheng, 1996), on two levels.
//
// Each key and user has a tag: the cost of the service it has had, divided by its weight. The
// lowest tag goes next. A level's virtual time follows the tags of those being served, and
// whoever starts to wait gets a tag no lower than that. So a key cannot save up turns by being
// idle, and it cannot reset its share by pausing briefly either: its tag is kept until virtual
// time has passed it.
//
// Two things differ from the textbook. A cost is only an estimate until its attempt ends, and is
// corrected then. And serving a new user moves virtual time on by that user's share: ids are
// free to make, and an endless stream of new ones would otherwise stop it and starve everyone else.
package fair

import (
	"iter"
	"math"

	"github.com/sluice/sluice/dispatcher/internal/compact"
)

// Share says whose an item is. Weights are above zero.
type Share struct {
	Key, User             string
	KeyWeight, UserWeight float64
	// Deferred puts the item after all those of its user that are not.
	Deferred bool
}

// Rank returns an item's place in the order of its user's items.
func (s Share) Rank(seq uint64) uint64 {
	const afterAll = 1 << 61
	if s.Deferred {
		return seq + afterAll
	}
	return seq
}

// Queue orders items fairly, and by Share.Rank within a user. Its changes cost O(log n).
type Queue[T any] struct {
	keys      *level[T]
	nodeOrder *compact.Order[*node[T]]
	itemOrder *compact.Order[T]
	cost      func(T) float64
	length    int
}

// NewQueue returns an empty queue. Index gives the field in which an item
// keeps its place, and cost what serving it is expected to cost.
func NewQueue[T any](index func(T) *int32, cost func(T) float64) *Queue[T] {
	order := &compact.Order[*node[T]]{
		Index:  func(n *node[T]) *int32 { return &n.index },
		Before: func(a, b *node[T]) bool { return a.turn < b.turn },
	}
	return &Queue[T]{keys: newLevel(order), nodeOrder: order, itemOrder: &compact.Order[T]{Index: index}, cost: cost}
}

// Len returns the number of items, suspended ones included.
func (q *Queue[T]) Len() int { return q.length }

// Idle reports whether nothing is queued, being served or suspended.
func (q *Queue[T]) Idle() bool { return q.keys.nodes.Len() == 0 }

// Head returns the item whose turn it is.
func (q *Queue[T]) Head() (item T, ok bool) {
	if q.keys.ready.Len() == 0 {
		return item, false
	}
	item, _ = q.keys.first().users.first().items.First()
	return item, true
}

// Push adds an item.
func (q *Queue[T]) Push(s Share, item T, seq uint64) {
	key, user := q.find(s)
	if key == nil {
		key = &node[T]{name: s.Key, users: newLevel(q.nodeOrder)}
		q.keys.nodes.Put(s.Key, key)
	}
	if user == nil {
		user = &node[T]{name: s.User, items: compact.NewHeap[uint64](q.itemOrder)}
		key.users.nodes.Put(s.User, user)
	}
	q.reweigh(key, user, s)
	user.items.Set(item, s.Rank(seq))
	q.count(key, user, s, 1)
}

// Remove takes out an item that was not served.
func (q *Queue[T]) Remove(s Share, item T) {
	key, user := q.find(s)
	user.items.Remove(item)
	q.count(key, user, s, -1)
}

// Serve takes out an item and charges for it. Settle must follow, once the true cost is known.
func (q *Queue[T]) Serve(s Share, item T) (charged float64) {
	key, user := q.find(s)
	q.reweigh(key, user, s)
	charged = q.cost(item)
	q.keys.serve(key, charged)
	key.users.serve(user, charged)
	user.items.Remove(item)
	q.count(key, user, s, -1)
	return charged
}

// Settle corrects what Serve charged by extra, which is negative for a refund.
func (q *Queue[T]) Settle(s Share, extra float64) {
	key, user := q.find(s)
	q.keys.settle(key, extra)
	key.users.settle(user, extra)
	q.rank(key, user)
}

// Undo takes the place of Settle when nothing was served. An item that was pushed again gets its old turn back.
func (q *Queue[T]) Undo(s Share, charged float64) {
	key, user := q.find(s)
	q.keys.undo(key, charged)
	key.users.undo(user, charged)
	q.rank(key, user)
}

// ChargeForOther charges for service that another queue gave, out of capacity that this one wanted too.
func (q *Queue[T]) ChargeForOther(s Share, cost float64) {
	key, user := q.find(s)
	if key == nil || !key.ready {
		return
	}
	key.tag += cost / key.weight
	if user != nil && user.ready {
		user.tag += cost / user.weight
	}
	q.rank(key, user)
	q.keys.virtualTime = max(q.keys.virtualTime, q.keys.first().tag)
	key.users.virtualTime = max(key.users.virtualTime, key.users.first().tag)
}

// SuspendUser passes over a user that has items queued, until resume is called.
func (q *Queue[T]) SuspendUser(s Share) (resume func()) {
	key, user := q.find(s)
	return q.suspend(user, key, user)
}

// SuspendKey passes over a key that has items queued, until resume is called.
func (q *Queue[T]) SuspendKey(s Share) (resume func()) {
	key, _ := q.find(s)
	return q.suspend(key, key, nil)
}

// SkipUser is like SuspendUser, for a moment in which someone cannot use its turn
// through no fault of its own. It is still owed that turn afterwards.
func (q *Queue[T]) SkipUser(s Share) (resume func()) {
	key, user := q.find(s)
	return q.skip(user, key, user)
}

// SkipKey is SkipUser for a whole key.
func (q *Queue[T]) SkipKey(s Share) (resume func()) {
	key, _ := q.find(s)
	return q.skip(key, key, nil)
}

func (q *Queue[T]) skip(n, key, user *node[T]) (resume func()) {
	keyResumed, resumed := key.resumed, n.resumed
	resumeSuspended := q.suspend(n, key, user)
	return func() {
		key.resumed = true // if the user was its only one, the key has sat out too
		resumeSuspended()
		key.resumed, n.resumed = keyResumed, resumed
	}
}

func (q *Queue[T]) suspend(n, key, user *node[T]) (resume func()) {
	n.suspended = true
	q.rank(key, user)
	return func() {
		n.suspended, n.resumed = false, true
		q.rank(key, user)
	}
}

// WaitingWeights returns the summed weights of the keys that wait, and of the users that wait under one key.
func (q *Queue[T]) WaitingWeights(key string) (keys, users float64) {
	if n := q.keys.nodes.Get(key); n != nil {
		users = n.users.weight
	}
	return q.keys.weight, users
}

// Queued returns how many items a user has.
func (q *Queue[T]) Queued(s Share) int {
	if _, user := q.find(s); user != nil {
		return int(user.queued)
	}
	return 0
}

// Ahead returns how many of a user's items would go before a new one.
func (q *Queue[T]) Ahead(s Share) int {
	switch _, user := q.find(s); {
	case user == nil:
		return 0
	case s.Deferred:
		return int(user.queued)
	default:
		return int(user.queued - user.deferred)
	}
}

// Keys yields each key, with how many items it has.
func (q *Queue[T]) Keys() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for name, key := range q.keys.nodes.All() {
			if !yield(name, int(key.queued)) {
				return
			}
		}
	}
}

// Position estimates which turn, from 1, is that of a queued item.
func (q *Queue[T]) Position(s Share, item T) int {
	key, user := q.find(s)
	turns := float64(user.items.Ahead(item) + 1)
	turns = key.users.turnsUntil(user, turns, int(key.queued))
	return int(math.Round(q.keys.turnsUntil(key, turns, q.length)))
}

// turnsUntil estimates how many turns pass, among siblings with total items, until n has had its own.
func (l *level[T]) turnsUntil(n *node[T], own float64, total int) float64 {
	others := max(0, l.weight-n.weight) / n.weight * (own - 1)
	if n.ready {
		others += float64(l.ready.Ahead(n))
	}
	return own + min(others, float64(total-int(n.queued)))
}

func (q *Queue[T]) find(s Share) (key, user *node[T]) {
	key = q.keys.nodes.Get(s.Key)
	if key != nil {
		user = key.users.nodes.Get(s.User)
	}
	return key, user
}

func (q *Queue[T]) reweigh(key, user *node[T], s Share) {
	q.keys.reweigh(key, s.KeyWeight)
	key.users.reweigh(user, s.UserWeight)
}

func (q *Queue[T]) count(key, user *node[T], s Share, change int32) {
	if s.Deferred {
		user.deferred += change
	}
	q.length += int(change)
	key.queued += change
	user.queued += change
	q.rank(key, user)
}

// rank puts a key, and a user of it unless that is nil, where they now belong.
func (q *Queue[T]) rank(key, user *node[T]) {
	switch {
	case user == nil:
	case user.queued > 0 && !user.suspended:
		key.users.markReady(user)
	default:
		key.users.markUnready(user)
	}
	if key.users.ready.Len() > 0 && !key.suspended {
		q.keys.markReady(key)
	} else {
		q.keys.markUnready(key)
	}
}
