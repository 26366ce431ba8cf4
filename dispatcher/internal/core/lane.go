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
	maxWildLanes = 256
	// An unused lane under "*" is dropped after wellLaneLife, or after illLaneLife if it remembers trouble.
	wellLaneLife = time.Minute
	illLaneLife  = 15 * time.Minute
)

// A lane is one model name.
type lane struct {
	answers  uint64 // ever; a job that fails while this grows is itself the trouble
	name     string
	target   *policy.Target
	gates    [gateCount]*gate
	breaker  breaker.Breaker
	throttle pace.Throttle
	forecast forecast
	health   health

	routes  []*route // those that begin here
	holders int      // the routes that list it
	running int
	used    moment
	wild    bool // it has no entry of its own in the policy
}

type chainKey struct {
	model string
	api   policy.API
}

// nameFor returns the model that a job asks the provider for in this lane.
func (l *lane) nameFor(j *job) string {
	if l.name == policy.Wildcard {
		return j.model()
	}
	return l.name
}

// cost returns a call's share of the scarcest limit in its way, in seconds.
func (l *lane) cost(d demand) float64 {
	const least = 1e-6 // keeps turns going round where nothing is scarce
	return max(least, l.gates[modelGate].cost(d), l.gates[providerGate].cost(d), l.gates[poolGate].cost(d))
}

// readyAt returns when the lane has room for a call, tokens aside; never if a call must end first.
func (l *lane) readyAt() moment {
	at := l.throttle.ReadyAt()
	for _, g := range l.gates {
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
	models, accounts := map[string]*gate{}, map[string]*gate{}
	keep := func(now, before map[string]*gate, name string, limits policy.Limits) {
		if now[name] = before[name]; now[name] == nil {
			now[name] = &gate{}
		}
		now[name].setLimits(c.now, limits)
	}
	for name, m := range p.Models {
		keep(models, c.modelGates, name, m.Limits)
		keep(accounts, c.accounts, m.Provider.Name, m.Provider.Limits)
	}
	c.modelGates, c.accounts = models, accounts

	// A lane whose model is gone lives on in its routes, until their jobs have been moved or ended.
	maps.DeleteFunc(c.lanes, func(name string, _ *lane) bool { return p.Model(name) == nil })
	c.wildLanes = 0
	for _, l := range c.lanes {
		c.bind(l)
	}
	for name := range p.Models {
		c.lane(name)
	}
}

// bind joins a lane to its entry in the policy.
func (c *Core) bind(l *lane) {
	entry := l.name
	if l.wild = c.policy.Models[entry] == nil; l.wild {
		entry = policy.Wildcard
		c.wildLanes++
	}
	l.target = c.policy.Models[entry].Targets[0]
	l.gates = [gateCount]*gate{c.modelGates[entry], c.accounts[l.target.Provider.Name], c.pool}
	rpm := l.target.RPM
	if shared := l.target.Provider.RPM; rpm == 0 || shared > 0 && shared < rpm {
		rpm = shared
	}
	l.throttle.SetCeiling(rpm)
}

// lane returns the lane of a name that the policy serves, making it if need be.
func (c *Core) lane(name string) *lane {
	l := c.lanes[name]
	if l == nil {
		l = &lane{name: name, breaker: breaker.New(), used: c.now}
		c.lanes[name] = l
		c.bind(l)
	}
	return l
}

// chain returns the lanes that may answer a job, in the policy's order.
func (c *Core) chain(j *job) []*lane {
	key := chainKey{j.model(), j.kind.Value().api}
	if chain, ok := c.chains[key]; ok {
		return chain
	}
	if c.lanes[key.model] == nil && c.wildLanes >= maxWildLanes && !c.pauses[work.Selector{Model: key.model}] {
		key.model = policy.Wildcard
		if chain, ok := c.chains[key]; ok {
			return chain
		}
	}
	var chain []*lane
	for _, name := range c.policy.Chain(key.model, key.api) {
		chain = append(chain, c.lane(name))
	}
	if c.lanes[key.model] != nil {
		c.chains[key] = chain
	}
	return chain
}

// inService reports whether a lane takes jobs that would wait up to patience for a pause to end.
func (c *Core) inService(l *lane, patience time.Duration) bool {
	if !l.breaker.Allows(c.policy.Breaker) || c.lanePaused(l) {
		return false
	}
	length, left := l.throttle.Pause(c.now)
	if length > patience {
		c.wakeAt(c.now + left)
		return false
	}
	return true
}

func (c *Core) lanePaused(l *lane) bool {
	return c.pauses[work.Selector{Model: l.name}] || l.wild && c.pauses[work.Selector{Model: policy.Wildcard}]
}

// tickBreakers ends the cooldowns that are over.
func (c *Core) tickBreakers() {
	c.tripped = slices.DeleteFunc(c.tripped, func(l *lane) bool {
		if l.breaker.State() != status.Open || c.lanes[l.name] != l {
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

func (c *Core) breakerChanged(l *lane, reason string) {
	c.changes = append(c.changes, BreakerChange{Model: l.name, State: l.breaker.State(), Reason: reason})
}

func (c *Core) sweepLanes() {
	for name, l := range c.lanes {
		life := illLaneLife
		if l.breaker.Healthy() && l.throttle.Calm(c.now) {
			life = wellLaneLife
		}
		rested := max(l.used, l.breaker.Until(), l.throttle.ReadyAt())
		if l.wild && l.holders == 0 && l.running == 0 && c.now-rested > life {
			delete(c.lanes, name)
			clear(c.chains)
			c.wildLanes--
		}
		for _, g := range l.gates {
			if c.now-g.contested > refereeLife {
				g.referee = nil
			}
		}
	}
}
