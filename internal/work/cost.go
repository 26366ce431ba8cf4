package work

import (
	"cmp"

	"github.com/sluice/sluice/pkg/policy"
)

// maxCost is above every budget, yet safe to add up.
const maxCost = 1e9 * policy.Dollar

// Hold is the most that a call can cost at a target, in its parts.
type Hold struct {
	InputTokens, OutputTokens int64
	Input, Output             policy.Money      // in the standard service tier
	Multiplier                policy.Multiplier // of the dearest service tier that it can get
}

// Total returns the money to hold.
func (h Hold) Total() policy.Money { return (h.Input + h.Output).Times(h.Multiplier) }

// Hold returns what must be held before the call goes to a target.
func (s Size) Hold(t *policy.Target) Hold {
	h := Hold{InputTokens: s.MaxInput(t), OutputTokens: s.MaxOutput(t), Multiplier: s.dearest(t)}
	h.Input, h.Output = t.Price.MaxCost(h.InputTokens, h.OutputTokens)
	if s.Compacts { // the request's cap is not known to bound the summary
		summary := cmp.Or(t.MaxOutput, s.Output)
		input, output := t.Price.MaxCost(h.InputTokens, summary)
		h.InputTokens, h.OutputTokens = 2*h.InputTokens, h.OutputTokens+summary
		h.Input, h.Output = h.Input+input, h.Output+output
	}
	return h
}

// MaxCost returns the total of the call's Hold.
func (s Size) MaxCost(t *policy.Target) policy.Money { return s.Hold(t).Total() }

// Billing is what an answer says of its cost, besides its Usage.
type Billing struct {
	Service      Service
	CacheWrite1h int64        // a part of the usage's CacheWrite
	Cost         policy.Money // the provider's own figure; 0 if it gave none
	// SubCalls are passes of a model that are priced one by one. The usage and CacheWrite1h include them.
	SubCalls []SubCall
}

// SubCall is one of several passes that a provider made for a call.
type SubCall struct {
	policy.Tokens

	Model string // the provider's name for it; empty for the call's own
}

// Cost returns what an attempt at a target is charged: the policy's price, or the provider's own figure if that is more.
func (s Size) Cost(p *policy.Policy, t *policy.Target, u Usage, b Billing) policy.Money {
	rest := policy.Tokens{Input: u.Input, Cached: u.Cached, CacheWrite: u.CacheWrite, CacheWrite1h: b.CacheWrite1h, Output: u.Output}
	var cost policy.Money
	for _, call := range b.SubCalls {
		cost = min(cost+priceOf(p, t, call.Model).CostOf(call.Tokens), maxCost)
		rest.Input, rest.Cached, rest.Output = rest.Input-call.Input, rest.Cached-call.Cached, rest.Output-call.Output
		rest.CacheWrite, rest.CacheWrite1h = rest.CacheWrite-call.CacheWrite, rest.CacheWrite1h-call.CacheWrite1h
	}
	cost += t.Price.CostOf(rest)
	return max(cost.Times(s.charged(t, b.Service)), b.Cost)
}

// priceOf returns the price of a model that a target's provider used within a call: the highest
// that the policy gives that name at that provider, or else the target's own.
func priceOf(p *policy.Policy, t *policy.Target, model string) *policy.Price {
	if model == "" || model == cmp.Or(t.Upstream, t.Model) {
		return t.Price
	}
	var found *policy.Price
	for _, m := range p.Models {
		for _, other := range m.Targets() {
			serves := other.Provider.Name == t.Provider.Name && cmp.Or(other.Upstream, other.Model) == model
			if serves && other.Price.Cost(1e6, 0, 1e6) >= found.Cost(1e6, 0, 1e6) {
				found = cmp.Or(other.Price, found)
			}
		}
	}
	return cmp.Or(found, t.Price)
}
