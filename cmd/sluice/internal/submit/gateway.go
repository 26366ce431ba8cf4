package submit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/pkg/client"
)

const (
	maxReply = 256 << 20
	// replyTimeout is how long a call may take beyond the wait that it asks for.
	replyTimeout = 2 * time.Minute
	pollWait     = 50 * time.Second // within the minute that proxies allow a silent call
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
	return g.job(ctx, httpRequest{method: http.MethodGet, path: path, wait: wait})
}

// Cancel ends a job and returns it.
func (g *Gateway) Cancel(ctx context.Context, id string) (*client.Job, error) {
	return g.job(ctx, httpRequest{method: http.MethodDelete, path: "/v1/jobs/" + url.PathEscape(id)})
}

// DeleteResult deletes a finished job.
func (g *Gateway) DeleteResult(ctx context.Context, id string) error {
	_, err := g.do(ctx, httpRequest{method: http.MethodDelete, path: "/v1/jobs/" + url.PathEscape(id) + "/result"})
	return err
}

// Listing says which jobs to list.
type Listing struct {
	client.Listing

	Queued bool          // the jobs that have not finished, and not those that have
	Wait   time.Duration // for a job to finish, if none has
}

// List returns a page of jobs.
func (g *Gateway) List(ctx context.Context, listing Listing) (*client.Page, error) {
	query := url.Values{}
	if listing.After != "" {
		query.Set("after", listing.After)
	}
	if listing.Limit != 0 {
		query.Set("limit", strconv.Itoa(listing.Limit))
	}
	if listing.AllUsers {
		query.Set("users", "all")
	}
	if listing.Queued {
		query.Set("status", "queued")
	}
	if listing.Wait > 0 {
		query.Set("wait", listing.Wait.String())
	}
	answer, err := g.do(ctx, httpRequest{method: http.MethodGet, path: "/v1/jobs?" + query.Encode(), wait: listing.Wait})
	if err != nil {
		return nil, err
	}
	var page client.Page
	if json.Unmarshal(answer.body, &page) != nil {
		return nil, g.notSluice()
	}
	return &page, nil
}

// submit makes a request an async job. If its idempotency key has made one already, that one is replayed.
func (g *Gateway) submit(ctx context.Context, req request, header http.Header) (_ *client.Job, replayed bool, err error) {
	answer, err := g.do(ctx, httpRequest{method: http.MethodPost, path: req.path(), header: header, body: req.body})
	if err != nil {
		return nil, false, err
	}
	job, err := g.jobIn(answer)
	return job, answer.header.Get("Idempotent-Replayed") == "true", err
}

// asOwnerOf returns the gateway as the user that a request's job will belong to, since only that user can see it.
func (g *Gateway) asOwnerOf(req request) *Gateway {
	owner := *g
	read, _ := dialect.Read(req.endpoint, req.body) // one that cannot be read makes no job
	owner.user = cmp.Or(g.user, read.User)
	return &owner
}

// httpRequest is one request to the gateway.
type httpRequest struct {
	method, path string
	body         []byte
	header       http.Header
	wait         time.Duration
}

// httpAnswer is the gateway's answer to a request that has succeeded.
type httpAnswer struct {
	header http.Header
	body   []byte
}

func (g *Gateway) job(ctx context.Context, r httpRequest) (*client.Job, error) {
	answer, err := g.do(ctx, r)
	if err != nil {
		return nil, err
	}
	return g.jobIn(answer)
}

func (g *Gateway) jobIn(answer *httpAnswer) (*client.Job, error) {
	var job client.Job
	if json.Unmarshal(answer.body, &job) != nil || job.ID == "" || job.Status == "" {
		return nil, g.notSluice()
	}
	return &job, nil
}

func (g *Gateway) do(ctx context.Context, r httpRequest) (*httpAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, r.wait+replyTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, g.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	g.setHeaders(req.Header, r)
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
		return &httpAnswer{resp.Header, body}, nil
	default:
		return nil, g.refusal(resp, body)
	}
}

func (g *Gateway) setHeaders(header http.Header, r httpRequest) {
	if g.key != "" {
		header.Set("Authorization", "Bearer "+g.key)
	}
	if strings.ContainsFunc(g.user, func(c rune) bool { return c < ' ' || c == 0x7f }) {
		header.Set("X-User-Id", strconv.Quote(g.user)) // a header cannot carry it as it is
	} else if g.user != "" {
		header.Set("X-User-Id", g.user)
	}
	if r.method == http.MethodPost {
		header.Set("Content-Type", "application/json")
		header.Set("Prefer", "respond-async")
	}
	maps.Copy(header, r.header)
}
