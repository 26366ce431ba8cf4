package policy

// Target is one way to serve a model: whom to ask, for what, at what pace and price.
// The scheduler grants a target, and the worker calls it.
type Target struct {
	Limits

	// Name tells a model's targets apart. It is the name of the provider.
	Name string
	// Model is the name of the entry in the policy that the target serves, which may be Wildcard.
	Model     string
	Provider  *Provider
	Upstream  string // empty keeps the name that the model was reached by
	MaxOutput int64
	Price     *Price // nil when it has none
	Prefill   bool
	Timeouts  Timeouts
}

// Targets returns the ways to serve the model, in order of preference. There is at least one.
func (m *Model) Targets() []*Target { return []*Target{m.firstTarget()} }

// Target returns the named target, or the first if none has that name. That happens
// for a moment during a reload, while one process has the new policy and another the old.
func (m *Model) Target(name string) *Target {
	targets := m.Targets()
	for _, target := range targets {
		if target.Name == name {
			return target
		}
	}
	return targets[0]
}

func (m *Model) firstTarget() *Target {
	t := &Target{
		Limits: m.Limits, Model: m.Name, Provider: m.Provider, Upstream: m.Upstream,
		MaxOutput: m.MaxOutput, Price: m.Price, Prefill: m.Prefill, Timeouts: m.Timeouts,
	}
	if t.Provider != nil { // a policy with a mistake may lack one
		t.Name = t.Provider.Name
	}
	return t
}

func (m *Model) setFirstTarget(t *Target) {
	m.Limits, m.Provider, m.Upstream, m.MaxOutput = t.Limits, t.Provider, t.Upstream, t.MaxOutput
	m.Price, m.Prefill, m.Timeouts = t.Price, t.Prefill, t.Timeouts
}
