package core

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxWildcardTargets bounds the state that callers can make by inventing model names under "*".
	// Further names share one target, whose model is "*".
	maxWildcardTargets = 256
	// An unused target under "*" is dropped after one of these. It lasts longer if it remembers failures or 429s.
	healthyTargetLifetime  = time.Minute
	troubledTargetLifetime = 15 * time.Minute
)

type chainKey struct {
	model string
	api   policy.API
}

// configure puts a policy in force. Targets and limiters that it still has keep their state.
func (c *Core) configure(p *policy.Policy) {
	c.policy = p
	clear(c.chains)
	targetLimiters, providerLimiters := map[targetID]*limiter{}, map[string]*limiter{}
	for name, model := range p.Models {
		for i, spec := range model.Targets() {
			id, provider := targetID{name, i}, spec.Provider
			targetLimiters[id] = c.withLimits(c.targetLimiters[id], spec.Limits)
			providerLimiters[provider.Name] = c.withLimits(c.providerLimiters[provider.Name], provider.Limits)
		}
	}
	c.targetLimiters, c.providerLimiters = targetLimiters, providerLimiters

	// A target that the policy has lost lives on in its queues, until their jobs have been moved or abandoned.
	maps.DeleteFunc(c.targets, func(id targetID, _ *target) bool {
		model := p.Model(id.model)
		return model == nil || id.index >= len(model.Targets())
	})
	c.wildcardTargets = 0
	for _, t := range c.targets {
		c.bind(t)
	}
	for name := range p.Models {
		c.targetsOf(name)
	}
}

// withLimits returns a limiter that has the limits: the given one, or a new one in place of nil.
func (c *Core) withLimits(lim *limiter, limits policy.Limits) *limiter {
	if lim == nil {
		lim = &limiter{}
	}
	lim.setLimits(c.now, limits)
	return lim
}

// bind joins a target to its entry in the policy.
func (c *Core) bind(t *target) {
	model := c.policy.Model(t.id.model)
	t.wildcard = model.Name != t.id.model
	if t.wildcard {
		c.wildcardTargets++
	}
	t.spec = model.Targets()[t.id.index]
	t.limiters = [limiterCount]*limiter{
		targetLimiter:   c.targetLimiters[targetID{model.Name, t.id.index}],
		providerLimiter: c.providerLimiters[t.spec.Provider.Name],
		slotLimiter:     c.workerSlots,
	}
	rpm := t.spec.RPM
	if shared := t.spec.Provider.RPM; rpm == 0 || shared > 0 && shared < rpm {
		rpm = shared
	}
	t.throttle.SetCeiling(rpm)
}

// targetsOf returns the targets of a name that the policy serves, and makes those that are missing.
func (c *Core) targetsOf(model string) []*target {
	var targets []*target
	for i := range c.policy.Model(model).Targets() {
		id := targetID{model, i}
		if c.targets[id] == nil {
			c.targets[id] = &target{id: id, breaker: breaker.New(), lastUsed: c.now}
			c.bind(c.targets[id])
		}
		targets = append(targets, c.targets[id])
	}
	return targets
}

// findTarget returns the target of a name, or else the first.
func findTarget(targets []*target, name string) *target {
	return targets[max(0, slices.IndexFunc(targets, func(t *target) bool { return t.spec.Name == name }))]
}

func (c *Core) tracks(model string) bool { return c.targets[targetID{model: model}] != nil }

// mayTrack reports whether a model has targets of its own, or may be given them.
func (c *Core) mayTrack(model string) bool {
	return c.tracks(model) || c.wildcardTargets < maxWildcardTargets
}

// chain returns the targets of a job's model and of its fallbacks, in the policy's order.
func (c *Core) chain(j *job) []*target {
	key := chainKey{j.model(), j.class.Value().api}
	if chain, ok := c.chains[key]; ok {
		return chain
	}
	if !c.mayTrack(key.model) && !c.pauses[work.Selector{Model: key.model}] {
		key.model = policy.Wildcard
		if chain, ok := c.chains[key]; ok {
			return chain
		}
	}
	var chain []*target
	for _, name := range c.policy.Chain(key.model, key.api) {
		chain = append(chain, c.targetsOf(name)...)
	}
	if c.tracks(key.model) { // otherwise invented names would fill the cache
		c.chains[key] = chain
	}
	return chain
}

// sweepTargets drops the state of wildcard names that have gone out of use, and of limiters that queues no longer compete for.
func (c *Core) sweepTargets() {
	for id, t := range c.targets {
		lifetime := troubledTargetLifetime
		if t.breaker.Healthy() && t.throttle.Calm(c.now) {
			lifetime = healthyTargetLifetime
		}
		idleSince := max(t.lastUsed, t.breaker.Until(), t.throttle.ReadyAt())
		if t.wildcard && t.listedBy == 0 && t.running == 0 && c.now-idleSince > lifetime {
			delete(c.targets, id)
			clear(c.chains)
			c.wildcardTargets--
		}
		for _, lim := range t.limiters {
			if c.now-lim.lastContended > arbiterLifetime {
				lim.arbiter = nil
			}
		}
	}
}
