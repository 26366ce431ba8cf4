package breaker

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sluice/sluice/internal/work"
)

const (
	// maxSuspects bounds the callers that are remembered, since callers choose their own number.
	maxSuspects = 1024
	// proofLasts is for how long an answer shows that a target works.
	proofLasts = time.Minute
)

// Suspects remembers whose attempts have been failing at one target, and whether others were
// answered meanwhile. If they were, the failures were the callers' own. The zero value is ready.
type Suspects struct {
	// unproven has, for each user who has failed since the last answer, when that began.
	unproven map[work.Owner]time.Duration
	// atFault has the users who failed while others were answered, and for each of their keys
	// (with no User) how many they are. Each stays until it has an answer of its own.
	atFault    *simplelru.LRU[work.Owner, int]
	answeredAt time.Duration
}

func keyOf(user work.Owner) work.Owner { return work.Owner{Key: user.Key} }

// Failed notes a failure, and reports whether it may be the target's fault. It is not if its owner,
// or the owner's whole key, has been failing while others were answered, and others still are.
func (s *Suspects) Failed(now time.Duration, owner work.Owner) bool {
	if s.wasAtFault(owner) && now-s.answeredAt < proofLasts {
		return false
	}
	if s.unproven == nil {
		s.unproven = map[work.Owner]time.Duration{}
	}
	if _, known := s.unproven[owner]; !known && len(s.unproven) < maxSuspects {
		s.unproven[owner] = now
	}
	return true
}

// Answered notes the answer to an attempt that left at a time. That clears its owner, and puts
// at fault those who were failing by then. A key is at fault if several of its users were.
func (s *Suspects) Answered(now, left time.Duration, owner work.Owner) {
	s.answeredAt = now
	for user, since := range s.unproven {
		if since <= left {
			delete(s.unproven, user)
			s.putAtFault(user)
		}
	}
	delete(s.unproven, owner)
	if s.atFault != nil {
		s.atFault.Remove(owner)
		s.atFault.Remove(keyOf(owner))
	}
}

func (s *Suspects) putAtFault(user work.Owner) {
	if s.atFault == nil {
		s.atFault, _ = simplelru.NewLRU[work.Owner, int](maxSuspects, nil) // fails only for a size of 0
	}
	if !s.atFault.Contains(user) {
		users, _ := s.atFault.Get(keyOf(user))
		s.atFault.Add(keyOf(user), users+1)
	}
	s.atFault.Add(user, 1)
}

func (s *Suspects) wasAtFault(owner work.Owner) bool {
	if s.atFault == nil {
		return false
	}
	users, _ := s.atFault.Peek(keyOf(owner))
	return users >= enoughToWiden || s.atFault.Contains(owner)
}

// Failing reports whether a user, or its whole key, has failed since it was last answered.
func (s *Suspects) Failing(owner work.Owner) bool {
	_, unproven := s.unproven[owner]
	return unproven || s.wasAtFault(owner)
}

// Coverage returns the narrowest one that takes in all whose failures may be the target's fault.
func (s *Suspects) Coverage() (c Coverage) {
	for user := range s.unproven {
		c.Add(user)
	}
	return c
}
