package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestBadInputStoresNothing(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim}, tiny: {provider: sim, tpm: 100}}\nqueue: {max_body: 300KB}", simulator.Config{})
	good := chat("m", "hi")
	for _, c := range []struct {
		body  string
		code  apierror.Code
		cause string
	}{
		{"", apierror.InvalidRequest, "empty"},
		{good[:20], apierror.InvalidRequest, "JSON"},
		{good + good, apierror.InvalidRequest, "JSON"},
		{"[]", apierror.InvalidRequest, "object"},
		{chat("m", "hi", `"x":`+strings.Repeat("[", 100_000)), apierror.InvalidRequest, "nest"},
		{`{"model":"m"}`, apierror.InvalidRequest, "messages"},
		{`{"messages":[]}`, apierror.InvalidRequest, "model"},
		{chat("m", "hi", `"model":"tiny"`), apierror.InvalidRequest, "duplicate"},
		{chat("nope", "hi"), apierror.ModelNotFound, "nope"},
		{chat("tiny", strings.Repeat("word ", 1000)), apierror.RequestTooLarge, "tpm"},
		{chat("m", strings.Repeat("x", 300<<10)), apierror.RequestTooLarge, "max_body"},
	} {
		g.post(c.body).wantError(c.code, c.cause)
		g.send("chat.completions", c.body).next().wantError(c.code, c.cause)
	}
	unknownLength := io.MultiReader(strings.NewReader(chat("m", strings.Repeat("x", 400<<10))))
	g.open(http.MethodPost, chatPath, unknownLength).finish().wantError(apierror.RequestTooLarge, "max_body")
	g.with("Sluice-Max-Wait", "soon").post(good).wantError(apierror.InvalidRequest, "Sluice-Max-Wait")
	g.with("Content-Encoding", "gzip").post(good).wantError(apierror.InvalidRequest, "compressed")
	g.with("Idempotency-Key", strings.Repeat("k", 2000)).post(good).wantError(apierror.InvalidRequest, "Idempotency-Key")
	g.with("Anthropic-Beta", "é").post(good).wantError(apierror.InvalidRequest, "ASCII")
	g.async().post(chat("m", "hi", streamed)).wantError(apierror.InvalidRequest, "not streamed")
	g.do(http.MethodPost, "/chat/completions", good).wantError(apierror.RouteNotFound, "/v1")
	equal(t, "Allow", g.get(chatPath).wantError(apierror.MethodNotAllowed).header.Get("Allow"), "POST")
	g.get("/v1/jobs/*.%3E").wantError(apierror.JobNotFound)
	g.get("/v1/jobs?after=yesterday").wantError(apierror.InvalidRequest, "after")
	g.get("/v1/jobs?limit=-1").wantError(apierror.InvalidRequest, "limit")

	for _, stream := range []string{"JOBS", "BLOBS", "BUCKETS"} {
		equal(t, "writes to "+stream, g.stream(stream).LastSeq, 0)
	}
	g.wantPrompts()
	g.wantHealthy()
}

// sendRaw declares a body of one length and sends what it is given. It reads nothing until that is sent.
func (g *gateway) sendRaw(key string, length int, body string) answer {
	conn := must(net.Dial("tcp", strings.TrimPrefix(g.url, "http://")))
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(testTimeout)))
	_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n%s", chatPath, key, length, body)
	if err != nil {
		return answer{t: g.t, err: err}
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // finish closes it
	if err != nil {
		return answer{t: g.t, err: err}
	}
	return answer{t: g.t, status: response.StatusCode, header: response.Header, rest: response.Body}.finish()
}

func TestSlowAndStubbornSenders(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: app, key: app-secret}]\nqueue: {max_body: 1MB}", simulator.Config{})
	slow := later(func() answer { return g.sendRaw("app-secret", 100, "{") })
	g.sendRaw("wrong", 100, "{").wantError(apierror.InvalidAPIKey)
	g.sendRaw("app-secret", 16<<20, strings.Repeat(" ", 16<<20)).wantError(apierror.RequestTooLarge)
	slow().wantError(apierror.RequestTimeout, "too slowly")
	equal(t, "jobs stored", g.stream("JOBS").LastSeq, 0)
	g.caller = g.key("app-secret")
	g.wantHealthy()
}

func TestKeylessAPIRefusesOtherSites(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	for _, page := range []caller{
		g.with("Origin", "https://other.example"),
		g.with("Origin", "null"),
		g.with("Sec-Fetch-Site", "cross-site"),
		g.with("Host", "rebound.example").with("Origin", "http://rebound.example"),
	} {
		page.post(chat("m", "hi")).wantError(apierror.CrossSite)
		page.get("/v1/jobs").wantError(apierror.CrossSite)
	}
	g.wantPrompts()
	g.with("Origin", g.url).post(chat("m", "hi")).want(http.StatusOK)
}
