package api_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const requestsPath = "/admin/v1/requests"

// requestID returns the id that an answer carries in both headers.
func (a answer) requestID() string {
	a.t.Helper()
	id := a.header.Get("X-Request-Id")
	if id == "" || id != a.header.Get("Request-Id") {
		a.t.Fatalf("x-request-id is %q and request-id %q", id, a.header.Get("Request-Id"))
	}
	return id
}

// explain waits until the admin API's account of a request has some values: each gjson path is followed by its own.
func (g *gateway) explain(id string, pathsAndValues ...string) (found answer) {
	g.t.Helper()
	defer func() {
		if g.t.Failed() {
			g.t.Logf("wanted %q in %s", pathsAndValues, found.body)
		}
	}()
	eventually(g.t, "the request log explains "+id, func() bool {
		found = g.admin().get(requestsPath + "/" + url.PathEscape(id))
		for i := 0; i < len(pathsAndValues); i += 2 {
			if found.json(pathsAndValues[i]).String() != pathsAndValues[i+1] {
				return false
			}
		}
		return true
	})
	return found
}

func TestRequestIsExplainedAcrossProcesses(t *testing.T) {
	t.Parallel()
	g := start(t, `
models:
  m: {provider: sim, fallback: [spare]}
  spare: {provider: sim, price: {input: 2, output: 8}}
retry: {attempts: 2, base: 40ms}
keys: [{name: shop, key: shop-secret-1234567890, names_users: true}]
`, simulator.Config{}, nodetest.Roles("dispatcher"))
	g.addNode("worker")
	c := g.join("ingress").key("shop-secret-1234567890").user("ann")
	g.provider.SetFaults(simulator.Fault{Kind: simulator.ServerError, Model: "m"})

	got := c.post(chat("m", "my secret prompt")).want(http.StatusOK)
	job := got.header.Get("Sluice-Job-Id")
	found := g.explain(got.requestID(), "id", job, "status", "succeeded", "key", "shop", "user", "ann", "model", "m",
		"attempts.#.model", `["m","m","spare"]`, "attempts.#.status", "[500,500,200]", "attempts.#.verdict", `["faulted","faulted","answered"]`,
		"attempts.1.waited_for.#(==backoff)", "backoff", "attempts.2.provider", "sim", "attempts.2.provider_request_id", got.requestID(),
		"usage.output_tokens", got.json("usage.completion_tokens").String(), "cost_usd", got.header.Get("Sluice-Cost-Usd"))
	g.explain(found.json("attempts.0.provider_request_id").Str, "id", job, "status", "succeeded")

	day, _, _ := strings.Cut(found.json("ended_at").Str, "T")
	for query, want := range map[string]int64{
		"key=shop&user=ann&model=spare&status=succeeded&since=10m": 1, "status=200&model=m": 1, "id=" + got.requestID(): 1,
		"user=bob": 0, "status=failed": 0, "until=1h": 0, "since=2999-01-01T00:00:00Z": 0,
		"since=2020-01-01T00:00:00+07:00": 1, "since=1700000000": 1, "since=9000000000": 0, "since=" + day + "&until=" + day: 1,
		"id=" + strings.Replace(job, "job_", "batch_req_", 1): 1,
	} {
		list := g.admin().get(requestsPath + "?" + query).want(http.StatusOK)
		equal(t, query, list.json("data.#").Int(), want)
		equal(t, query+": attempts", list.json("data.0.attempts.#").Int(), 3*want)
	}
	for _, query := range []string{"status=sad", "status=queued", "since=yesterday", "limit=0", "limit=1001", "after=x"} {
		g.admin().get(requestsPath + "?" + query).want(http.StatusBadRequest)
	}
	g.admin().get(requestsPath + "/job_unknown").want(http.StatusNotFound)
}

