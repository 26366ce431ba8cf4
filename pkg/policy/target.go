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

// Target returns the named target, or the first if none has that name. That happens
// for a moment during a reload, while one process has the new policy and another the old.
func (m *Model) Target(name string) *Target {
	for _, target := range m.Targets {
		if target.Name == name {
			return target
		}
	}
	return m.Targets[0]
}

// setTarget makes a target the model's only one.
func (m *Model) setTarget(t *Target) {
	t.Model = m.Name
	if t.Provider != nil { // a policy with a mistake may lack one
		t.Name = t.Provider.Name
	}
	m.Targets = []*Target{t}
	m.Limits, m.Provider, m.Upstream, m.MaxOutput = t.Limits, t.Provider, t.Upstream, t.MaxOutput
	m.Price, m.Prefill, m.Timeouts = t.Price, t.Prefill, t.Timeouts
}
