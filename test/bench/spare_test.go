package bench

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	spareCallsASecond = 200 // what each of the limits allows
	spareInput        = 256
	spareOutput       = 44
	spareKeys         = `
tiers: {busy: {burst: 1000, rate: 1000}}
keys: [{name: shop, key: shop-secret, tier: busy}, {name: night, key: night-secret, tier: busy}]`
)

// BenchmarkSpareCapacity swings a chatbot's load from 10% to 90% of a limit and back, alone and then over a batch of 20,000 lines.
func BenchmarkSpareCapacity(b *testing.B) {
	const perMinute = 60 * spareCallsASecond
	slots := int(spareCallsASecond * providerLatency.Seconds())
	for _, c := range []struct {
		field string
		value int
		limit limit
	}{
		{"rpm", perMinute, rpm(perMinute)},
		{"tpm", perMinute * (spareInput + spareOutput), tpm(perMinute * (spareInput + spareOutput))},
		{"concurrency", slots, concurrency(slots)},
	} {
		b.Run(c.field, func(b *testing.B) {
			provider := startRecordingProvider(b, simulator.Config{Latency: providerLatency, InputTokens: spareInput, Tokens: spareOutput})
			g := startGateway(b, policyFor(provider.url, fmt.Sprint(c.field, ": ", c.value), spareKeys))
			alone := swingChatbot(b, g)

			before := provider.answered()
			g.createBatch(b, "night-secret", scaled(20_000))
			await(b, "the batch's first lines", provider.answered, before+spareCallsASecond)
			began := time.Now()
			beside := swingChatbot(b, g)
			ended := time.Now()

			// Calls are recorded when they end, so the last moments lack some.
			arrivals := slices.DeleteFunc(provider.take(), func(a arrival) bool {
				return a.time.Before(began) || a.time.After(ended.Add(-2*providerLatency))
			})
			b.ReportMetric(alone, "alone-p95-ms")
			b.ReportMetric(beside-alone, "added-p95-ms")
			b.ReportMetric(c.limit.percentUsed(arrivals), "%used")
		})
	}
}

// swingChatbot makes one swing, and returns the p95 of its slower half in milliseconds.
func swingChatbot(b *testing.B, g *gateway) float64 {
	const low, high = 0.1 * spareCallsASecond, 0.9 * spareCallsASecond
	plan := bench.Plan{URL: g.APIURL, Key: "shop-secret", Duration: scaled(15 * time.Second), PromptBytes: 4 * spareInput, MaxTokens: spareOutput}
	plan.Rate, plan.RampTo = low, high
	rise := start(b, plan)
	time.Sleep(plan.Duration) // and not until its last answer, which would leave a gap at the peak
	plan.Rate, plan.RampTo = high, low
	fall := send(b, plan)
	return max(whole(b, rise.Wait()).Latency.P95, fall.Latency.P95)
}

// createBatch uploads a file of calls like the chatbot's, and starts a batch of it.
func (g *gateway) createBatch(b *testing.B, key string, lines int) {
	var upload bytes.Buffer
	form := multipart.NewWriter(&upload)
	check(b, form.WriteField("purpose", "batch"))
	file, err := form.CreateFormFile("file", "night.jsonl")
	check(b, err)
	const line = `{"custom_id":"%d","method":"POST","url":"/v1/chat/completions","body":{"model":%q,"max_tokens":%d,"messages":[{"role":"user","content":%q}]}}` + "\n"
	for i := range lines {
		_, err := fmt.Fprintf(file, line, i, bench.DefaultModel, spareOutput, strings.Repeat("the ", spareInput))
		check(b, err)
	}
	check(b, form.Close())
	fileID := g.create(b, key, "/v1/files", form.FormDataContentType(), &upload)
	batch := fmt.Sprintf(`{"input_file_id":%q,"endpoint":"/v1/chat/completions","completion_window":"24h"}`, fileID)
	g.create(b, key, "/v1/batches", "application/json", strings.NewReader(batch))
}

// create posts an object, and returns its id.
func (g *gateway) create(b *testing.B, key, path, contentType string, body io.Reader) string {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, g.APIURL+path, body)
	check(b, err)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {contentType}}
	response, err := http.DefaultClient.Do(request)
	check(b, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(b, err)
	if response.StatusCode != http.StatusOK {
		b.Fatalf("POST %s: %d %s", path, response.StatusCode, answer)
	}
	return gjson.GetBytes(answer, "id").Str
}
