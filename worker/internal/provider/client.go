package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	connectTimeout = 10 * time.Second
	maxModelPages  = 50
)

// Client calls providers over pooled connections. It is safe for concurrent use.
type Client struct {
	// A bare transport follows no redirect, which would take the key elsewhere,
	// and its errors do not quote the URL.
	transport *http.Transport
}

// NewClient returns a Client that keeps connections for so many calls at once.
func NewClient(slots int) *Client {
	return &Client{transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            dial,
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConns:           slots,
		MaxIdleConnsPerHost:    slots,
		IdleConnTimeout:        50 * time.Second, // load balancers tend to close theirs at 60
		MaxResponseHeaderBytes: 1 << 20,
		ForceAttemptHTTP2:      true,
		// One dead HTTP/2 connection would otherwise swallow every call until it times out.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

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

func badURL(p *policy.Provider) error {
	return fmt.Errorf("the url of provider %q is not valid", p.Name)
}

// header lays the provider's own headers over the caller's.
func header(p *policy.Provider, callers http.Header, dialects ...dialect.Provider) http.Header {
	h := http.Header{"User-Agent": {"sluice"}}
	for name, values := range callers {
		h[http.CanonicalHeaderKey(name)] = values[:len(values):len(values)]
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
		if http.CanonicalHeaderKey(param.Name) == "Anthropic-Beta" { // a list, to which both sides add
			h.Add(param.Name, param.Value)
		} else {
			h.Set(param.Name, param.Value)
		}
	}
	return h
}

// Models returns the ids of the models that a provider lists.
func (c *Client) Models(ctx context.Context, p *policy.Provider) ([]string, error) {
	var ids []string
	var query url.Values
	for range maxModelPages {
		page, err := c.modelPage(ctx, p, query)
		if err != nil {
			return nil, fmt.Errorf("list the models of provider %q: %s", p.Name, safeMessage(p, err.Error()))
		}
		for _, id := range page.Get("data.#.id").Array() {
			if id.Str != "" {
				ids = append(ids, id.Str)
			}
		}
		last := page.Get("last_id").Str
		if !page.Get("has_more").Bool() || last == query.Get("after_id") {
			break
		}
		query = url.Values{"after_id": {last}}
	}
	return ids, nil
}

func (c *Client) modelPage(ctx context.Context, p *policy.Provider, query url.Values) (gjson.Result, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address(p, "/models", query), nil)
	if err != nil {
		return gjson.Result{}, badURL(p)
	}
	var dialects []dialect.Provider
	for _, spoken := range p.APIs {
		d, err := dialect.ForProvider(api.Endpoint(spoken))
		if err != nil {
			return gjson.Result{}, err
		}
		dialects = append(dialects, d)
	}
	req.Header = header(p, nil, dialects...)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return gjson.Result{}, fmt.Errorf("status %d", resp.StatusCode)
	}
	body, err := readAll(resp.Body, resp.ContentLength)
	if err != nil {
		return gjson.Result{}, err
	}
	page := gjson.ParseBytes(body)
	if !page.Get("data").Exists() {
		return page, errors.New("the answer is not a list of models; check the provider's url")
	}
	return page, nil
}
