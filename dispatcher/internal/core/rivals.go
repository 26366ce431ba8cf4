package core

import (
	"maps"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
)

const (
	// loadSamples is over about how many seconds ordinary use is averaged. Batches are long, and a busy moment says little of their finish.
	loadSamples = 600
	// maxRivalUsers bounds the users remembered for each key. Among more, one's share is too small to matter.
	maxRivalUsers = 256
	// minShare is what urgent work is assumed to get at worst, so that forecasts stay finite.
	minShare = 0.01
)

// ordinaryUse is what a limiter knows of the jobs that background work gives way to. It is gathered only while there is such work.
type ordinaryUse struct {
	backgroundRunning int // always counted

	load       mean    // the part of the scarcest limit that they take
	seconds    float64 // of the pace, that they have taken since measuredAt
	measuredAt moment

	keys      map[string]*rivalKey // those that have called lately, or have deadlines to meet
	keyWeight float64              // summed over keys
}

// A rival competes for the ordinary share of a limiter.
type rival struct {
	weight float64
	use    decaying // in seconds of the scarcest limit
	seenAt moment
}

func (r *rival) load(now moment) float64 { return r.use.value(now) / loadSpan.Seconds() }

type rivalKey struct {
	rival

	users     map[string]*rival
	workloads map[string]moment // when each model's deadlines were last looked at
}

// noteOrdinaryUse counts an attempt of a job that is not background work.
func (c *Core) noteOrdinaryUse(t *target, a *runningAttempt) {
	for _, lim := range t.limiters {
		if !lim.limited {
			continue
		}
		lim.ordinary.seconds += lim.paceCost(a.demand)
		key, cost := lim.ordinary.see(c.now, a.share), lim.cost(a.demand)
		key.use.add(c.now, cost)
		if key.users[a.share.User] == nil && len(key.users) < maxRivalUsers {
			key.users[a.share.User] = &rival{}
		}
		if user := key.users[a.share.User]; user != nil {
			user.weight, user.seenAt = a.share.UserWeight, c.now
			user.use.add(c.now, cost)
		}
	}
}

// see notes that a key competes for the limiter.
func (u *ordinaryUse) see(now moment, s fair.Share) *rivalKey {
	key := u.keys[s.Key]
	if key == nil {
		if u.keys == nil {
			u.keys = map[string]*rivalKey{}
		}
		key = &rivalKey{users: map[string]*rival{}, workloads: map[string]moment{}}
		u.keys[s.Key] = key
	}
	u.keyWeight += s.KeyWeight - key.weight
	key.weight, key.seenAt = s.KeyWeight, now
	return key
}

// measureOrdinaryUse takes a sample of the load, and forgets the rivals that have gone. It is called about once a second.
func (lim *limiter) measureOrdinaryUse(now moment, wanted bool) {
	u := &lim.ordinary
	switch {
	case !wanted:
		*u = ordinaryUse{backgroundRunning: u.backgroundRunning}
	case u.load.samples == 0:
		lim.ordinaryLoad(now)
	case now-u.measuredAt >= time.Second:
		u.load.addOver(loadSamples, max(u.seconds/(now-u.measuredAt).Seconds(), lim.ordinarySlots()))
		u.seconds, u.measuredAt = 0, now
		u.forgetRivals(now - calledLately)
	}
}

func (u *ordinaryUse) forgetRivals(before moment) {
	u.keyWeight = 0
	for name, key := range u.keys {
		if key.seenAt < before {
			delete(u.keys, name)
			continue
		}
		u.keyWeight += key.weight
		maps.DeleteFunc(key.users, func(_ string, user *rival) bool { return user.seenAt < before })
		maps.DeleteFunc(key.workloads, func(_ string, seenAt moment) bool { return seenAt < before })
	}
}

// ordinaryLoad returns the part of the scarcest limit that ordinary jobs take.
func (lim *limiter) ordinaryLoad(now moment) float64 {
	u := &lim.ordinary
	if u.load.samples == 0 { // background work is new here, so all that came before was ordinary
		u.load.add(max(lim.recent.value(now)/loadSpan.Seconds(), lim.ordinarySlots()))
		u.seconds, u.measuredAt = 0, now
	}
	return u.load.value
}

func (lim *limiter) ordinarySlots() float64 {
	if lim.concurrency == 0 {
		return 0
	}
	return float64(lim.running-lim.ordinary.backgroundRunning) / float64(lim.concurrency)
}

// sureShare returns the part of a limiter that a user's urgent jobs for a model can count on, even if every other key wants more.
// Within its key that is its share by weight, less what its own waiting calls take first, or else what the key's users leave.
func (u *ordinaryUse) sureShare(now moment, s fair.Share, model string) float64 {
	key := u.see(now, s)
	key.workloads[model] = now
	ofKey, weight, own := key.weight/u.keyWeight, s.UserWeight, 0.0
	for name, user := range key.users {
		if name == s.User {
			own = user.load(now)
		} else {
			weight += user.weight
		}
	}
	return max(minShare, ofKey*s.UserWeight/weight-own, ofKey-key.load(now)) / float64(len(key.workloads))
}
