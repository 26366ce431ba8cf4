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
	// maxWildcardModels bounds the state that callers can make by inventing model names under "*".
	// Further names share the targets of the model "*".
	maxWildcardModels = 256
	// An unused target under "*" is dropped after one of these. It lasts longer if it remembers failures or 429s.
	healthyTargetLifetime  = time.Minute
	troubledTargetLifetime = 15 * time.Minute
)

type chainKey struct {
	model string
	route work.Route
}

// configure puts a policy in force. Targets and limiters that it still has keep their state.
func (c *Core) configure(p *policy.Policy) {
	c.policy = p
	clear(c.chains)
	targetLimiters, providerLimiters := map[targetID]*limiter{}, map[string]*limiter{}
	for name, model := range p.Models {
		whole := targetID{model: name}
		targetLimiters[whole] = c.withLimits(c.targetLimiters[whole], model.Limits)
		for _, spec := range model.Targets() {
			providerLimiters[spec.Provider.Name] = c.withLimits(c.providerLimiters[spec.Provider.Name], spec.Provider.Limits)
			if model.Pool != nil {
				id := targetID{name, spec.Name}
				targetLimiters[id] = c.withLimits(c.targetLimiters[id], spec.Limits)
			}
		}
	}
	c.targetLimiters, c.providerLimiters = withRunning(targetLimiters, c.targetLimiters), withRunning(providerLimiters, c.providerLimiters)

	// A target that the policy has lost lives on in its queues, until their jobs have been moved or abandoned.
	before, names := c.targets, slices.Concat(slices.Collect(maps.Keys(p.Models)), slices.Collect(maps.Keys(c.models)))
	c.targets, c.models, c.wildcardModels = map[targetID]*target{}, map[string][]*target{}, 0
	for _, name := range names {
		if p.Model(name) != nil && !c.tracks(name) {
			c.track(name, before)
		}
	}
}

// withRunning adds to limiters those of before that still have attempts running. So a model that is
// missing from the policy for a moment does not come back with all its slots free.
func withRunning[Name comparable](limiters, before map[Name]*limiter) map[Name]*limiter {
	for name, lim := range before {
		if lim.running > 0 {
			limiters[name] = lim
		}
	}
	return limiters
}

// withLimits returns a limiter that has the limits: the given one, or a new one in place of nil.
func (c *Core) withLimits(lim *limiter, limits policy.Limits) *limiter {
	if lim == nil {
		lim = &limiter{}
	}
	lim.setLimits(c.now, limits)
	return lim
}

// track gives a name that the policy serves its targets, with the state of those that there were before.
func (c *Core) track(name string, before map[targetID]*target) {
	model := c.policy.Model(name)
	if model.Name != name {
		c.wildcardModels++
	}
	for _, spec := range model.Targets() {
		id := targetID{model: name}
		if model.Pool != nil {
			id.member = spec.Name
		}
		t := before[id]
		if t == nil {
			t = &target{id: id, breaker: breaker.New(), lastUsed: c.now}
		}
		c.bind(t, model, spec)
		c.targets[id], c.models[name] = t, append(c.models[name], t)
	}
}

// bind joins a target to its entry in the policy.
func (c *Core) bind(t *target, model *policy.Model, spec *policy.Target) {
	t.spec, t.boundTo, t.wildcard = spec, c.policy, model.Name != t.id.model
	t.limiters = [limiterCount]*limiter{
		targetLimiter:   c.targetLimiters[targetID{model.Name, t.id.member}],
		providerLimiter: c.providerLimiters[spec.Provider.Name],
		poolLimiter:     c.noLimits,
		slotLimiter:     c.workerSlots,
	}
	if t.inPool() {
		t.limiters[poolLimiter] = c.targetLimiters[targetID{model: model.Name}]
	}
	ceiling := 0.0
	for _, rpm := range [...]float64{spec.RPM, spec.Provider.RPM, spec.Shared.RPM} {
		if rpm > 0 && (ceiling == 0 || rpm < ceiling) {
			ceiling = rpm
		}
	}
	t.throttle.SetCeiling(ceiling)
}

// targetsOf returns the targets of a name that the policy serves, and makes them if need be.
func (c *Core) targetsOf(model string) []*target {
	if !c.tracks(model) {
		c.track(model, nil)
	}
	return c.models[model]
}

// findTarget returns the target of a name, or else the first. There must be one.
func findTarget(targets []*target, name string) *target {
	return targets[max(0, slices.IndexFunc(targets, func(t *target) bool { return t.spec.Name == name }))]
}

func (c *Core) tracks(model string) bool { return c.models[model] != nil }

// mayTrack reports whether a model has targets of its own, or may be given them.
func (c *Core) mayTrack(model string) bool {
	return c.tracks(model) || c.wildcardModels < maxWildcardModels
}

// chain returns the targets of a job's model and of its fallbacks, in the policy's order.
func (c *Core) chain(j *job) []*target {
	key := chainKey{j.model(), j.route()}
	if c.noTranslation {
		key.route.Barred = work.AllBarred
	}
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
	for _, name := range key.route.Chain(c.policy, key.model) {
		for _, t := range c.targetsOf(name) {
			if key.route.Serves(t.spec) {
				chain = append(chain, t)
			}
		}
	}
	if c.tracks(key.model) { // otherwise invented names would fill the cache
		c.chains[key] = chain
	}
	return chain
}

// sweepTargets drops the state of wildcard names that have gone out of use, and of limiters that queues no longer compete for.
func (c *Core) sweepTargets() {
	for name, targets := range c.models {
		if targets[0].wildcard && !slices.ContainsFunc(targets, c.inUse) {
			for _, t := range targets {
				delete(c.targets, t.id)
			}
			delete(c.models, name)
			clear(c.chains)
			c.wildcardModels--
		}
	}
	for _, t := range c.targets {
		for _, lim := range t.limiters {
			lim.contest.forgetIfOver(c.now)
			lim.spareContest.forgetIfOver(c.now)
		}
	}
}

func (c *Core) inUse(t *target) bool {
	lifetime := troubledTargetLifetime
	if t.breaker.Healthy() && t.throttle.Calm(c.now) {
		lifetime = healthyTargetLifetime
	}
	idleSince := max(t.lastUsed, t.breaker.Until(), t.throttle.ReadyAt())
	return t.listedBy > 0 || t.running > 0 || c.now-idleSince <= lifetime
}
