package fair

import (
	"cmp"
	"maps"
)

const (
	// debtRounds is for how many rounds of everybody's service a tag is remembered.
	debtRounds = 3
	// maxCredit is how many calls' worth a tag may lag. A queue's own order can keep its turn from someone for a moment.
	maxCredit = 4
)

// Arbiter keeps shares fair across queues. It decides between the heads of queues that draw on one resource, by
// what their keys and users have had of it through any queue. The zero value is ready.
type Arbiter struct {
	keys  tally
	users map[string]*tally // by key
}

// Compare is negative if a has the better claim, and positive if b has.
func (r *Arbiter) Compare(a, b Share) int {
	if a.Key != b.Key {
		return cmp.Compare(r.keys.tag(a.Key), r.keys.tag(b.Key))
	}
	if users := r.users[a.Key]; users != nil {
		return cmp.Compare(users.tag(a.User), users.tag(b.User))
	}
	return 0
}

// Serve charges for a call. Keys and users are the summed weights of all who wanted the resource: see Queue.WaitingWeights.
func (r *Arbiter) Serve(s Share, cost, keys, users float64) {
	if r.users == nil {
		r.users = map[string]*tally{}
	}
	if r.users[s.Key] == nil {
		r.users[s.Key] = &tally{}
	}
	r.keys.serve(s.Key, cost, s.KeyWeight, keys)
	r.users[s.Key].serve(s.User, cost, s.UserWeight, users)
}

// Settle corrects what Serve charged by extra.
func (r *Arbiter) Settle(s Share, extra float64) {
	if users := r.users[s.Key]; users != nil {
		r.keys.settle(s.Key, extra/s.KeyWeight)
		users.settle(s.User, extra/s.UserWeight)
	}
}

// A tally keeps the tags of siblings. They expire with the service given, not with
// virtual time, which a stream of new names would hold still.
type tally struct {
	virtualTime float64
	served      float64
	marks       map[string]mark
	sweepAt     int
}

type mark struct {
	tag           float64
	expires       float64 // a reading of served
	waitingWeight float64
}

func (t *tally) tag(name string) float64 {
	if m := t.marks[name]; m.expires > t.served {
		return m.tag
	}
	return t.virtualTime
}

func (t *tally) serve(name string, cost, weight, waitingWeight float64) {
	step := cost / weight
	start := max(t.tag(name), t.virtualTime-maxCredit*step)
	t.virtualTime = max(t.virtualTime, start)
	t.served += cost
	if len(t.marks) >= t.sweepAt {
		live := map[string]mark{}
		maps.DeleteFunc(t.marks, func(_ string, m mark) bool { return m.expires <= t.served })
		maps.Copy(live, t.marks)
		t.marks, t.sweepAt = live, 2*len(live)+16
	}
	t.marks[name] = mark{tag: start + step, expires: t.served + debtRounds*step*waitingWeight, waitingWeight: waitingWeight}
}

func (t *tally) settle(name string, step float64) {
	m := t.marks[name]
	if m.expires <= t.served {
		if step <= 0 || m.waitingWeight == 0 {
			return
		}
		m.tag, m.expires = t.virtualTime, t.served
	}
	m.tag += step
	m.expires += debtRounds * max(0, step) * m.waitingWeight
	t.marks[name] = m
}
