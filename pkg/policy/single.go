package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
)

// Single is all that a policy of one provider needs.
type Single struct {
	URL, Key       string
	Limits         Limits
	AllowAnonymous bool
}

// SingleProvider returns the policy that stands in for a file: one provider that serves every API and takes any model
// name, under one shared limit. It is taken to speak them all, but for those of Chat, Responses and Messages that
// a well-known address is known to lack, which are translated. Its error is about the address or the key.
func SingleProvider(s Single) (*Policy, error) {
	base, query, err := parseBaseURL(s.URL)
	if err != nil {
		return nil, fmt.Errorf("the provider's URL %w", err)
	}
	if !fitsHeader(s.Key) {
		return nil, errors.New("the provider's key has a line break or a control character: copy it again")
	}
	p := defaults()
	p.AllowAnonymous = s.AllowAnonymous
	provider := &Provider{Limits: s.Limits.withDefaults(), Name: "default", URL: base, Key: s.Key, Query: query}
	provider.setDefaults(nil)
	p.Providers[provider.Name] = provider
	model := newModel(Wildcard)
	model.setFirstTarget(&Target{Limits: Limits{}.withDefaults(), Provider: provider, Timeouts: p.Timeouts})
	p.Models[Wildcard] = model
	// "Every API" is hashed as the first release's list, so that a new API does not change the digest in an upgrade.
	provider.APIs = []API{Chat, Embeddings, Responses, Messages}
	p.Digest = p.digest()
	kind := providerkind.Named(provider.Kind)
	provider.APIs = slices.DeleteFunc(allAPIs(), func(name API) bool {
		return base == kind.URL && kind.Domains != nil && api.Endpoint(name).Translatable() && !slices.Contains(slices.Concat(kind.Implied().APIs, kind.PartialAPIs), string(name))
	})
	return p, nil
}
