package policy

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var limitFields = []string{"rpm", "tpm", "concurrency", "burst", "token_burst"}

func (f fields) limits() Limits {
	var l Limits
	f["rpm"].pace(&l.RPM)
	whole(f["tpm"], &l.TPM, 0, maxTPM)
	whole(f["concurrency"], &l.Concurrency, 0, maxCount)
	whole(f["burst"], &l.Burst, 1, maxCount)
	whole(f["token_burst"], &l.TokenBurst, 1, maxTPM)
	return l.withDefaults()
}

func (r *reader) readProvider(name string, v value) {
	f := v.fields(append([]string{"url", "key", "api", "auth_header", "headers", "query", "drop",
		"include_usage", "counts_max_tokens"}, limitFields...)...)
	p := &Provider{Limits: f.limits(), Name: name, APIs: []API{Chat, Embeddings}, IncludeUsage: true}
	r.policy.Providers[name] = p
	unneeded := r.Secrets.NoProviderKeys

	f.require("url", "add the provider's address, as in url: https://api.openai.com/v1")
	if text, ok := f["url"].text(); ok {
		var err error
		if p.URL, p.Query, err = parseBaseURL(text); err != nil {
			f["url"].fail("%v", err)
		}
		if unneeded {
			p.Query = withoutValues(p.Query)
		}
	}
	p.Key, _ = f["key"].secret(unneeded)
	if f["api"].given() {
		p.APIs = f["api"].apis()
	}
	if f["auth_header"].name(&p.AuthHeader) {
		f["auth_header"].checkHeader(p.AuthHeader)
	}
	f["headers"].each(maxParams, func(name string, v value) {
		v.checkHeader(name)
		text, _ := v.secret(unneeded)
		p.Headers = append(p.Headers, Param{name, text})
	})
	f["query"].each(maxParams, func(name string, v value) {
		text, _ := v.secret(unneeded)
		p.Query = append(slices.DeleteFunc(p.Query, func(q Param) bool { return q.Name == name }), Param{name, text})
	})
	slices.SortFunc(p.Headers, byName)
	slices.SortFunc(p.Query, byName)
	for _, item := range f["drop"].items(maxParams) {
		var field string
		if item.name(&field) && slices.Contains([]string{"model", "messages", "input", "stream"}, field) {
			item.reject("cannot be dropped, since no call works without it: remove it from the list")
		}
		p.Drop = append(p.Drop, field)
	}
	f["include_usage"].flag(&p.IncludeUsage)
	f["counts_max_tokens"].flag(&p.CountsMaxTokens)
}

func (v value) apis() []API {
	known := apiNames()
	items := v.items(maxParams)
	if len(items) == 0 {
		v.fail("names no API: list some of %s", strings.Join(known, ", "))
	}
	named := map[API]bool{}
	for _, item := range items {
		var name string
		if item.name(&name) && !slices.Contains(known, strings.ToLower(name)) {
			item.reject("is not an API: %s", didYouMean(name, known))
		}
		named[API(strings.ToLower(name))] = true
	}
	return slices.DeleteFunc(allAPIs(), func(api API) bool { return !named[api] })
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func (v value) checkHeader(name string) {
	switch {
	case !headerName.MatchString(name):
		v.fail("is not a header's name: use letters, digits and dashes, as in api-key")
	case slices.Contains([]string{"Host", "Connection", "Content-Length", "Transfer-Encoding"}, http.CanonicalHeaderKey(name)):
		v.fail("is a header that Sluice sets itself: remove it")
	}
}

func (r *reader) readModel(m *Model, v value) {
	f := v.fields(append([]string{"provider", "upstream", "max_output", "price", "fallback", "fallback_after",
		"prefill", "timeouts"}, limitFields...)...)
	m.setFirstTarget(r.readTarget(m.Name, f))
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

func (r *reader) readTarget(model string, f fields) *Target {
	t := &Target{Limits: f.limits(), Model: model, Timeouts: r.policy.Timeouts}
	f.require("provider", "name one of the providers, as in provider: main")
	t.Provider = oneOf(f["provider"], "provider", r.policy.Providers)
	f["upstream"].name(&t.Upstream)
	whole(f["max_output"], &t.MaxOutput, 1, maxOutput)
	if f["price"].given() {
		t.Price = f["price"].price(t)
	}
	f["prefill"].flag(&t.Prefill)
	f["timeouts"].timeouts(&t.Timeouts)
	return t
}

func (v value) price(t *Target) *Price {
	var p Price
	if v.node.kind != mapping {
		parsed(v, &p.Input, ParseMoney)
		return &Price{p.Input, p.Input, p.Input}
	}
	f := v.fields("input", "cached_input", "output")
	f.require("input", "add the price of a million input tokens")
	// Forgetting the dearest price must not make it free.
	if !t.onlyEmbeds() && !strings.Contains(strings.ToLower(t.Model+" "+t.Upstream), "embed") {
		f.require("output", "add the price of a million output tokens, which is 0 for an embedding model")
	}
	parsed(f["input"], &p.Input, ParseMoney)
	p.CachedInput = p.Input
	parsed(f["cached_input"], &p.CachedInput, ParseMoney)
	parsed(f["output"], &p.Output, ParseMoney)
	if p.CachedInput > p.Input && p.Input > 0 {
		f["cached_input"].fail("is dearer than input, by which a call's cost is held: swap them, or raise input")
	}
	return &p
}

func (t *Target) onlyEmbeds() bool {
	return t.Provider != nil && slices.Equal(t.Provider.APIs, []API{Embeddings})
}

// modelName reads a name that a call could ask for, or returns "".
func (r *reader) modelName(v value) string {
	var name string
	switch {
	case !v.name(&name):
	case name == Wildcard:
		v.fail(`"*" is not a name that a provider knows: name a real model`)
	case r.policy.Model(name) == nil:
		v.reject("is not a model: %s", didYouMean(name, slices.Sorted(maps.Keys(r.policy.Models))))
	default:
		return name
	}
	return ""
}
