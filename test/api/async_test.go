package api_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestAsyncJob(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: "+aDollarACall+"}}", tenTokens)
	elsewhere := g.join("ingress")
	accepted := g.with("Prefer", "wait=5, Respond-Async").post(chat("m", hold)).want(http.StatusAccepted).wantHeaders("Preference-Applied")
	id := accepted.json("id").Str
	equal(t, "job", accepted.json("[object,model]").Raw, `["job","m"]`)
	equal(t, "Location", accepted.header.Get("Location"), "/v1/jobs/"+id)

	eventually(t, "it is running", func() bool { return elsewhere.job(id).json("status").Str == "running" })
	equal(t, "result after a short wait", elsewhere.get("/v1/jobs/"+id+"?wait=50ms").want(http.StatusOK).json("result").Exists(), false)
	waiting := later(func() answer { return elsewhere.await(id, work.Succeeded) })
	g.release()
	done := waiting()
	equal(t, "result", done.json("[result.status,cost_usd]").Raw, "[200,1]")
	equal(t, "text", done.json("result.body.choices.0.message.content").Str, g.provider.Text())
	equal(t, "after a late cancel", g.cancel(id).body, done.body)
}

func TestPositionAndCancel(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime, simulator.Config{})
	running := g.submit(chat("m", hold))
	g.awaitCalls(1)
	first, second, third := g.submit(chat("m", "first")), g.submit(chat("m", "second")), g.submit(chat("m", "third"))
	g.awaitJobs(4)
	for i, id := range []string{first, second, third} {
		eventually(t, "the position is "+strconv.Itoa(i+1), func() bool {
			job := g.job(id)
			return job.json("position").Int() == int64(i+1) && job.json("eta_seconds").Exists()
		})
	}

	equal(t, "queued", g.cancel(second).want(http.StatusOK).json("[status,result.status]").Raw, `["cancelled",410]`)
	equal(t, "running", g.cancel(running).json("status").Str, "cancelled")
	g.await(third, work.Succeeded)
	g.wantPrompts(hold, "first", "third")
}

func TestJobsAreTheirOwnersAlone(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: a, key: a-secret, names_users: true}, {name: b, key: b-secret, names_users: true}]", simulator.Config{})
	owner := g.key("a-secret").user("ann")
	finished, running := owner.submit(chat("m", "hi")), owner.submit(chat("m", hold))
	owner.await(finished, work.Succeeded)
	for _, other := range []caller{g.key("a-secret"), g.key("a-secret").user("bob"), g.key("b-secret").user("ann")} {
		other.job(finished).wantError(apierror.JobNotFound)
		other.cancel(running).wantError(apierror.JobNotFound)
		equal(t, "another's list", other.get("/v1/jobs").json("data").Raw, "[]")
	}
	g.release()
	owner.await(running, work.Succeeded)
}

func TestListPagesInTheOrderOfFinishing(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	slow := g.submit(chat("m", hold))
	g.post(chat("m", "not async")).want(http.StatusOK)
	var finished []string
	for range 5 {
		finished = append(finished, g.await(g.submit(chat("m", "hi")), work.Succeeded).json("id").Str)
	}
	var listed, pages []string
	cursor := ""
	for more := true; more; {
		page := g.get("/v1/jobs?limit=2&after=" + cursor).want(http.StatusOK)
		for _, id := range page.json("data.#.id").Array() {
			listed = append(listed, id.Str)
		}
		pages, cursor, more = append(pages, page.json("data.#").Raw), page.json("next").Str, page.json("has_more").Bool()
	}
	equal(t, "jobs", strings.Join(listed, " "), strings.Join(finished, " "))
	equal(t, "pages", strings.Join(pages, " "), "2 2 1")

	g.release()
	g.await(slow, work.Succeeded)
	equal(t, "what finished since", g.get("/v1/jobs?after="+cursor).json("data.#.id").Raw, `["`+slow+`"]`)
}

func TestIdempotencyOverTwoIngresses(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: "+aDollarACall+"}}\nbudget: {daily: 50}", tenTokens)
	ingresses := []caller{g.with("Idempotency-Key", "order-1"), g.join("ingress").with("Idempotency-Key", "order-1")}
	body := chat("m", hold)

	repeats := later(func() []answer { return atOnce(12, func(i int) answer { return ingresses[i%2].post(body) }) })
	g.awaitCalls(1)
	id := ingresses[1].submit(body)
	ingresses[1].post(chat("m", "another")).wantError(apierror.IdempotencyConflict)
	g.release()
	answers := append(repeats(), ingresses[1].post(body), g.send("chat.completions", body, "Idempotency-Key", "order-1").next())
	firsts := 0
	for _, a := range answers {
		equal(t, "body", a.want(http.StatusOK).body, answers[0].body)
		equal(t, "job", a.header.Get("Sluice-Job-Id"), id)
		if a.header.Get("Idempotent-Replayed") == "" {
			firsts++
		}
	}
	equal(t, "answers not marked as replayed", firsts, 1)
	ingresses[0].post(chat("m", "another")).wantError(apierror.IdempotencyConflict)
	g.wantPrompts(hold)
	g.awaitSpent("1")

	ingresses[0].user("bob").post(body).want(http.StatusOK)
	g.wantPrompts(hold, hold)
}

func TestIdempotentStreamOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"tiers: {open: {burst: 1, "+noRefill+"}}\nqueue: {keepalive: 20ms}", simulator.Config{})
	repeater, body := g.with("Idempotency-Key", "order-1"), chat("m", hold, streamed)
	leaver, hangUp := repeater.leaving()
	first := leaver.begin(body)
	g.awaitCalls(1)
	hangUp()
	first.finish()

	joined := repeater.begin(body).want(http.StatusOK).readUntil(":")
	g.release()
	for _, a := range []answer{joined.finish(), repeater.post(body)} { // neither needs a token
		equal(t, "text", streamedText(a.events()), g.provider.Text())
		equal(t, "last event", a.lastEvent(), "[DONE]")
	}
	g.wantPrompts(hold)
}

func TestIdempotentJobOutlivesItsIngress(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	doomed := g.addNode("ingress")
	first := later(func() answer {
		return newCaller(t, doomed.APIURL).with("Idempotency-Key", "order-1").post(chat("m", hold))
	})
	g.awaitCalls(1)
	doomed.Stop()
	first().wantError(apierror.StoreUnavailable)
	g.release()
	equal(t, "text", g.with("Idempotency-Key", "order-1").post(chat("m", hold)).want(http.StatusOK).text(), g.provider.Text())
	g.wantPrompts(hold)
}
