package proc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/client"
)

// ChatPath is the route that Caller sends work to.
const ChatPath = "/v1/chat/completions"

// A kept connection can be closed under a request as its server stops, which would be the test's failure and not Sluice's.
var web = &http.Client{Timeout: WaitTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

// Caller is a user of one ingress's HTTP API.
type Caller struct {
	URL    string
	Header http.Header
}

// Caller returns a caller with no key.
func (s *Sluice) Caller() Caller { return Caller{URL: s.APIURL, Header: http.Header{}} }

// Operator returns a caller of the admin port.
func (s *Sluice) Operator() Caller { return Caller{URL: s.AdminURL, Header: http.Header{}} }

// With returns a caller that also sends a header.
func (c Caller) With(name, value string) Caller {
	c.Header = c.Header.Clone()
	c.Header.Set(name, value)
	return c
}

// Async returns a caller that asks for jobs in place of answers.
func (c Caller) Async() Caller { return c.With("Prefer", "respond-async") }

// Chat returns a request whose one message tells it from others in the provider's log.
func Chat(model, message string) string {
	return fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}]}`, model, message)
}

// Reply is a whole response, or in Err the reason why there was none.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	Err    error
}

// Field reads one field of the body, such as error.code.
func (r Reply) Field(path string) string { return gjson.GetBytes(r.Body, path).String() }

func (r Reply) String() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return fmt.Sprintf("%d %.400s", r.Status, r.Body)
}

// Open sends a request, and leaves its body to be read.
func (c Caller) Open(ctx context.Context, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.With("Content-Type", cmp.Or(c.Header.Get("Content-Type"), "application/json")).Header
	return web.Do(request)
}

// Post sends a chat request.
func (c Caller) Post(ctx context.Context, body string) Reply {
	return c.Do(ctx, http.MethodPost, ChatPath, body)
}

// Get reads a route.
func (c Caller) Get(ctx context.Context, path string) Reply {
	return c.Do(ctx, http.MethodGet, path, "")
}

// Delete deletes a route.
func (c Caller) Delete(ctx context.Context, path string) Reply {
	return c.Do(ctx, http.MethodDelete, path, "")
}

// Do sends any request, and reads the whole response.
func (c Caller) Do(ctx context.Context, method, path, body string) Reply {
	response, err := c.Open(ctx, method, path, body)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: data, Err: err}
}

// Submit queues an async job, and returns its id.
func (c Caller) Submit(t testing.TB, body string) string {
	t.Helper()
	reply := c.Async().Post(t.Context(), body)
	if reply.Status != http.StatusAccepted {
		t.Fatalf("submit: %v", reply)
	}
	return reply.Field("id")
}

// Result waits, through any outage, until a job has ended.
func (c Caller) Result(t testing.TB, id string) (job client.Job) {
	t.Helper()
	Await(t, id+" to end", func() bool {
		reply := c.Get(t.Context(), "/v1/jobs/"+id+"?wait=2s")
		if reply.Status == http.StatusNotFound {
			t.Fatalf("%s is lost: %v", id, reply)
		}
		return reply.Status == http.StatusOK && json.Unmarshal(reply.Body, &job) == nil && job.Done()
	})
	return job
}

// Active reports whether the process says that it is the active dispatcher.
func (s *Sluice) Active(ctx context.Context) bool {
	metrics := s.Operator().Get(ctx, "/metrics")
	return strings.Contains(string(metrics.Body), "\nsluice_dispatcher_active 1\n")
}
