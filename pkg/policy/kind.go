package policy

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/providerkind"
)

// kind reads a provider's kind. It returns nil if none is written.
func (v value) kind() *providerkind.Kind {
	var name string
	valid := v.name(&name)
	if !valid {
		return nil
	}
	// People write llama.cpp and OpenAI.
	name = strings.NewReplacer(".", "", "-", "", "_", "").Replace(strings.ToLower(name))
	if known := providerkind.Names(); !slices.Contains(known, name) {
		v.reject("is not a kind of provider: %s", didYouMean(name, known))
	}
	return providerkind.Named(name)
}

// setDefaults gives the provider the defaults of a kind, or if that is nil, of the kind that its URL implies.
func (p *Provider) setDefaults(kind *providerkind.Kind) {
	if kind == nil {
		kind = providerkind.ForURL(p.URL).Implied()
		p.kindImplied, p.countAssumed = kind.Name != providerkind.Generic, kind.CountsMaxTokens
	}
	if kind.Name != providerkind.Generic {
		p.Kind = kind.Name
	}
	spoken := slices.Concat(kind.APIs, kind.PartialAPIs)
	p.APIs = slices.DeleteFunc(allAPIs(), func(api API) bool { return !slices.Contains(spoken, string(api)) })
	p.AuthHeader, p.Drop, p.CapField = kind.AuthHeader, slices.Clone(kind.Drop), kind.CapField
	p.IncludeUsage, p.CountsMaxTokens, p.skipsCached = !kind.UsageUnasked, kind.CountsMaxTokens, kind.SkipsCachedInput
}

// RefusesCapAboveTPM reports whether a call is too large if its input and its cap on output come to more than TPM.
// That takes the policy's word, by kind or counts_max_tokens: a host alone is no reason to refuse a call.
func (p *Provider) RefusesCapAboveTPM() bool { return p.CountsMaxTokens && !p.countAssumed }

// CountsCachedInput reports whether input that is read from the provider's cache counts against TPM and InputTPM.
func (p *Provider) CountsCachedInput() bool { return !p.skipsCached }
