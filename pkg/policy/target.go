package policy

import "slices"

// Target is one way to serve a model: whom to ask, for what, at what pace and price.
// The scheduler grants a target, and the worker calls it.
type Target struct {
	Limits

	// Shared is the limits of the whole model, if the target is a member of a pool. Limits is then the member's own.
	Shared Limits
	// Rank orders a pool's members. One is used only when those of a lower rank have no room.
	Rank int

	// Name tells a model's targets apart. It is the provider's name, followed by
	// a slash and the upstream name if a pool has that provider more than once.
	Name string
	// Model is the name of the entry in the policy that the target serves, which may be Wildcard.
	Model     string
	Provider  *Provider
	Upstream  string // empty keeps the name that the model was reached by
	MaxOutput int64
	Context   int64  // the most input that it takes, in tokens; 0 if unknown
	Price     *Price // nil when it has none
	Prefill   bool
	Timeouts  Timeouts
}

// Pool is the targets of a model that has several.
type Pool struct{ Members []*Target }

// Targets returns the ways to serve the model, in order of preference. There is at least one.
// The slice must not be changed.
func (m *Model) Targets() []*Target {
	if m.Pool != nil {
		return m.Pool.Members
	}
	return []*Target{m.firstTarget()}
}

// Speaks reports whether any of the model's targets serves an API.
func (m *Model) Speaks(api API) bool {
	return slices.ContainsFunc(m.Targets(), func(t *Target) bool { return t.Provider.Speaks(api) })
}

// Uses reports whether any of the model's targets is at the named provider.
func (m *Model) Uses(provider string) bool {
	return slices.ContainsFunc(m.Targets(), func(t *Target) bool { return t.Provider.Name == provider })
}

// Target returns the named target, or nil.
func (m *Model) Target(name string) *Target {
	for _, target := range m.Targets() {
		if target.Name == name {
			return target
		}
	}
	return nil
}

func (m *Model) firstTarget() *Target {
	t := &Target{
		Limits: m.Limits, Model: m.Name, Provider: m.Provider, Upstream: m.Upstream,
		MaxOutput: m.MaxOutput, Context: m.Context, Price: m.Price, Prefill: m.Prefill, Timeouts: m.Timeouts,
	}
	if t.Provider != nil { // a policy with a mistake may lack one
		t.Name = t.Provider.Name
	}
	return t
}

func (m *Model) setFirstTarget(t *Target) {
	m.Limits, m.Provider, m.Upstream, m.MaxOutput = t.Limits, t.Provider, t.Upstream, t.MaxOutput
	m.Context, m.Price, m.Prefill, m.Timeouts = t.Context, t.Price, t.Prefill, t.Timeouts
}
