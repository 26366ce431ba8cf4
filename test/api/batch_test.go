package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// batchLine returns a line of a batch's file, whose custom_id is its prompt.
func batchLine(model, prompt string) string {
	return `{"custom_id":"` + prompt + `","method":"POST","url":"/v1/chat/completions","body":` + chat(model, prompt) + "}\n"
}

func numberedLines(count int) (file string, prompts []string) {
	var lines strings.Builder
	for i := range count {
		prompts = append(prompts, fmt.Sprintf("line %04d", i))
		lines.WriteString(batchLine("m", prompts[i]))
	}
	return lines.String(), prompts
}

func batchOf(fileID, window string, more ...string) string {
	fields := append([]string{`"input_file_id":"` + fileID + `"`, `"endpoint":"/v1/chat/completions"`, `"completion_window":"` + window + `"`}, more...)
	return "{" + strings.Join(fields, ",") + "}"
}

func (c caller) createBatch(body string) answer { return c.do(http.MethodPost, "/v1/batches", body) }
func (c caller) batch(id string) answer         { return c.get("/v1/batches/" + id) }
func (c caller) cancelBatch(id string) answer {
	return c.do(http.MethodPost, "/v1/batches/"+id+"/cancel", "")
}

// startBatch uploads a file, and returns the id of its batch.
func (c caller) startBatch(file string) string {
	c.t.Helper()
	return c.createBatch(batchOf(c.putFile(file), "24h")).want(http.StatusOK).json("id").Str
}

// awaitBatch waits for a batch to end, and checks how.
func (c caller) awaitBatch(id, want string) (b answer) {
	c.t.Helper()
	eventually(c.t, "the batch has ended", func() bool {
		b = c.batch(id).want(http.StatusOK)
		return !slices.Contains([]string{"validating", "in_progress", "finalizing", "cancelling"}, b.json("status").Str)
	})
	if b.json("status").Str != want || b.json(want+"_at").Int() == 0 {
		c.t.Fatalf("the batch is not %s: %s", want, b.body)
	}
	return b
}

// results returns some fields of each line in a batch's output or error file, sorted.
func (c caller) results(b answer, kind, fields string) (lines []string) {
	c.t.Helper()
	for line := range strings.Lines(c.get("/v1/files/" + b.json(kind+"_file_id").Str + "/content").want(http.StatusOK).body) {
		lines = append(lines, gjson.Get(line, fields).String())
	}
	slices.Sort(lines)
	return lines
}

func sameTexts(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	equal(t, what, strings.Join(slices.Sorted(slices.Values(got)), " | "), strings.Join(want, " | "))
}

func TestABatchRunsEachLineOnceAndSendsOneEvent(t *testing.T) {
	t.Parallel()
	events := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		events <- answer{rest: r.Body}.finish().json("[type,data.id]").Raw
	}))
	t.Cleanup(receiver.Close)
	g := start(t, `
models: {m: {provider: sim, price: {input: 1000, output: 0}}}
keys: [{name: night, key: night-secret, tier: vip, max_queued: 20, webhook: {url: "`+receiver.URL+`", secret: whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5}}]
`, simulator.Config{InputTokens: 10})
	c := g.key("night-secret")
	file, prompts := numberedLines(50)
	id := c.startBatch(file + `{"custom_id":"odd","body":{"model":"m","messages":[],"max_tokens":"many"}}`)
	b := c.awaitBatch(id, "completed")

	equal(t, "totals", b.json("[request_counts,model,usage.input_tokens,cost_usd]").Raw, `[{"total":51,"completed":50,"failed":1},"m",500,0.5]`)
	sameTexts(t, "output", c.results(b, "output", "custom_id"), prompts...)
	sameTexts(t, "errors", c.results(b, "error", "[custom_id,response.status_code,error]"), `["odd",400,null]`)
	sameTexts(t, "calls", g.prompts(), prompts...)
	equal(t, "first event", <-events, `["batch.completed","`+id+`"]`)
	equal(t, "listed jobs", c.get("/v1/jobs").json("data.#").Int(), 0)
	c.cancelBatch(id).wantError(apierror.InvalidRequest, "completed")
}

func TestABatchFallsBackToAPoolThatLacksItsAPI(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, "retry: {attempts: 1}\nmodels: {m: {provider: c, fallback: [pooled]}, pooled: {provider: [a, b]}}")
	g.fail("c", "unavailable")
	file, prompts := numberedLines(12)
	b := g.awaitBatch(g.startBatch(file), "completed")

	sameTexts(t, "output", g.results(b, "output", "custom_id"), prompts...)
	for _, answer := range g.results(b, "output", "response.body.[object,model]") {
		equal(t, "answer", answer, `["chat.completion","pooled"]`)
	}
}

func TestABatchReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	clean := batchLine("m", "é") + batchLine("m", "雪")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	var ids []string
	for _, file := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.TrimSpace(clean), strings.ReplaceAll(clean, "/v1/", "/"), string(wide),
	} {
		ids = append(ids, g.startBatch(file))
	}
	for _, id := range ids {
		b := g.awaitBatch(id, "completed")
		sameTexts(t, "output", g.results(b, "output", "custom_id"), "é", "雪")
		equal(t, "error file", b.json("error_file_id").Raw, "null")
	}
}

func TestABadFileFailsItsBatchBeforeAnyCall(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	good := batchLine("m", "a")
	for file, want := range map[string]string{
		"\n":                            `[[null,"empty_file"]]`,
		good + "\n{oops\n" + good:       `[[3,"invalid_json_line"],[4,"duplicate_custom_id"]]`,
		good + batchLine("absent", "b"): `[[2,"model_not_found"]]`,
		good + `{"url":"/v1/embeddings","body":{"model":"m","input":"x"}}`: `[[2,"invalid_url"]]`,
	} {
		equal(t, "errors", g.awaitBatch(g.startBatch(file), "failed").json("errors.data.#.[line,code]").Raw, want)
	}
	g.wantPrompts()
}

func TestACancelledOrExpiredBatchKeepsWhatWasFinished(t *testing.T) {
	t.Parallel()
	for end, window := range map[string]string{"cancelled": "24h", "expired": "3s"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			g := start(t, "models: {m: {provider: sim}, paused: {provider: sim}}", simulator.Config{})
			g.admin().do(http.MethodPost, "/admin/v1/pause", `{"model":"paused"}`).want(http.StatusOK)
			file := g.putFile(batchLine("m", "quick") + batchLine("m", hold) + batchLine("paused", "never"))
			id := g.createBatch(batchOf(file, window)).json("id").Str
			g.awaitCalls(2)
			g.deleteFile(file).want(http.StatusOK) // the batch goes on without its owner's help
			if end == "cancelled" {
				equal(t, "status", g.cancelBatch(id).want(http.StatusOK).json("status").Str, "cancelling")
			}
			eventually(t, "the queued line has ended", func() bool { return g.batch(id).json("request_counts.failed").Int() == 1 })
			g.release()

			b := g.awaitBatch(id, end)
			sameTexts(t, "output", g.results(b, "output", "custom_id"), hold, "quick")
			sameTexts(t, "errors", g.results(b, "error", "[custom_id,response,error.code]"), `["never",null,"batch_`+end+`"]`)
		})
	}
}

func TestACancelledBatchKeepsARunningCallThoughNoDispatcherKnowsOfIt(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, nodetest.Roles("ingress", "worker"))
	dispatcher := g.addNode("dispatcher")
	id := g.startBatch(batchLine("m", hold))
	g.awaitCalls(1)
	dispatcher.Stop()
	g.cancelBatch(id).want(http.StatusOK)
	time.Sleep(1500 * time.Millisecond) // nothing shows that the batch has looked at the line and left it alone
	g.release()
	g.join("dispatcher")
	sameTexts(t, "output", g.results(g.awaitBatch(id, "cancelled"), "output", "custom_id"), hold)
}

func TestABatchWaitsOutABlockAndEndsWithItsCancelledJobs(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: night, key: night-secret, tier: vip}]", simulator.Config{})
	c := g.key("night-secret")
	operate := func(action, more string) {
		g.admin().do(http.MethodPost, "/admin/v1/"+action, `{"key":"night"`+more+`}`).want(http.StatusOK)
	}
	file, prompts := numberedLines(3)
	operate("pause", "")
	id := c.startBatch(file)
	g.awaitJobs(3)
	operate("pause", `,"block":true`)
	c.createBatch(batchOf(c.putFile(file), "24h")).wantError(apierror.Blocked)
	eventually(t, "the batch says why it waits", func() bool { return c.batch(id).json("waiting_for").Str == "pause" })
	eventually(t, "status shows the batch", func() bool {
		return g.admin().get("/admin/v1/status").json("batches.0.[id,status,total]").Raw == `["`+id+`","in_progress",3]`
	})
	operate("resume", "")
	sameTexts(t, "output", c.results(c.awaitBatch(id, "completed"), "output", "custom_id"), prompts...)

	operate("pause", "")
	id = c.startBatch(file)
	g.awaitJobs(3)
	operate("pause", `,"cancel":true`)
	equal(t, "failed", c.awaitBatch(id, "cancelled").json("request_counts.failed").Int(), 3)
	sameTexts(t, "calls", g.prompts(), prompts...)
}

