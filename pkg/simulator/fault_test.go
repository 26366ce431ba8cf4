package simulator_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		fault, body string
		status      int
		broken      bool
		has, lacks  string
	}{
		{"rate-limited", plainBody, 429, false, "rate_limit_exceeded", "try again"},
		{"rate-limited,delay=2s", plainBody, 429, false, "try again in 2s", ""},
		{"out-of-credit", plainBody, 429, false, "insufficient_quota", ""},
		{"bad-key", plainBody, 401, false, "invalid_api_key", ""},
		{"context-too-long", plainBody, 400, false, "context_length_exceeded", ""},
		{"content-filter", streamBody, 400, false, "content_filter", ""},
		{"server-error", plainBody, 500, false, "server_error", ""},
		{"unavailable", streamBody, 503, false, "overloaded", ""},
		{"html-error", plainBody, 502, false, "<html>", ""},
		{"reset", plainBody, 0, true, "", ""},
		{"empty", streamBody, 200, false, "", "data"},
		{"cut", plainBody, 200, true, "chatcmpl", "usage"},
		{"cut", streamBody, 200, true, "assistant", "Simulated"},
		{"cut,after=3", streamBody, 200, true, "word3", "word4"},
		{"cut,after=99", streamBody, 200, true, "word12", `"stop"`},
		{"malformed", plainBody, 200, false, "chatcmpl", "usage"},
		{"malformed,after=3", streamBody, 200, false, "malformed event\n", "word4"},
		{"error-in-200", plainBody, 200, false, `{"error"`, "choices"},
		{"error-in-200,after=3", streamBody, 200, false, `data: {"error"`, "word4"},
		{"no-done", streamBody, 200, false, "total_tokens", "[DONE]"},
		{"no-usage", streamBody, 200, false, "[DONE]", "total_tokens"},
		{"no-usage", plainBody, 200, false, "word12", "usage"},
		{"gzip", streamBody, 200, false, "[DONE]", ""},
		{"gzip", plainBody, 200, false, "word12", ""},
		{"crlf", streamBody, 200, false, "[DONE]\r\n\r\n", "}\n"},
		{"slow-first-token,delay=1ms", streamBody, 200, false, "[DONE]", ""},
	} {
		t.Run(c.fault, func(t *testing.T) {
			p := start(t, simulator.Config{})
			equal(t, "setting it", p.do(t.Context(), http.MethodPut, "/simulator/faults", c.fault).status, 204)
			got := p.chat(c.body)
			equal(t, "status", got.status, c.status)
			equal(t, "broken", got.err != nil, c.broken)
			equal(t, "gzipped", got.gzipped, c.fault == "gzip")
			if !strings.Contains(got.body, c.has) || (c.lacks != "" && strings.Contains(got.body, c.lacks)) {
				t.Errorf("want %q and no %q in %q", c.has, c.lacks, got.body)
			}
			equal(t, "running", p.Stats().Running, 0)
		})
	}
}

func TestFaultsThatLastUntilTheCallerHangsUp(t *testing.T) {
	for kind, ending := range map[simulator.Kind]string{simulator.Silence: "", simulator.Filler: ": keep-alive\n\n", simulator.Stall: `"usage":null}` + "\n\n"} {
		synctest.Test(t, func(t *testing.T) {
			sim := simulator.New(simulator.Config{Faults: []simulator.Fault{{Kind: kind}}})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			w := httptest.NewRecorder()
			defer func() {
				equal[any](t, "abort", recover(), http.ErrAbortHandler)
				equal(t, "waited for the caller", ctx.Err(), context.DeadlineExceeded)
				equal(t, "sent anything", w.Flushed, ending != "")
				equal(t, "ending", strings.HasSuffix(w.Body.String(), ending), true)
				equal(t, "faulted", sim.Stats().Faulted, 1)
			}()
			sim.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, chatPath, strings.NewReader(streamBody)))
		})
	}
}

func TestWhichCallsAFaultStrikes(t *testing.T) {
	p := start(t, simulator.Config{})
	p.do(t.Context(), http.MethodPut, "/simulator/faults", "bad-key,model=other\nserver-error,times=2\nflap")
	equal(t, "statuses", p.statuses(6), []int{500, 500, 503, 200, 503, 200})
	p.do(t.Context(), http.MethodDelete, "/simulator/faults", "")
	equal(t, "once cleared", p.statuses(2), []int{200, 200})
	equal(t, "faulted", gjson.Get(p.do(t.Context(), http.MethodGet, "/simulator/stats", "").body, "models.m.faulted").Int(), 4)
}

func TestProbabilityIsSeeded(t *testing.T) {
	config := simulator.Config{Seed: 7, Faults: []simulator.Fault{{Kind: simulator.ServerError, Probability: 0.5}}}
	first := start(t, config).statuses(30)
	equal(t, "second run", start(t, config).statuses(30), first)
	equal(t, "both outcomes", slices.Contains(first, 200) && slices.Contains(first, 500), true)
}

func TestParseFaultNamesTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"503": "unavailable", "cut,often": "probability", "cut,times=-1": "whole number", "flap,delay=2": "such as 2s", "cut,probability=NaN": "at most 1",
	} {
		if _, err := simulator.ParseFault(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want it to mention %q", text, err, want)
		}
	}
}
