package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

const chatPath = "/v1/chat/completions"

// chat returns a request's body. Each of more is a further field, in JSON.
func chat(model, prompt string, more ...string) string {
	fields := append([]string{`"model":"` + model + `"`, `"messages":[{"role":"user","content":"` + prompt + `"}]`}, more...)
	return "{" + strings.Join(fields, ",") + "}"
}

const streamed = `"stream":true`

// caller makes HTTP requests to one address, with the same headers each time.
type caller struct {
	t      *testing.T
	ctx    context.Context
	client *http.Client
	url    string
	header http.Header
}

func newCaller(t *testing.T, url string) caller {
	client := &http.Client{Transport: &http.Transport{}, Timeout: 2 * testTimeout}
	t.Cleanup(client.CloseIdleConnections)
	return caller{t: t, ctx: t.Context(), client: client, url: url, header: http.Header{}}
}

func (c caller) with(name, value string) caller {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c caller) key(secret string) caller { return c.with("Authorization", "Bearer "+secret) }
func (c caller) user(id string) caller    { return c.with("X-User-Id", id) }
func (c caller) async() caller            { return c.with("Prefer", "respond-async") }

// leaving returns a caller who hangs up when the function is called.
func (c caller) leaving() (_ caller, hangUp func()) {
	c.ctx, hangUp = context.WithCancel(c.ctx)
	return c, hangUp
}

// open returns once the headers have come. The answer's body is yet to be read.
func (c caller) open(method, path string, body io.Reader) answer {
	request := must(http.NewRequestWithContext(c.ctx, method, c.url+path, body))
	request.Header, request.Host = c.header, c.header.Get("Host")
	response, err := c.client.Do(request) //nolint:bodyclose // finish closes it
	if err != nil {
		return answer{t: c.t, err: err, rest: http.NoBody}
	}
	return answer{t: c.t, status: response.StatusCode, header: response.Header, rest: response.Body}
}

func (c caller) do(method, path, body string) answer {
	return c.open(method, path, strings.NewReader(body)).finish()
}

func (c caller) get(path string) answer  { return c.do(http.MethodGet, path, "") }
func (c caller) post(body string) answer { return c.do(http.MethodPost, chatPath, body) }

func (c caller) begin(body string) answer {
	return c.open(http.MethodPost, chatPath, strings.NewReader(body))
}

// submit makes an async job and returns its id.
func (c caller) submit(body string) string {
	c.t.Helper()
	return c.async().post(body).want(http.StatusAccepted).json("id").Str
}

func (c caller) job(id string) answer    { return c.get("/v1/jobs/" + id) }
func (c caller) cancel(id string) answer { return c.do(http.MethodDelete, "/v1/jobs/"+id, "") }

// await waits for a job to end, and checks how.
func (c caller) await(id string, want work.Status) answer {
	c.t.Helper()
	job := c.get(fmt.Sprintf("/v1/jobs/%s?wait=%s", id, testTimeout)).want(http.StatusOK)
	if got := job.json("status").Str; got != string(want) {
		c.t.Errorf("the job is %s, not %s: %.400s", got, want, job.body)
	}
	return job
}

// answer is what came back. Its checks do not stop the test, so any goroutine may make them.
type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	rest   io.ReadCloser
	err    error
}

// readUntil reads on until the body holds a text.
func (a answer) readUntil(text string) answer {
	a.t.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(a.body, text); {
		n, err := a.rest.Read(buffer)
		a.body += string(buffer[:n])
		if err != nil && !strings.Contains(a.body, text) {
			a.t.Fatalf("no %q in %q: %v", text, a.body, err)
		}
	}
	return a
}

func (a answer) finish() answer {
	defer a.rest.Close()
	rest, err := io.ReadAll(a.rest)
	a.body += string(rest)
	if err != nil {
		a.err = err
	}
	return a
}

func (a answer) json(path string) gjson.Result { return gjson.Get(a.body, path) }

func (a answer) text() string { return a.json("choices.0.message.content").Str }

// events returns the data of each event of a stream.
func (a answer) events() (events []string) {
	for line := range strings.Lines(a.body) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			events = append(events, strings.TrimSpace(data))
		}
	}
	return events
}

func (a answer) lastEvent() string {
	events := append([]string{""}, a.events()...)
	return events[len(events)-1]
}

func streamedText(events []string) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(gjson.Get(event, "choices.0.delta.content").Str)
	}
	return text.String()
}

func (a answer) want(status int) answer {
	a.t.Helper()
	if a.status != status || a.err != nil {
		a.t.Errorf("got %d (%v), want %d: %.400s", a.status, a.err, status, a.body)
	}
	return a
}

// wantError checks for one of Sluice's own errors, whose message has each of some words.
func (a answer) wantError(code apierror.Code, words ...string) answer {
	a.t.Helper()
	a.want((&apierror.Problem{Code: code}).HTTPStatus())
	equal(a.t, "error code", a.json("error.code").Str, string(code))
	for _, word := range words {
		if message := a.json("error.message").Str; !strings.Contains(message, word) {
			a.t.Errorf("the message lacks %q: %s", word, message)
		}
	}
	return a
}

func (a answer) wantHeaders(names ...string) answer {
	a.t.Helper()
	for _, name := range names {
		if a.header.Get(name) == "" {
			a.t.Errorf("no %s header in %v", name, a.header)
		}
	}
	return a
}
