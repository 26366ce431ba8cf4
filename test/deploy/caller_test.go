package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

const (
	root     = "../.."
	question = `{"model":"simulated","messages":[{"role":"user","content":"hello"}]}`
)

var answer = simulator.New(simulator.Config{}).Text()

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), proc.WaitTimeout)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// password is compose.yaml's default for a NATS user.
func password(user string) string { return "demo-" + user }

// login connects as one of the users of accounts.conf.
func login(t *testing.T, url, user string, options ...nats.Option) *nats.Conn {
	t.Helper()
	return nodetest.Dial(t, url, append(options,
		nats.UserInfo(user, password(user)), nats.CustomInboxPrefix("_INBOX_"+user), nats.Timeout(proc.WaitTimeout))...)
}

// fetch returns the body of an answer that must be a success.
func fetch(t *testing.T, via *http.Client, method, url, key, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(bounded(t), method, url, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := via.Do(request)
	check(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, url, response.Status, data)
	}
	return data
}

func wantAnswer(t *testing.T, body []byte) {
	t.Helper()
	if got := gjson.GetBytes(body, "choices.0.message.content").Str; got != answer {
		t.Fatalf("want the provider's answer, got %s", body)
	}
}

func callsOverHTTP(t *testing.T, via *http.Client, api, key string) {
	t.Helper()
	wantAnswer(t, fetch(t, via, http.MethodPost, api+"/v1/chat/completions", key, question))
}

func callsPlain(t *testing.T, c *client.Client) {
	t.Helper()
	reply, err := c.Call(bounded(t), client.Chat, []byte(question))
	check(t, err)
	wantAnswer(t, reply.Body)
}

func callsStreamed(t *testing.T, c *client.Client) {
	t.Helper()
	var text strings.Builder
	for event, err := range c.Stream(bounded(t), client.Chat, []byte(question)) {
		check(t, err)
		text.WriteString(gjson.GetBytes(event.Data, "choices.0.delta.content").Str)
	}
	if text.String() != answer {
		t.Fatalf("streamed %q, want %q", text.String(), answer)
	}
}

// hangsUp leaves a call that the otherwise idle provider would never end.
func hangsUp(t *testing.T, c *client.Client, provider string) {
	t.Helper()
	running := func(want int) func() bool {
		return func() bool {
			var stats struct{ Running int }
			check(t, json.Unmarshal(fetch(t, http.DefaultClient, http.MethodGet, provider+"/simulator/stats", "", ""), &stats))
			return stats.Running == want
		}
	}
	proc.Await(t, "an idle provider", running(0))
	fetch(t, http.DefaultClient, http.MethodPut, provider+"/simulator/faults", "", "silence,times=1")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	ended := make(chan error, 1)
	go func() {
		_, err := c.Call(ctx, client.Chat, []byte(question))
		ended <- err
	}()
	proc.Await(t, "the call to reach the provider", running(1))
	hangUp()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("the call ended with %v", err)
	}
	proc.Await(t, "the provider's call to close", running(0))
}
