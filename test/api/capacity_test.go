package api_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// fillQueue submits jobs until one is refused, and returns the ids of those before it.
func fillQueue(t *testing.T, next func(i int) caller, body, cause string) (ids []string) {
	t.Helper()
	for i := range 200 {
		a := next(i).async().post(body)
		if a.status != http.StatusAccepted {
			a.wantError(apierror.QueueFull, cause).wantHeaders("Retry-After")
			return ids
		}
		ids = append(ids, a.json("id").Str)
	}
	t.Fatal("the queue never filled")
	return nil
}

func always(c caller) func(int) caller { return func(int) caller { return c } }

func rotating(c caller) func(int) caller {
	return func(i int) caller { return c.user(strconv.Itoa(i)) }
}

func TestMaxJobsRefusesTheHeaviestFirst(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime+"queue: {max_jobs: 20}", simulator.Config{})
	bot := g.user("bot")
	g.block(bot)
	flood := fillQueue(t, always(bot), chat("m", "hi"), "kept for others")
	equal(t, "the flooder's jobs", 1+len(flood), 18)
	equal(t, "newcomers", len(fillQueue(t, rotating(g.caller), chat("m", "hi"), "max_jobs")), 2)

	g.release()
	g.awaitJobs(0)
	equal(t, "calls", len(g.received()), 20)
	bot.await(flood[len(flood)-1], work.Succeeded)
	eventually(t, "the queue takes jobs again", func() bool { return bot.post(chat("m", "hi")).status == http.StatusOK })
}

func TestMaxJobsHoldsWithNoDispatcher(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"queue: {max_jobs: 10}", simulator.Config{}, nodetest.Roles("ingress"))
	equal(t, "admitted", len(fillQueue(t, rotating(g.caller), chat("m", "hi"), "max_jobs")), 10)
	g.join("ingress").async().post(chat("m", "hi")).wantError(apierror.QueueFull)
}

func TestMaxBytesNeverBlocksAResult(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime+"queue: {max_bytes: 100KB}", simulator.Config{Tokens: 1, TokenBytes: 50_000})
	g.block(g.caller)
	ids := fillQueue(t, rotating(g.caller), chat("m", strings.Repeat("x", 20_000)), "max_bytes")
	equal(t, "admitted", len(ids), 4)
	g.release()
	for i, id := range ids {
		equal(t, "text", g.user(strconv.Itoa(i)).await(id, work.Succeeded).json("result.body.choices.0.message.content").Str, g.provider.Text())
	}
	eventually(t, "the results count", func() bool { return g.async().post(chat("m", "hi")).status == http.StatusServiceUnavailable })
}

func TestMaxQueuedBoundsOneKey(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime+"keys: [{name: guests, key: guest-secret, names_users: true, max_queued: 10}, {name: app, key: app-secret}]", simulator.Config{})
	app, guests := g.key("app-secret"), g.key("guest-secret")
	g.block(app)
	equal(t, "one user's", len(fillQueue(t, always(guests.user("bot")), chat("m", "hi"), "kept for others")), 9)
	equal(t, "newcomers", len(fillQueue(t, rotating(guests), chat("m", "hi"), "max_queued")), 1)
	app.submit(chat("m", "hi"))
}

// The tests of large bodies keep a core busy, so they run alone.

func TestLargestRequestPassesAPacedModel(t *testing.T) {
	g := start(t, "models: {m: {provider: sim, rpm: 600}}", simulator.Config{})
	body := chat("m", strings.Repeat("x", 32<<20-len(chat("m", ""))))
	equal(t, "attempts", g.post(body).want(http.StatusOK).header.Get("Sluice-Attempts"), "1")
	equal(t, "calls", len(g.received()), 1)
	equal(t, "the body arrived whole", string(g.received()[0].Body) == body, true)
	eventually(t, "the stored body is gone", func() bool { return g.stream("BLOBS").Msgs == 0 })
}

func TestCancelledJobsBodyIsRemoved(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, nodetest.Roles("ingress"))
	unknownLength := io.MultiReader(strings.NewReader(chat("m", strings.Repeat("x", 1<<20))))
	id := g.async().open(http.MethodPost, chatPath, unknownLength).finish().want(http.StatusAccepted).json("id").Str
	equal(t, "stored", g.stream("BLOBS").Bytes > 1<<20, true)
	g.cancel(id).want(http.StatusOK)
	eventually(t, "the stored body is gone", func() bool { return g.stream("BLOBS").Msgs == 0 })
}

func TestLargeAnswersPassWhole(t *testing.T) {
	g := start(t, oneModel, simulator.Config{Tokens: 1, TokenBytes: 2_200_000})
	want := g.provider.Text()
	equal(t, "plain", g.post(chat("m", "hi")).text(), want)
	equal(t, "one event", streamedText(g.post(chat("m", "hi", streamed)).events()), want)
	equal(t, "one event over NATS", streamedText(g.send("chat.completions", chat("m", "hi", streamed)).stream()), want)
	equal(t, "chunks stored for answers that nobody can fetch", g.stream("BLOBS").LastSeq, 0)

	id := g.await(g.submit(chat("m", "hi")), work.Succeeded).json("id").Str
	job, parts := "", g.send("jobs.get", `{"id":"`+id+`"}`)
	for more := true; more; {
		part := parts.next()
		job, more = job+part.body, part.header.Get("Sluice-More") != ""
	}
	equal(t, "a stored result over NATS", gjson.Get(job, "result.body.choices.0.message.content").Str, want)
}

func TestStalledReaderIsCutOff(t *testing.T) {
	const tokens, tokenBytes = 600, 100_000
	g := start(t, oneModel, simulator.Config{Tokens: tokens, TokenBytes: tokenBytes, TokenInterval: 15 * time.Millisecond})
	stalled := g.begin(chat("m", "hi", streamed)).want(http.StatusOK)
	g.post(chat("m", "a bystander", `"max_tokens":1`)).want(http.StatusOK)
	eventually(t, "its job is cancelled", func() bool { return g.job(stalled.header.Get("Sluice-Job-Id")).json("status").Str == "cancelled" })
	eventually(t, "its call is closed", func() bool { return g.provider.Stats().Running == 0 })
	equal(t, "last event", gjson.Get(stalled.finish().lastEvent(), "error.code").Str, string(apierror.RequestTimeout))
}