func TestABatchSaysThatItWaitsForItsTiersRate(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: night, key: night-secret}]", simulator.Config{})
	c := g.key("night-secret")
	file, _ := numberedLines(2020) // a burst of 20, and then 2 a second
	id, finish := c.startBatch(file), time.Now().Add(1000*time.Second)
	eventually(t, "the batch has its forecast with no line in the queue", func() bool {
		b := c.batch(id)
		off := time.Unix(b.json("expected_finish").Int(), 0).Sub(finish).Abs()
		return b.json("request_counts.completed").Int() > 22 && b.json("waiting_for").Str == "rate" && off < time.Minute
	})
	eventually(t, "status names the tier", func() bool {
		return g.admin().get("/admin/v1/status").json("batches.0.held_to.[tier,per_second]").Raw == `["standard",2]`
	})
}

func TestABatchStopsAtItsKeysBudget(t *testing.T) {
	t.Parallel()
	g := start(t, `
models: {m: {provider: sim, max_output: 10, price: {input: 0, output: 100000}}}
keys: [{name: night, key: night-secret, tier: vip, daily_budget: 2.5}]
`, simulator.Config{Tokens: 10})
	c := g.key("night-secret")
	file, _ := numberedLines(8)
	id := c.startBatch(file)
	eventually(t, "the batch waits for its budget", func() bool {
		b := c.batch(id)
		return strings.Contains(b.json("waiting_for").Str, "budget") && b.json("cost_usd").Float() == 2
	})
	equal(t, "calls", len(g.received()), 2)
}

func TestABatchSaysWhyItsLinesCannotEnterTheQueue(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	g.admin().do(http.MethodPost, "/admin/v1/pause", `{"model":"m","block":true}`).want(http.StatusOK)
	id := g.startBatch(batchLine("m", "a"))
	eventually(t, "the batch and status say why", func() bool {
		return strings.Contains(g.batch(id).json("stalled").Str, "blocked") && strings.Contains(g.admin().get("/admin/v1/status").json("notices").Raw, id)
	})
	g.admin().do(http.MethodPost, "/admin/v1/resume", `{"model":"m"}`).want(http.StatusOK)
	equal(t, "stalled", g.awaitBatch(id, "completed").json("stalled").Exists(), false)
}

func TestAnotherIngressTakesABatchOver(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, nodetest.Roles("dispatcher", "worker"))
	first := g.addNode("ingress")
	file, prompts := numberedLines(30)
	c := newCaller(t, first.APIURL)
	id := c.startBatch(batchLine("m", hold) + file)
	eventually(t, "some lines have ended", func() bool { return c.batch(id).json("request_counts.completed").Int() > 0 })
	first.Stop()
	g.release()

	c, prompts = g.join("ingress"), append([]string{hold}, prompts...)
	sameTexts(t, "output", c.results(c.awaitBatch(id, "completed"), "output", "custom_id"), prompts...)
	sameTexts(t, "calls", g.prompts(), prompts...)
}

func TestMakingAndListingBatches(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	file := g.putFile(batchLine("m", "a"))
	for body, word := range map[string]string{
		"[]": "JSON object", "{}": "input_file_id", batchOf(file, "soon"): "completion_window",
		strings.Replace(batchOf(file, "24h"), "chat/completions", "videos", 1):  "endpoint",
		batchOf(file, "24h", `"metadata":{"n":1}`):                              "metadata",
		batchOf(file, "24h", `"metadata":{"n":"`+strings.Repeat("x", 513)+`"}`): "512",
		batchOf(file, "24h", `"output_expires_after":{"seconds":5}`):            "3600",
	} {
		g.createBatch(body).wantError(apierror.InvalidRequest, word)
	}
	g.createBatch(batchOf("file-*", "24h")).wantError(apierror.NotFound)

	once, body := g.with("Idempotency-Key", "monday"), batchOf(file, "24h", `"metadata":{"night":"monday"}`)
	older := once.createBatch(body).want(http.StatusOK).json("id").Str
	equal(t, "a repeat's batch", once.createBatch(body).wantHeaders("Idempotent-Replayed").json("id").Str, older)
	once.createBatch(batchOf(file, "24h")).wantError(apierror.IdempotencyConflict)
	newer := g.createBatch(batchOf(file, "24h")).json("id").Str

	const summary = "[data.#.id,data.#.metadata,has_more]"
	equal(t, "first page", g.get("/v1/batches?limit=1").json(summary).Raw, `[["`+newer+`"],[null],true]`)
	equal(t, "last page", g.get("/v1/batches?after="+newer).json(summary).Raw, `[["`+older+`"],[{"night":"monday"}],false]`)
}
