package core

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxWildLanes bounds the lanes of names under "*". Further names share the lane called "*".
	maxWildcardTargets = 256
	// An unused lane under "*" is dropped after wellLaneLife, or after illLaneLife if it remembers trouble.
	healthyTargetLifetime  = time.Minute
	troubledTargetLifetime = 15 * time.Minute
)

// A lane is one model name.
type target struct {
	answers  uint64 // ever; a job that fails while this grows is itself the trouble
	name     string
	spec     *policy.Target
	limiters [limiterCount]*limiter
	breaker  breaker.Breaker
	throttle pace.Throttle
	forecast forecast
	health   health

	queues   []*queue // those that begin here
	listedBy int      // the routes that list it
	running  int
	lastUsed moment
	wildcard bool // it has no entry of its own in the policy
}

type chainKey struct {
	model string
	api   policy.API
}

// nameFor returns the model that a job asks the provider for in this lane.
func (l *target) modelFor(j *job) string {
	if l.name == policy.Wildcard {
		return j.model()
	}
	return l.name
}

// cost returns a call's share of the scarcest limit in its way, in seconds.
func (l *target) cost(d demand) float64 {
	const least = 1e-6 // keeps turns going round where nothing is scarce
	return max(least, l.limiters[targetLimiter].cost(d), l.limiters[providerLimiter].cost(d), l.limiters[slotLimiter].cost(d))
}

// readyAt returns when the lane has room for a call, tokens aside; never if a call must end first.
func (l *target) readyAt() moment {
	at := l.throttle.ReadyAt()
	for _, g := range l.limiters {
		if g.full() {
			return never
		}
		at = max(at, g.requests.ReadyAt())
	}
	return at
}

func (c *Core) configure(p *policy.Policy) {
	c.policy = p
	clear(c.chains)
	models, accounts := map[string]*limiter{}, map[string]*limiter{}
	keep := func(now, before map[string]*limiter, name string, limits policy.Limits) {
		if now[name] = before[name]; now[name] == nil {
			now[name] = &limiter{}
		}
		now[name].setLimits(c.now, limits)
	}
	for name, m := range p.Models {
		keep(models, c.targetLimiters, name, m.Limits)
		keep(accounts, c.providerLimiters, m.Provider.Name, m.Provider.Limits)
	}
	c.targetLimiters, c.providerLimiters = models, accounts

	// A lane whose model is gone lives on in its routes, until their jobs have been moved or ended.
	maps.DeleteFunc(c.targets, func(name string, _ *target) bool { return p.Model(name) == nil })
	c.wildcardTargets = 0
	for _, l := range c.targets {
		c.bind(l)
	}
	for name := range p.Models {
		c.target(name)
	}
}

// bind joins a lane to its entry in the policy.
func (c *Core) bind(l *target) {
	entry := l.name
	if l.wildcard = c.policy.Models[entry] == nil; l.wildcard {
		entry = policy.Wildcard
		c.wildcardTargets++
	}
	l.spec = c.policy.Models[entry].Targets()[0]
	l.limiters = [limiterCount]*limiter{c.targetLimiters[entry], c.providerLimiters[l.spec.Provider.Name], c.workerSlots}
	rpm := l.spec.RPM
	if shared := l.spec.Provider.RPM; rpm == 0 || shared > 0 && shared < rpm {
		rpm = shared
	}
	l.throttle.SetCeiling(rpm)
}

// lane returns the lane of a name that the policy serves, making it if need be.
func (c *Core) target(name string) *target {
	l := c.targets[name]
	if l == nil {
		l = &target{name: name, breaker: breaker.New(), lastUsed: c.now}
		c.targets[name] = l
		c.bind(l)
	}
	return l
}

// chain returns the lanes that may answer a job, in the policy's order.
func (c *Core) chain(j *job) []*target {
	key := chainKey{j.model(), j.class.Value().api}
	if chain, ok := c.chains[key]; ok {
		return chain
	}
	if c.targets[key.model] == nil && c.wildcardTargets >= maxWildcardTargets && !c.pauses[work.Selector{Model: key.model}] {
		key.model = policy.Wildcard
		if chain, ok := c.chains[key]; ok {
			return chain
		}
	}
	var chain []*target
	for _, name := range c.policy.Chain(key.model, key.api) {
		chain = append(chain, c.target(name))
	}
	if c.targets[key.model] != nil {
		c.chains[key] = chain
	}
	return chain
}

// inService reports whether a lane takes jobs that would wait up to patience for a pause to end.
func (c *Core) inService(l *target, patience time.Duration) bool {
	if !l.breaker.Allows(c.policy.Breaker) || c.targetPaused(l) {
		return false
	}
	length, left := l.throttle.Pause(c.now)
	if length > patience {
		c.wakeAt(c.now + left)
		return false
	}
	return true
}

func (c *Core) targetPaused(l *target) bool {
	return c.pauses[work.Selector{Model: l.name}] || l.wildcard && c.pauses[work.Selector{Model: policy.Wildcard}]
}

// tickBreakers ends the cooldowns that are over.
func (c *Core) tickBreakers() {
	c.tripped = slices.DeleteFunc(c.tripped, func(l *target) bool {
		if l.breaker.State() != status.Open || c.targets[l.name] != l {
			return true
		}
		if l.breaker.Tick(c.now) {
			c.breakerChanged(l, "the cooldown is over")
			return true
		}
		c.wakeAt(l.breaker.Until())
		return false
	})
}

func (c *Core) breakerChanged(l *target, reason string) {
	c.breakerChanges = append(c.breakerChanges, BreakerChange{Model: l.name, State: l.breaker.State(), Reason: reason})
}

func (c *Core) sweepTargets() {
	for name, l := range c.targets {
		life := troubledTargetLifetime
		if l.breaker.Healthy() && l.throttle.Calm(c.now) {
			life = healthyTargetLifetime
		}
		rested := max(l.lastUsed, l.breaker.Until(), l.throttle.ReadyAt())
		if l.wildcard && l.listedBy == 0 && l.running == 0 && c.now-rested > life {
			delete(c.targets, name)
			clear(c.chains)
			c.wildcardTargets--
		}
		for _, g := range l.limiters {
			if c.now-g.lastContended > arbiterLifetime {
				g.arbiter = nil
			}
		}
	}
}
