package policy

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

func (r *reader) readProvider(name string, v value) {
	f := v.fields(append([]string{"url", "kind", "key", "key_file", "api", "auth_header", "headers", "query", "drop",
		"include_usage", "counts_max_tokens", "translate"}, limitFields...)...)
	p := &Provider{Limits: f.limits(), Name: name}
	r.policy.Providers[name] = p
	unneeded := r.Secrets.NoProviderKeys

	kind := f["kind"].kind()
	if kind != nil && kind.URL != "" {
		p.URL = kind.URL
	} else {
		f.require("url", "add the provider's address, as in url: https://api.openai.com/v1")
	}
	if text, ok := f["url"].text(); ok {
		var err error
		p.URL, p.Query, err = parseBaseURL(text)
		if err != nil {
			f["url"].fail("%v", err)
		}
		if unneeded {
			p.Query = withoutValues(p.Query)
		}
	}
	p.setDefaults(kind)
	p.Key, _ = f.keyOrFile(unneeded)
	if f["api"].given() {
		p.APIs = f["api"].apis()
	}
	f["auth_header"].name(&p.AuthHeader)
	if p.AuthHeader != "" {
		f["auth_header"].checkHeader(p.AuthHeader)
	}
	f["headers"].each(maxParams, func(name string, v value) {
		v.checkHeader(name)
		var text string
		if v.node.kind != null {
			text, _ = v.secret(unneeded)
		}
		p.Headers = append(p.Headers, Param{name, text})
	})
	f["query"].each(maxParams, func(name string, v value) {
		text, _ := v.secret(unneeded)
		p.Query = append(slices.DeleteFunc(p.Query, func(q Param) bool { return q.Name == name }), Param{name, text})
	})
	slices.SortFunc(p.Headers, byName)
	slices.SortFunc(p.Query, byName)
	if f["drop"].given() {
		p.Drop = nil
	}
	for _, item := range f["drop"].items(maxParams) {
		var field string
		item.name(&field)
		if slices.Contains([]string{"model", "messages", "input", "stream"}, field) {
			item.reject("cannot be dropped, since no call works without it: remove it from the list")
		}
		p.Drop = append(p.Drop, field)
	}
	f["include_usage"].flag(&p.IncludeUsage)
	f["counts_max_tokens"].flag(&p.CountsMaxTokens)
	p.countAssumed = p.countAssumed && !f["counts_max_tokens"].given()
	translate := true
	f["translate"].flag(&translate)
	p.NoTranslation = !translate
}

// apis returns the APIs that a list names, in a fixed order, so that the order typed does not change the digest.
func (v value) apis() []API {
	known := apiNames()
	items := v.items(maxParams)
	if len(items) == 0 {
		v.fail("names no API: list some of %s", strings.Join(known, ", "))
	}
	named := map[API]bool{}
	for _, item := range items {
		var name string
		item.name(&name)
		if name != "" && !slices.Contains(known, strings.ToLower(name)) {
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
