package policy

import (
	"maps"
	"slices"
	"strings"
)

// limitFields are the fields that providers and models share.
var limitFields = []string{"rpm", "tpm", "input_tpm", "output_tpm", "concurrency", "burst", "token_burst"}

func (f fields) limits() Limits {
	var l Limits
	f["rpm"].pace(&l.RPM)
	whole(f["tpm"], &l.TPM, 0, maxTPM)
	whole(f["input_tpm"], &l.InputTPM, 0, maxTPM)
	whole(f["output_tpm"], &l.OutputTPM, 0, maxTPM)
	whole(f["concurrency"], &l.Concurrency, 0, maxCount)
	whole(f["burst"], &l.Burst, 1, maxCount)
	whole(f["token_burst"], &l.TokenBurst, 1, maxTPM)
	return l.withDefaults()
}

// readModels returns each model's place in the file, for the checks that need the whole policy.
func (r *reader) readModels(section value) map[*Model]value {
	// All names are known before any model is read, since a fallback may name one that is further down.
	var inOrder []*Model
	values := map[*Model]value{}
	section.each(maxModels, func(name string, v value) {
		m := newModel(name)
		r.policy.Models[name], values[m] = m, v
		inOrder = append(inOrder, m)
	})
	for _, m := range inOrder {
		r.readModel(m, values[m])
	}
	return values
}

// targetFields are the fields that a model and the members of its pool share.
var targetFields = append([]string{"provider", "upstream", "max_output", "context", "price", "prefill", "timeouts"}, limitFields...)

func (r *reader) readModel(m *Model, v value) {
	f := v.fields(append(slices.Clone(targetFields), "pool", "fallback", "fallback_after")...)
	own := &Target{Model: m.Name, Timeouts: r.policy.Timeouts}
	if f["pool"].given() || f["provider"].given() && f["provider"].node.kind == list {
		r.readPool(m, own, f)
	} else {
		r.readProviderOf(own, f["provider"])
		own.read(f)
		m.setFirstTarget(own)
	}
	for _, item := range f["fallback"].items(maxFallbacks) {
		switch name := r.modelName(item); {
		case name == "":
		case name == m.Name || slices.Contains(m.Fallback, name):
			item.reject("is already in this chain: remove it, and see retry.attempts for repeats")
		default:
			m.Fallback = append(m.Fallback, name)
		}
	}
	f["fallback_after"].duration(&m.FallbackAfter, 0, 30*day)
}

func (r *reader) readProviderOf(t *Target, v value) {
	if !v.given() {
		v.fail("is missing: name one of the providers, as in provider: main")
	}
	if v.given() && strings.Contains(v.node.text, ",") && r.policy.Providers[v.node.text] == nil {
		v.reject("is not a provider: for a pool, write a list, as in provider: [a, b]")
		return
	}
	t.Provider = oneOf(v, "provider", r.policy.Providers)
}

// read sets the target's limits, and whichever of its other fields are given.
func (t *Target) read(f fields) {
	t.Limits = f.limits()
	f["upstream"].name(&t.Upstream)
	whole(f["max_output"], &t.MaxOutput, 1, maxOutput)
	whole(f["context"], &t.Context, 1, maxContext)
	if f["price"].given() {
		t.Price = f["price"].price(t)
	}
	f["prefill"].flag(&t.Prefill)
	f["timeouts"].timeouts(&t.Timeouts)
}

// modelName reads a name that a call could ask for, or returns "".
func (r *reader) modelName(v value) string {
	var name string
	valid := v.name(&name)
	switch {
	case !valid:
	case name == Wildcard:
		v.fail(`"*" is not a name that a provider knows: name a real model`)
	case r.policy.Model(name) == nil:
		v.reject("is not a model: %s", didYouMean(name, slices.Sorted(maps.Keys(r.policy.Models))))
	default:
		return name
	}
	return ""
}
