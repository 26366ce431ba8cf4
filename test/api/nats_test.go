package api_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/simulator"
)

// replies is the inbox of one NATS request.
type replies struct {
	t     *testing.T
	inbox *nats.Subscription
}

// send publishes a request under sluice.v1. Headers are names and values by turns.
func (g *gateway) send(subject, body string, headers ...string) replies {
	inbox := must(g.nc.SubscribeSync(nats.NewInbox()))
	msg := &nats.Msg{Subject: "sluice.v1." + subject, Reply: inbox.Subject, Data: []byte(body), Header: nats.Header{}}
	for i := 0; i < len(headers); i += 2 {
		msg.Header.Set(headers[i], headers[i+1])
	}
	check(g.nc.PublishMsg(msg))
	return replies{g.t, inbox}
}

func (r replies) next() answer {
	r.t.Helper()
	msg, err := r.inbox.NextMsg(testTimeout)
	if err != nil {
		r.t.Fatal(err)
	}
	return answer{t: r.t, status: must(strconv.Atoi(msg.Header.Get("Sluice-Status"))), header: http.Header(msg.Header), body: string(msg.Data)}
}

// stream reads up to the empty message, checks the numbers, and joins events that came in parts.
func (r replies) stream() (events []string) {
	r.t.Helper()
	for seq, event := 1, ""; ; seq++ {
		a := r.next()
		equal(r.t, "Sluice-Seq", a.header.Get("Sluice-Seq"), strconv.Itoa(seq))
		if a.body == "" {
			return events
		}
		event += a.body
		if a.header.Get("Sluice-More") == "" {
			events, event = append(events, event), ""
		}
	}
}

func TestNATSCalls(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})

	a := g.send("chat.completions", oddBody).next().want(http.StatusOK).wantHeaders(answerHeaders...)
	equal(t, "text", a.text(), g.provider.Text())
	equal(t, "RateLimit headers", len(a.header["RateLimit"]), 1) //nolint:staticcheck // NATS keeps the spelling
	equal(t, "body at the provider", string(g.received()[0].Body), oddBody)

	equal(t, "streamed text", streamedText(g.send("chat.completions", chat("m", "hi", streamed)).stream()), g.provider.Text())
	first := g.send("messages", chat("m", "hi", streamed, `"max_tokens":50`)).next()
	equal(t, "event name", first.header.Get("Sluice-Event"), "message_start")
	equal(t, "models", g.send("models", "").next().json("data.#.id").Raw, `["m"]`)
	equal(t, "quota", g.send("quota", "", "x-user-id", "ann").next().json("user").Str, "ann")
	equal(t, "service", gjson.GetBytes(must(g.nc.Request("$SRV.PING.sluice", nil, testTimeout)).Data, "name").Str, "sluice")
}

func TestNATSCallsDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	held := g.send("chat.completions", chat("m", hold))
	g.send("chat.completions", chat("m", "hi")).next().want(http.StatusOK)
	g.release()
	held.next().want(http.StatusOK)
}

func TestNATSErrors(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: app, key: app-secret}]", simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Cut, After: 2}}})

	a := g.send("chat.completions", chat("m", "hi")).next().wantError(apierror.InvalidAPIKey)
	equal(t, "micro's code", a.header.Get(micro.ErrorCodeHeader), "401")
	equal(t, "micro's message", a.header.Get(micro.ErrorHeader), a.json("error.message").Str)
	g.send("chat.completions", "{", "x-api-key", "app-secret").next().wantError(apierror.InvalidRequest)
	g.send("jobs.get", "[", "x-api-key", "app-secret").next().wantError(apierror.InvalidRequest)

	refused := g.send("chat.completions", chat("m", "hi", streamed)).stream()
	equal(t, "a stream that is refused before admission", gjson.Get(strings.Join(refused, ""), "error.code").Str, string(apierror.InvalidAPIKey))
	cut := g.send("chat.completions", chat("m", "hi", streamed), "authorization", "Bearer app-secret").stream()
	equal(t, "words before the cut", len(strings.Fields(streamedText(cut))), 2)
	equal(t, "a stream that is cut", gjson.Get(cut[len(cut)-1], "error.code").Str, string(apierror.ProviderUnavailable))
}

func TestNATSHangUp(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1}}", simulator.Config{})
	g.join("ingress")
	running := g.send("chat.completions", chat("m", hold), "Sluice-Call-Id", "running")
	g.awaitCalls(1)
	queued := g.send("chat.completions", chat("m", "unwanted"), "Sluice-Call-Id", "queued")
	g.awaitJobs(2)

	check(g.nc.Publish("sluice.v1.hangup", []byte("queued")))
	queued.next().wantError(apierror.JobCancelled)
	g.awaitJobs(1)
	check(g.nc.Publish("sluice.v1.hangup", []byte("running")))
	running.next().wantError(apierror.JobCancelled)
	eventually(t, "the running call is closed", func() bool { return g.provider.Stats().Running == 0 })
	g.post(chat("m", "next")).want(http.StatusOK)
	g.wantPrompts(hold, "next")
}

func TestNATSAsyncJobs(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	submit := func(prompt string) string {
		id := g.send("chat.completions", chat("m", prompt), "Prefer", "respond-async").next().want(http.StatusAccepted).json("id").Str
		return `{"wait":"1m","id":"` + id + `"}`
	}
	done := submit("hi")
	equal(t, "result", g.send("jobs.get", done).next().json("result.body.choices.0.message.content").Str, g.provider.Text())
	g.send("jobs.get", done, "X-User-Id", "another").next().wantError(apierror.JobNotFound)
	equal(t, "cancelled", g.send("jobs.cancel", submit(hold)).next().json("status").Str, "cancelled")
	equal(t, "list", g.send("jobs.list", "").next().json("data.#.status").Raw, `["succeeded","cancelled"]`)
}

func TestNATSReplySubjectCannotReachTheStore(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	id := g.submit(chat("m", hold))
	check(g.nc.PublishRequest("sluice.v1.models", bus.Prefix+"job."+id, nil))
	g.send("models", "").next().want(http.StatusOK)
	g.release()
	g.await(id, work.Succeeded)
	equal(t, "writes to the job stream", g.stream("JOBS").LastSeq, 2)
}
