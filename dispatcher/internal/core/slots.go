package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/work"
)

const (
	// While others have called lately, one key or user may not take the last of every reservedShare slots.
	// A running attempt cannot be taken back, so slow ones would otherwise make everyone else wait for them to end.
	reservedShare = 10
	calledLately  = time.Minute
)

// occupants counts a limiter's running attempts by key and by user.
type occupants struct {
	keys  occupantsOf[string]
	users occupantsOf[work.Owner]
}

func (h *occupants) take(now moment, owner work.Owner) {
	h.keys.add(now, owner.Key, 1)
	h.users.add(now, owner, 1)
}

func (h *occupants) release(now moment, owner work.Owner) {
	h.keys.add(now, owner.Key, -1)
	h.users.add(now, owner, -1)
}

// occupantsOf counts running attempts by key, or by user.
type occupantsOf[Name comparable] struct {
	running compact.Map[Name, int]
	// The last two who started or ended an attempt are enough to tell anyone when another did.
	latest, previous sighting[Name]
}

type sighting[Name comparable] struct {
	name  Name
	until moment // it has called lately before this
}

func (h *occupantsOf[Name]) add(now moment, name Name, change int) {
	if n := h.running.Get(name) + change; n > 0 {
		h.running.Put(name, n)
	} else {
		h.running.Delete(name)
	}
	if h.latest.name != name {
		h.previous = h.latest
	}
	h.latest = sighting[Name]{name, now + calledLately}
}

// excludedUntil returns until when someone may take no further slot of so many; 0 if it may.
func (h *occupantsOf[Name]) excludedUntil(name Name, slots int) moment {
	if h.running.Get(name) < slots-slots/reservedShare {
		return 0
	}
	return h.othersUntil(name)
}

// othersUntil returns until when it will be true that another has called lately.
func (h *occupantsOf[Name]) othersUntil(name Name) moment {
	switch {
	case h.running.Len() > min(1, h.running.Get(name)):
		return never // another is running now
	case h.latest.name != name:
		return h.latest.until
	default:
		return h.previous.until
	}
}

// A shareExcess says who holds all the slots that one may.
type shareExcess int

const (
	withinShare shareExcess = iota
	userOverShare
	keyOverShare
)

// overShareAt tells whether the slots that a target has left are kept from a job's key or user, and until when.
func (c *Core) overShareAt(j *job, t *target) (shareExcess, moment) {
	for _, lim := range t.limiters {
		if lim.concurrency < reservedShare || lim.full() {
			continue
		}
		if until := lim.occupants.keys.excludedUntil(j.user.Key, lim.concurrency); until > c.now {
			return keyOverShare, until
		}
		if until := lim.occupants.users.excludedUntil(j.user.Owner, lim.concurrency); until > c.now {
			return userOverShare, until
		}
	}
	return withinShare, 0
}

// A skippedOwner is out of its queue's order until the end of a Dispatch.
type skippedOwner struct {
	restore func()
	until   moment // when to look at it again, even if nothing happens
}

// setAsideOverShare takes a job's key or user out of the order for the rest of this Dispatch
// if it is over its share, so that those behind it can go. It reports whether it did.
func (c *Core) setAsideOverShare(j *job, t *target, source *fair.Queue[*job]) bool {
	switch excess, until := c.overShareAt(j, t); excess {
	case keyOverShare:
		c.skipped = append(c.skipped, skippedOwner{source.SkipKey(c.share(j)), until})
	case userOverShare:
		c.skipped = append(c.skipped, skippedOwner{source.SkipUser(c.share(j)), until})
	default:
		return false
	}
	return true
}

func (c *Core) restoreSkipped() {
	for _, skipped := range slices.Backward(c.skipped) {
		skipped.restore()
		c.wakeAt(skipped.until)
	}
	clear(c.skipped)
	c.skipped = c.skipped[:0]
}
