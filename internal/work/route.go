package work

import (
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/pkg/policy"
)

// Barred marks the APIs that a request cannot be translated into.
type Barred struct {
	Chat      bool `json:"chat,omitempty"`
	Responses bool `json:"responses,omitempty"`
	Messages  bool `json:"messages,omitempty"`
}

// AllBarred keeps a request to the targets that speak its own API.
var AllBarred = Barred{Chat: true, Responses: true, Messages: true}

// Has reports whether an endpoint is barred.
func (b Barred) Has(e api.Endpoint) bool {
	return e == api.Chat && b.Chat || e == api.Responses && b.Responses || e == api.Messages && b.Messages
}

// With returns b with one more endpoint barred.
func (b Barred) With(e api.Endpoint) Barred {
	return Barred{Chat: b.Chat || e == api.Chat, Responses: b.Responses || e == api.Responses, Messages: b.Messages || e == api.Messages}
}

// A Route decides which targets can serve a request, and through which of their APIs.
type Route struct {
	Endpoint api.Endpoint // the caller's
	Barred   Barred
}

// Route returns the job's route.
func (j *Job) Route() Route { return Route{j.Endpoint, j.Barred} }

// Via returns the endpoint through which a provider serves the request: the caller's own if the provider
// speaks its API, or else the one that it is translated into. It is empty if the provider cannot serve it.
func (r Route) Via(p *policy.Provider) api.Endpoint {
	if p.Speaks(policy.API(r.Endpoint.API())) {
		return r.Endpoint
	}
	// A count of tokens goes wherever the call that it is about would go, and is estimated there.
	if p.NoTranslation || !r.Endpoint.Translatable() && r.Endpoint != api.CountTokens {
		return ""
	}
	kind, usable := providerkind.Named(p.Kind), api.Endpoint("")
	for _, e := range api.Translatable {
		switch {
		case !p.Speaks(policy.API(e)), e == api.Chat && kind.ChatIgnoresFields && p.Speaks(policy.API(kind.OwnAPI)), r.Barred.Has(e):
		case string(e) == kind.OwnAPI:
			return e
		case usable == "":
			usable = e
		}
	}
	return usable
}

// Serves reports whether a target can serve the request.
func (r Route) Serves(t *policy.Target) bool { return r.Via(t.Provider) != "" }

// Translates reports whether a target serves the request through another API than the caller's.
func (r Route) Translates(t *policy.Target) bool {
	via := r.Via(t.Provider)
	return via != "" && via != r.Endpoint
}

// Chain returns the names that may answer a call to a model, in the order in which they are tried.
func (r Route) Chain(p *policy.Policy, model string) (chain []string) {
	first := p.Model(model)
	if first == nil {
		return nil
	}
	for _, name := range append([]string{model}, first.Fallback...) {
		if m := p.Model(name); m != nil && slices.ContainsFunc(m.Targets(), r.Serves) && !slices.Contains(chain, name) {
			chain = append(chain, name)
		}
	}
	return chain
}

// Targets returns the targets of a model's chain that can serve the request, in the policy's order.
func (r Route) Targets(p *policy.Policy, model string) (targets []*policy.Target) {
	for _, name := range r.Chain(p, model) {
		for _, t := range p.Model(name).Targets() {
			if r.Serves(t) {
				targets = append(targets, t)
			}
		}
	}
	return targets
}
