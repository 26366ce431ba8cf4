package provider

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/pkg/policy"
)

// address returns the URL of a path at a provider, with the query that its policy adds.
func address(p *policy.Provider, path string, extra url.Values) string {
	if len(p.Query)+len(extra) == 0 {
		return p.URL + path
	}
	query := url.Values{}
	maps.Copy(query, extra)
	for _, param := range p.Query {
		query.Add(param.Name, param.Value)
	}
	return p.URL + path + "?" + query.Encode()
}

// callAddress returns the URL of a call. Some providers take a prefill only at an address of its own.
func callAddress(spec *CallSpec, via api.Endpoint) string {
	p := spec.Target.Provider
	if path := providerkind.Named(p.Kind).PrefillPath; path != "" && spec.Resume != nil && via == api.Chat {
		moved := *p
		moved.URL = strings.TrimSuffix(strings.TrimSuffix(p.URL, "/v1"), path) + path
		p = &moved
	}
	endpoint := via.Spec()
	if endpoint.TakesID() {
		id, query := dialect.LocateResponse(spec.Body)
		return address(p, strings.Replace(endpoint.ProviderPath, api.IDInPath, id, 1), query)
	}
	return address(p, endpoint.ProviderPath, nil)
}

// badURL does not quote the URL, whose query may hold a key.
func badURL(p *policy.Provider) error {
	return fmt.Errorf("the url of provider %q is not valid", p.Name)
}

// header returns a call's headers: the caller's, then the key as each dialect sends it, then the policy's. Later ones win,
// and one of the policy's that is empty only removes.
func header(p *policy.Provider, callers http.Header, dialects ...dialect.Provider) http.Header {
	h := http.Header{"User-Agent": {"sluice"}}
	for name, values := range callers {
		h[http.CanonicalHeaderKey(name)] = slices.Clip(values) // so that Add cannot write into the caller's
	}
	key := p.Key
	if p.AuthHeader != "" && key != "" {
		h.Set(p.AuthHeader, key)
		key = ""
	}
	for _, d := range dialects {
		d.Authorize(h, key)
	}
	for _, param := range p.Headers {
		isList := slices.Contains(providerkind.Any.ListHeaders, http.CanonicalHeaderKey(param.Name))
		if !isList {
			h.Del(param.Name)
		}
		if param.Value != "" {
			h.Add(param.Name, param.Value)
		}
	}
	return h
}
