package core

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxHomes bounds the conversations that are remembered. The least recently used are forgotten first.
	maxHomes = 200_000
	// hotFrom is how many attempts at once make a conversation a hot prefix, which is spread by load like new work.
	hotFrom = 8
	// HomeRenewal is how often the home of a conversation that goes on is reported again, so that its record can expire.
	HomeRenewal = 30 * time.Minute
)

// Home says which member of a model's pool has a conversation in its cache.
type Home struct {
	Conversation uint64 `json:"conversation"`
	Model        string `json:"model"`
	Member       string `json:"member"`
}

type homeKey struct {
	conversation uint64
	model        string
}

type home struct {
	member   string
	running  int // the conversation's attempts
	inLine   int // its jobs that wait for the member
	reportAt moment
}

// hot reports whether the conversation is really many that share a prefix: one alone sends a turn at a time.
func (h *home) hot() bool { return h.running >= hotFrom || h.inLine > 0 }

func newHomes() *simplelru.LRU[homeKey, *home] {
	homes, _ := simplelru.NewLRU[homeKey, *home](maxHomes, nil) // fails only for a size of 0
	return homes
}

// LearnHome takes in what another dispatcher, or an earlier run of this one, reported in a Step.
func (c *Core) LearnHome(h Home) {
	key := homeKey{h.Conversation, h.Model}
	if known, ok := c.homes.Get(key); ok {
		known.member = h.Member
		return
	}
	c.homes.Add(key, &home{member: h.Member})
}

// homeOf returns the home of a job's conversation in the pool of a target, or nil.
func (c *Core) homeOf(j *job, t *target) *home {
	if j.conversation == 0 {
		return nil
	}
	h, _ := c.homes.Get(homeKey{j.conversation, t.idFor(j).model})
	return h
}

func (c *Core) isHome(j *job, t *target) bool {
	h := c.homeOf(j, t)
	return h != nil && h.member == t.id.member
}

// noteMemberAttempt counts an attempt that leaves for a member of a pool, and makes that the home of its conversation.
// So a conversation that has spilled stays at its second member, where its cache is now warmest.
func (c *Core) noteMemberAttempt(j *job, t *target, a *runningAttempt) {
	t.recentAttempts.add(c.now, 1)
	if j.conversation == 0 {
		return
	}
	model, h := t.idFor(j).model, c.homeOf(j, t)
	if h == nil {
		h = &home{member: t.id.member}
		c.homes.Add(homeKey{j.conversation, model}, h)
	}
	if h.member != t.id.member {
		if left := c.targets[targetID{t.id.model, h.member}]; left != nil {
			left.spills++
		}
		if !h.hot() {
			h.member, h.reportAt = t.id.member, 0
		}
	}
	if c.now >= h.reportAt {
		h.reportAt = c.now + HomeRenewal
		c.newHomes = append(c.newHomes, Home{j.conversation, model, h.member})
	}
	h.running++
	a.home = h
}
