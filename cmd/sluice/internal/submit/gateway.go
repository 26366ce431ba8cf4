package submit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/pkg/client"
)

const (
	maxReply = 256 << 20
	// replyTimeout is how long a call may take beyond the wait that it asks for.
	replyTimeout = 2 * time.Minute
	pollWait     = 30 * time.Second // within what proxies allow a silent call
	minPollTime  = 200 * time.Millisecond
)

// Gateway is Sluice's HTTP API for async jobs, as one caller sees it.
type Gateway struct {
	base, key, user string
	http            *http.Client
}

// NewGateway takes an address with or without /v1. The key and the user may be empty.
func NewGateway(address, key, user string) (*Gateway, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" {
		return nil, fmt.Errorf("SLUICE_URL must be an address such as http://127.0.0.1:8080, not %q", address)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = MaxParallel, MaxParallel
	return &Gateway{
		base: strings.TrimSuffix(strings.TrimRight(base.String(), "/"), "/v1"),
		key:  strings.TrimSpace(key),
		user: user,
		http: &http.Client{
			Transport: transport,
			// Following a redirect would turn a POST into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Await returns a job as soon as it has ended, or as it stands after wait, which may be 0.
func (g *Gateway) Await(ctx context.Context, id string, wait time.Duration) (*client.Job, error) {
	for deadline := time.Now().Add(wait); ; {
		asked := time.Now()
		job, err := g.poll(ctx, id, min(time.Until(deadline), pollWait).Round(time.Millisecond))
		if err != nil || job.Done() || !time.Now().Before(deadline) {
			return job, err
		}
		// A gateway that is stopping answers without waiting.
		if err := sleep(ctx, minPollTime-time.Since(asked)); err != nil {
			return nil, err
		}
	}
}

func (g *Gateway) poll(ctx context.Context, id string, wait time.Duration) (*client.Job, error) {
	path := "/v1/jobs/" + url.PathEscape(id)
	if wait > 0 {
		path += "?wait=" + url.QueryEscape(wait.String())
	}
	return g.job(ctx, call{method: http.MethodGet, path: path, wait: wait})
}

// Cancel ends a job and returns it.
func (g *Gateway) Cancel(ctx context.Context, id string) (*client.Job, error) {
	return g.job(ctx, call{method: http.MethodDelete, path: "/v1/jobs/" + url.PathEscape(id)})
}

// List returns a page of finished jobs.
func (g *Gateway) List(ctx context.Context, after string, limit int) (*client.Page, error) {
	query := url.Values{}
	if after != "" {
		query.Set("after", after)
	}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	body, err := g.do(ctx, call{method: http.MethodGet, path: "/v1/jobs?" + query.Encode()})
	if err != nil {
		return nil, err
	}
	var page client.Page
	if json.Unmarshal(body, &page) != nil {
		return nil, g.notSluice()
	}
	return &page, nil
}

func (g *Gateway) submit(ctx context.Context, req request, idempotencyKey string) (*client.Job, error) {
	return g.job(ctx, call{method: http.MethodPost, path: req.path, body: req.body, idempotencyKey: idempotencyKey})
}

// asOwnerOf returns the gateway as the user that a request's job will belong to, since only that user can see it.
func (g *Gateway) asOwnerOf(req request) *Gateway {
	owner := *g
	for _, endpoint := range []api.Endpoint{api.Chat, api.Embeddings, api.Responses, api.Messages} {
		if req.path == endpoint.Spec().Path {
			read, _ := dialect.Read(endpoint, req.body) // one that cannot be read makes no job
			owner.user = cmp.Or(g.user, read.User)
		}
	}
	return &owner
}

type call struct {
	method, path   string
	body           []byte
	idempotencyKey string
	wait           time.Duration
}

func (g *Gateway) job(ctx context.Context, c call) (*client.Job, error) {
	body, err := g.do(ctx, c)
	if err != nil {
		return nil, err
	}
	var job client.Job
	if json.Unmarshal(body, &job) != nil || job.ID == "" || job.Status == "" {
		return nil, g.notSluice()
	}
	return &job, nil
}

func (g *Gateway) notSluice() error {
	return fmt.Errorf("%s does not answer as Sluice's API does: check SLUICE_URL", g.base)
}

func (g *Gateway) do(ctx context.Context, c call) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.wait+replyTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, c.method, g.base+c.path, bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	g.setHeaders(req.Header, c)
	resp, err := g.http.Do(req)
	if err != nil {
		return nil, unreachableError{err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	switch {
	case err != nil:
		return nil, unreachableError{err}
	case len(body) > maxReply:
		return nil, fmt.Errorf("the answer from %s is over 256 MiB", g.base)
	case resp.StatusCode < http.StatusMultipleChoices:
		return body, nil
	default:
		return nil, g.refusal(resp, body)
	}
}

func (g *Gateway) setHeaders(header http.Header, c call) {
	if g.key != "" {
		header.Set("Authorization", "Bearer "+g.key)
	}
	if strings.ContainsFunc(g.user, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		header.Set("X-User-Id", strconv.Quote(g.user)) // a header cannot carry it as it is
	} else if g.user != "" {
		header.Set("X-User-Id", g.user)
	}
	if c.method == http.MethodPost {
		header.Set("Content-Type", "application/json")
		header.Set("Prefer", "respond-async")
		header.Set("Idempotency-Key", c.idempotencyKey)
	}
}

func (g *Gateway) refusal(resp *http.Response, body []byte) error {
	code, message := reasonOf(body)
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	refusal := &refusedError{status: resp.StatusCode, code: code, message: message, retryAfter: time.Duration(seconds) * time.Second, body: body}
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s: set SLUICE_KEY to a key of this gateway", strings.TrimSuffix(refusal.Error(), "."))
	case resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestEntityTooLarge:
		return refusal // whether from Sluice or from a proxy before it
	case resp.StatusCode == http.StatusServiceUnavailable && code != "":
		return refusal
	case resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusRequestTimeout:
		return unreachableError{refusal}
	case code == "" || code == string(apierror.RouteNotFound):
		return fmt.Errorf("%w (%s)", g.notSluice(), resp.Status)
	default:
		return refusal
	}
}

// reasonOf reads an error body of OpenAI's or Anthropic's form.
func reasonOf(body []byte) (code, message string) {
	reason := gjson.GetBytes(body, "error")
	return cmp.Or(reason.Get("code").String(), reason.Get("type").Str), reason.Get("message").Str
}

// A refusedError is the gateway's no to one call.
type refusedError struct {
	status        int
	code, message string
	retryAfter    time.Duration
	body          []byte
}

func (e *refusedError) Error() string {
	if e.message == "" {
		return fmt.Sprint(e.status, " ", http.StatusText(e.status))
	}
	return printable(fmt.Sprintf("%d %s: %s", e.status, e.code, e.message))
}

func (e *refusedError) temporary() bool {
	return e.status == http.StatusTooManyRequests || e.status == http.StatusServiceUnavailable
}

// An unreachableError is a call that may or may not have reached the gateway.
type unreachableError struct{ cause error }

func (e unreachableError) Error() string {
	return fmt.Sprintf("cannot reach Sluice (%v): check that it runs at SLUICE_URL", e.cause)
}