func TestEveryEndingIsExplained(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1}}", simulator.Config{})
	leaving, hangUp := g.leaving()
	go leaving.post(chat("m", hold))
	g.awaitCalls(1)

	expired := g.with("Sluice-Max-Wait", "300ms").post(chat("m", "late")).want(http.StatusServiceUnavailable)
	g.explain(expired.requestID(), "status", "expired", "http_status", "503", "code", "queue_timeout", "attempts.#", "0", "last_wait.waited_for.#(==concurrency)", "concurrency")

	queued := g.submit(chat("m", "unwanted"))
	g.explain(queued, "status", "queued", "async", "true", "ended_at", "", "waited_for", `["concurrency"]`)
	g.cancel(queued)
	g.explain(queued, "status", "cancelled", "cause", "The job was cancelled by its owner.", "waited_for", `["concurrency"]`)

	next := g.submit(chat("m", hold))
	g.explain(next, "waited_for", `["concurrency"]`)
	hangUp()
	g.explain(next, "status", "running", "attempts.0.verdict", "running", "attempts.0.provider", "sim")
	g.release()
	g.explain(g.await(next, work.Succeeded).requestID(), "id", next, "attempts.#", "1", "attempts.0.waited_for", `["concurrency"]`)

	hungUp := g.admin().get(requestsPath + "?status=cancelled").json(`data.#(cause%"*hung up*").id`).Str
	g.explain(hungUp, "status", "cancelled", "attempts.#.verdict", `["stopped"]`, "last_wait", "")
}

func TestEveryAnswerHasAnIDThatLeadsToItsEntry(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+`
tiers: {tiny: {burst: 2, rate: 0.001}}
keys:
  - {name: shop, key: shop-secret-1234567890, tier: tiny}
  - {name: old, key: old-secret-1234567890, expires: 2020-01-01}
`, simulator.Config{})
	c := g.key("shop-secret-1234567890")
	stream := c.post(chat("m", "hi", `"stream": true`)).want(http.StatusOK)
	g.explain(stream.requestID(), "stream", "true", "attempts.0.provider_request_id", stream.requestID())

	request := &nats.Msg{Subject: "sluice.v1.chat.completions", Header: nats.Header{"Authorization": {"Bearer shop-secret-1234567890"}}, Data: []byte(chat("m", "hi"))}
	overNATS := must(g.nc.RequestMsg(request, testTimeout)).Header
	g.explain(overNATS.Get("X-Request-Id"), "id", overNATS.Get("Sluice-Job-Id"), "status", "succeeded")
	g.explain(must(g.nc.RequestMsg(request, testTimeout)).Header.Get("Request-Id"), "http_status", "429")

	g.explain(c.post(chat("m", "hi")).requestID(), "status", "refused", "code", "rate_limit_exceeded", "key", "shop", "model", "m")
	g.explain(c.post(chat("nope", "hi")).requestID(), "code", "model_not_found", "model", "nope")
	// These are sent together, and must not be merged into one entry with the first one's cause.
	empty, quoted := c.post(""), c.post(chat("m", "hi", `"stream": "yes"`))
	unknown, expired := g.key("wrong").post(chat("m", "hi")), g.key("old-secret-1234567890").post(chat("m", "hi"))
	g.explain(empty.requestID(), "code", "invalid_request", "key", "shop", "cause", empty.json("error.message").Str)
	g.explain(quoted.requestID(), "cause", `"stream" must be true or false, without quotes.`)
	g.explain(unknown.requestID(), "http_status", "401", "key", "")
	g.explain(expired.requestID(), "http_status", "401", "key", "old", "cause", expired.json("error.message").Str)
	g.explain(c.get("/nowhere").requestID(), "code", "route_not_found")
	g.explain(c.job("job_none").requestID(), "code", "job_not_found", "key", "shop")
	c.get("/v1/quota").want(http.StatusOK).requestID()
}

func TestFailureIsExplainedWithoutThePrompt(t *testing.T) {
	t.Parallel()
	const prompt = "my-secret-prompt"
	toFile, readLog := logToFile(t)
	g := start(t, oneModel, simulator.Config{}, toFile)
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		quoting := quotingProvider(t, status)
		g.first.Control.SetPolicy(nodetest.Policy(t, providers+oneModel+"retry: {attempts: 2, base: 1ms}", quoting))
		got := g.post(chat("m", prompt))
		found := g.explain(got.requestID(), "status", "failed", "attempts.0.status", fmt.Sprint(status))
		if !strings.Contains(got.body, prompt) || strings.Contains(found.body, prompt) || !strings.Contains(found.json("cause").Str, fmt.Sprint(status)) {
			t.Errorf("the caller got %s\nand the log has %s", got.body, found.body)
		}
		eventually(t, "the job's log line has the cause", func() bool { return strings.Contains(readLog(), found.json("cause").Str) })
	}
	if strings.Contains(readLog(), prompt) {
		t.Errorf("the process's log has the prompt:\n%s", readLog())
	}
}

