package simulator_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

const content = "choices.0.message.content"

func TestAnswersAreLabelled(t *testing.T) {
	got := start(t, simulator.Config{Tokens: 4}).chat(plainBody)
	equal(t, "labels",
		[]string{got.header.Get(simulator.Header), gjson.Get(got.body, "id").Str, gjson.Get(got.body, content).Str},
		[]string{"true", "chatcmpl-simulated-1", "Simulated answer: word3 word4"})
}

func TestPrefillIsContinuedFromAnyByte(t *testing.T) {
	p := start(t, simulator.Config{Tokens: 4})
	for i := range len(p.Text()) + 1 {
		got := p.chat(fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":"hi"},{"role":"assistant","content":[{"type":"text","text":%q}]}]}`, p.Text()[:i]))
		equal(t, "continued text", p.Text()[:i]+gjson.Get(got.body, content).Str, p.Text())
	}
}

func TestConfiguredToolIsNotCalledAfterItsResult(t *testing.T) {
	p := start(t, simulator.Config{Tool: "*"})
	for role, want := range map[string]string{"user": "tool_calls", "tool": "stop"} {
		got := p.chat(`{"model":"m","tools":[{"type":"function","function":{"name":"f"}}],"messages":[{"role":"` + role + `","content":"x"}]}`)
		equal(t, "finish after "+role, gjson.Get(got.body, "choices.0.finish_reason").Str, want)
	}
}

func TestHugeEvent(t *testing.T) {
	p := start(t, simulator.Config{Tokens: 1, TokenBytes: 2 << 20})
	equal(t, "size", len(p.Text()), 2<<20)
	equal(t, "whole in one event", strings.Contains(p.chat(streamBody).body, p.Text()), true)
}

func TestImagesAreNotCountedAsText(t *testing.T) {
	got := start(t, simulator.Config{}).chat(`{"model":"m","messages":[{"content":[{"image_url":{"url":"data:image/png;base64,` + strings.Repeat("A", 4000) + `"}}]}]}`)
	equal(t, "input tokens", gjson.Get(got.body, "usage.prompt_tokens").Int(), 14)
}

func TestBadRequestsAreRefused(t *testing.T) {
	p := start(t, simulator.Config{})
	bodies := []string{"", "[]", "{", `{"model":"m"}`, `{"model":"m","messages":[],"n":1e9}`, `{"model":"m","messages":[],"max_tokens":-1}`}
	for _, body := range bodies {
		equal(t, body, p.chat(body).status, 400)
	}
	equal(t, "refused", p.Stats().Refused, int64(len(bodies)))
	equal(t, "without the key", start(t, simulator.Config{Key: "secret"}).chat(plainBody).status, 401)
}

func record(sim *simulator.Simulator, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	sim.ServeHTTP(w, httptest.NewRequest(http.MethodPost, chatPath, strings.NewReader(body)))
	return w
}

func TestRateLimits(t *testing.T) {
	for name, c := range map[string]struct {
		config simulator.Config
		burst  int
		unit   string
	}{
		"requests": {simulator.Config{RPM: 600}, 3, "Requests"},
		"tokens":   {simulator.Config{TPM: 12000, TokenBurst: 100, InputTokens: 8}, 5, "Tokens"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := simulator.New(c.config)
				for range c.burst {
					equal(t, "within the burst", record(sim, plainBody).Code, 200)
				}
				over := record(sim, plainBody)
				equal(t, "over it", over.Code, 429)
				header := over.Header()
				equal(t, "hints", []string{header.Get("Retry-After"), header.Get("Retry-After-Ms"), header.Get("X-Ratelimit-Remaining-" + c.unit)}, []string{"1", "100", "0"})
				for range 100 {
					time.Sleep(101 * time.Millisecond / 2)
					record(sim, plainBody)
				}
				equal(t, "answered at twice the limit", sim.Stats().Answered, int64(c.burst+50))
			})
		})
	}
}

func TestTokensKeepToTheirSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simulator.New(simulator.Config{Latency: time.Second, TokenInterval: 20 * time.Millisecond, Tokens: 51})
		for _, body := range []string{plainBody, streamBody} {
			began := time.Now()
			record(sim, body)
			equal(t, "simulated time", time.Since(began), 2*time.Second)
		}
	})
}

func TestHeldCallFillsConcurrencyUntilItsCallerHangsUp(t *testing.T) {
	held, ended := make(chan struct{}), make(chan simulator.Result, 3)
	p := start(t, simulator.Config{
		Concurrency: 1,
		OnCall: func(ctx context.Context, call simulator.Call) {
			if call.Number == 1 {
				close(held)
				<-ctx.Done()
			}
		},
		OnEnd: func(_ simulator.Call, result simulator.Result) { ended <- result },
	})
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go p.do(ctx, http.MethodPost, chatPath, plainBody)
	<-held
	equal(t, "second call", p.chat(plainBody).status, 429)
	hangUp()
	equal(t, "outcomes", []simulator.Outcome{(<-ended).Outcome, (<-ended).Outcome}, []simulator.Outcome{simulator.Throttled, simulator.HungUp})
	equal(t, "third call", p.chat(plainBody).status, 200)
	equal(t, "counts", p.Stats().Models["m"], simulator.Counts{Received: 3, Answered: 1, Throttled: 1, HungUp: 1, PeakRunning: 1, InputTokens: 8, OutputTokens: 12})
}

func TestLog(t *testing.T) {
	var file bytes.Buffer
	log := simulator.NewLog(&file)
	record(simulator.New(simulator.Config{OnCall: log.OnCall, OnEnd: log.OnEnd, InputTokens: 5}),
		`{"model":"m","user":"ann","messages":[{"content":"first"},{"content":"`+strings.Repeat("é", 100)+`"}]}`)
	must(t, log.Err())
	want := simulator.LogEntry{Event: "call", Number: 1, Path: chatPath, Model: "m", User: "ann", Message: strings.Repeat("é", 64)}
	decoder := json.NewDecoder(&file)
	for range 2 {
		var got simulator.LogEntry
		must(t, decoder.Decode(&got))
		got.Time = 0
		equal(t, "entry", got, want)
		want.Event, want.Outcome, want.Status, want.InputTokens, want.OutputTokens = "end", simulator.Answered, 200, 5, 12
	}
}

func BenchmarkInstantCall(b *testing.B) {
	for _, size := range []int{1 << 10, 100 << 10} {
		b.Run(fmt.Sprint(size>>10, "KB"), func(b *testing.B) {
			sim := simulator.New(simulator.Config{})
			body := strings.NewReader(`{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat("lorem ipsum ", size/12) + `"}]}`)
			req := httptest.NewRequest(http.MethodPost, chatPath, body)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = body.Seek(0, 0)
				sim.ServeHTTP(httptest.NewRecorder(), req)
			}
		})
	}
}

func Example() {
	sim := simulator.New(simulator.Config{RPM: 6000})
	server := httptest.NewServer(sim)
	defer server.Close()

	sim.SetFaults(simulator.Fault{Kind: simulator.Unavailable, Times: 1})
	for range 2 {
		resp, err := http.Post(server.URL+"/v1/chat/completions", "application/json",
			strings.NewReader(`{"model":"any","messages":[{"role":"user","content":"Hello"}]}`))
		if err != nil {
			panic(err)
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 503 Service Unavailable
	// 200 OK
}

func TestATariffIsReadOrRefusedByName(t *testing.T) {
	tariff, err := simulator.ParseTariff("input=3, long-output=22.5,long-from=200000,flex=0.5")
	if err != nil || tariff.Input != 3 || tariff.LongContext.Output != 22.5 || tariff.LongContextFrom != 200000 || tariff.ServiceTiers["flex"] != 0.5 {
		t.Errorf("got %+v, %v", tariff, err)
	}
	for text, name := range map[string]string{"input=-1": "input", "output=NaN": "output", "inptu=3": "inptu"} {
		if _, err := simulator.ParseTariff(text); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