func TestAProviderThatRepeatsThePromptOddlyPutsNoneOfItInTheLog(t *testing.T) {
	t.Parallel()
	const prompt = "my secret prompt"
	g := start(t, oneModel, simulator.Config{})
	const jsonHead = "Content-Type: application/json\r\n\r\n"
	for reply, cause := range map[string]string{
		`"` + prompt + "\"\r\n\r\n": `malformed HTTP status code "…"`,
		"HTTP/1.0 500\r\n" + jsonHead + `{"error": {"code": "` + prompt + `", "type": "server_error"}}`: "500 Internal Server Error: server_error",
		"HTTP/1.0 200\r\n" + jsonHead + `{"error": {"message": "` + prompt + `"}}`:                      "an error in place of an answer",
		"HTTP/1.0 200\r\nContent-Type: text/html\r\n\r\n<p>" + prompt:                                   "an answer that is not a JSON object",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			must(io.ReadAll(r.Body))
			conn, _, err := http.NewResponseController(w).Hijack()
			check(err)
			defer conn.Close()
			fmt.Fprint(conn, reply)
		}))
		t.Cleanup(server.Close)
		g.first.Control.SetPolicy(nodetest.Policy(t, providers+oneModel+"retry: {attempts: 1}", server.URL))
		found := g.explain(g.post(chat("m", prompt)).requestID(), "status", "failed", "attempts.#", "1")
		if strings.Contains(found.body, "secret") || !strings.Contains(found.json("cause").Str, cause) {
			t.Errorf("want the cause %s, and no prompt, in %s", cause, found.body)
		}
	}
}

func TestAUserIsFoundAndBlockedByAnIDThatWasTooLongToKeep(t *testing.T) {
	t.Parallel()
	g, user := start(t, oneModel, simulator.Config{}), strings.Repeat("long", 100)
	g.explain(g.user(user).post(chat("m", "hi")).requestID(), "attempts.#", "1")
	equal(t, "requests", g.admin().get(requestsPath+"?user="+user).json("data.#").Int(), 1)

	g.admin().do(http.MethodPost, "/admin/v1/pause", fmt.Sprintf(`{"user": %q, "block": true}`, user)).want(http.StatusOK)
	g.user(user).post(chat("m", "hi")).want(http.StatusForbidden)
	g.admin().do(http.MethodPost, "/admin/v1/resume", fmt.Sprintf(`{"user": %q}`, user)).want(http.StatusOK)
	g.user(user).post(chat("m", "hi")).want(http.StatusOK)
}

// quotingProvider fails every call with a message that has the whole request in it.
func quotingProvider(t *testing.T, status int) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Request-Id", "req_"+rand.Text())
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"type": "some_error", "message": %q}}`, "cannot do "+string(must(io.ReadAll(r.Body))))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestJobsOutliveTheRequestLog(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	first := g.post(chat("m", "hi")).want(http.StatusOK)
	g.explain(first.requestID(), "status", "succeeded")
	if err := must(jetstream.New(g.nc)).DeleteStream(t.Context(), "SLUICE_REQUESTS"); err != nil {
		t.Fatal(err)
	}
	g.explain(first.header.Get("Sluice-Job-Id"), "status", "succeeded", "attempts.#", "0") // from its record
	g.explain(g.post(chat("m", "hi")).want(http.StatusOK).requestID(), "attempts.#", "1")
}

func TestAFloodThatABudgetRefusesIsMerged(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, price: 1000, max_output: 1000}}\nbudget: {daily: 0.01}", simulator.Config{})
	const calls = 300
	for _, refused := range atOnce(calls, func(int) answer { return g.post(chat("m", "hi")) }) {
		refused.want(http.StatusPaymentRequired)
	}
	entries := 0
	eventually(t, "the log counts every call", func() bool {
		counts, total := g.admin().get(requestsPath+"?status=402&limit=1000").json("data.#.count").Array(), 0
		for _, count := range counts {
			total += int(count.Int())
		}
		entries = len(counts)
		return total == calls
	})
	if entries > calls*2/3 {
		t.Errorf("%d refusals take %d entries", calls, entries)
	}
}
