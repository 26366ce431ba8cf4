package bench

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/pkg/simulator"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mustStart(ctx context.Context, t *testing.T, plan Plan) *Run {
	t.Helper()
	run, err := Start(ctx, plan)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func wantOutcomes(t *testing.T, report Report, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for _, o := range report.Outcomes {
		got[strings.TrimSpace(fmt.Sprint(o.Status, " ", o.Code))] = o.Calls
	}
	if !maps.Equal(got, want) {
		t.Errorf("outcomes are %+v, want %v", report.Outcomes, want)
	}
}

// holding is a provider that tells of each arrival, and answers none until it is released.
func holding(t *testing.T) (url string, arrived, release chan struct{}) {
	arrived, release = make(chan struct{}, 100), make(chan struct{})
	return serve(t, simulator.New(simulator.Config{OnCall: func(ctx context.Context, _ simulator.Call) {
		arrived <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
	}})), arrived, release
}

func TestCallsCarryWhatThePlanSays(t *testing.T) {
	var (
		mu             sync.Mutex
		users, prompts = map[string]int{}, map[string]bool{}
	)
	url := serve(t, simulator.New(simulator.Config{Key: "secret", OnCall: func(_ context.Context, call simulator.Call) {
		prompt := call.LastMessage()
		if len(prompt) != 100_000 || call.Model != `a "model"` || gjson.GetBytes(call.Body, "max_tokens").Int() != 7 || call.Header.Get("Prefer") != "respond-async" {
			t.Errorf("a call had headers %v and a prompt of %d bytes in %.100s", call.Header, len(prompt), call.Body)
		}
		mu.Lock()
		defer mu.Unlock()
		users[call.Header.Get("X-User-Id")]++
		prompts[prompt] = true
	}}))
	report := mustStart(t.Context(), t, Plan{
		URL: url, Key: "secret\n", Connections: 4, Calls: 12, Users: 3, Model: `a "model"`, PromptBytes: 100_000, MaxTokens: 7, Async: true,
	}).Wait()
	wantOutcomes(t, report, map[string]int{"200": 12})
	if want := map[string]int{"user-0": 4, "user-1": 4, "user-2": 4}; !maps.Equal(users, want) || len(prompts) != 12 {
		t.Errorf("got users %v and %d different prompts, want %v and 12", users, len(prompts), want)
	}
}

func TestCallsLeaveWhileNoneIsAnswered(t *testing.T) {
	url, arrived, release := holding(t)
	run := mustStart(t.Context(), t, Plan{URL: url, Rate: 1000, Calls: 50})
	for range 50 {
		<-arrived
	}
	if got := run.Progress(); got != (Progress{Open: 50}) {
		t.Errorf("progress is %+v, want 50 open", got)
	}
	close(release)
	report := run.Wait()
	wantOutcomes(t, report, map[string]int{"200": 50})
	if report.Latency.Max < 49 {
		t.Errorf("the longest call took %v ms, though the first was held until the last was due", report.Latency.Max)
	}
}

func TestCallsBeyondMaxOpenAreCounted(t *testing.T) {
	url, _, release := holding(t)
	run := mustStart(t.Context(), t, Plan{URL: url, Rate: 1000, Calls: 10, MaxOpen: 3})
	for run.Progress().Failed < 7 {
		time.Sleep(time.Millisecond)
	}
	close(release)
	wantOutcomes(t, run.Wait(), map[string]int{"200": 3, "0 not_sent": 7})
}

func TestRunsEndThoughNothingIsAnswered(t *testing.T) {
	url, arrived, _ := holding(t)
	ctx, interrupt := context.WithCancel(t.Context())
	run := mustStart(ctx, t, Plan{URL: url, Connections: 2, Duration: time.Hour})
	<-arrived
	<-arrived
	interrupt()
	wantOutcomes(t, run.Wait(), map[string]int{"0 interrupted": 2})

	run = mustStart(t.Context(), t, Plan{URL: url, Rate: 1000, Calls: 2, Timeout: 20 * time.Millisecond})
	wantOutcomes(t, run.Wait(), map[string]int{"0 timeout": 2})
}

func TestOnlyWholeAnswersSucceed(t *testing.T) {
	for _, c := range []struct {
		fault     string
		stream    bool
		want      string
		succeeded int
	}{
		{"out-of-credit", false, "429 insufficient_quota", 0},
		{"html-error", false, "502", 0},
		{"reset", false, "0 cut", 0},
		{"cut", false, "200 cut", 0},
		{"cut,after=3", true, "200 cut", 0},
		{"empty", true, "200 cut", 0},
		{"empty", false, "200 cut", 0},
		{"error-in-200", false, "200 server_is_overloaded", 0},
		{"error-in-200,after=3", true, "200 server_is_overloaded", 0},
		{"no-done", true, "200", 3},
		{"crlf", true, "200", 3},
	} {
		t.Run(fmt.Sprint(c.fault, " stream=", c.stream), func(t *testing.T) {
			fault, err := simulator.ParseFault(c.fault)
			if err != nil {
				t.Fatal(err)
			}
			url := serve(t, simulator.New(simulator.Config{Faults: []simulator.Fault{fault}}))
			report := mustStart(t.Context(), t, Plan{URL: url, Connections: 1, Calls: 3, Stream: c.stream}).Wait()
			wantOutcomes(t, report, map[string]int{c.want: 3})
			if report.Succeeded != c.succeeded {
				t.Errorf("%d calls succeeded, want %d", report.Succeeded, c.succeeded)
			}
		})
	}
}

func TestStreamsCountEventsAndTimeTheFirstToken(t *testing.T) {
	var seen atomic.Int64
	url := serve(t, simulator.New(simulator.Config{Tokens: 5, Latency: 30 * time.Millisecond}))
	report := mustStart(t.Context(), t, Plan{URL: url, Connections: 2, Calls: 4, Stream: true, OnEvent: func(int, []byte) { seen.Add(1) }}).Wait()
	if want := 4 * (1 + 5 + 1); report.Events != want || int(seen.Load()) != want {
		t.Errorf("counted %d events and showed %d, want %d", report.Events, seen.Load(), want)
	}
	if report.FirstToken.Mean < 30 {
		t.Errorf("the first token came after %v ms, before the provider had sent one", report.FirstToken.Mean)
	}
}

func TestHTTPS(t *testing.T) {
	server := httptest.NewTLSServer(simulator.New(simulator.Config{}))
	defer server.Close()
	plan := Plan{URL: server.URL, Connections: 1, Calls: 2}.withDefaults()
	wantOutcomes(t, mustStart(t.Context(), t, plan).Wait(), map[string]int{"0 unreachable": 2}) // its certificate is not trusted

	endpoint, _ := plan.endpoint()
	run := &Run{plan: plan, request: newRequest(plan, endpoint), pool: newPool(endpoint), tally: newTally("")}
	defer run.pool.close()
	run.pool.dialer.(*tls.Dialer).Config = server.Client().Transport.(*http.Transport).TLSClientConfig
	run.sendBackToBack(t.Context())
	wantOutcomes(t, run.tally.report(time.Second), map[string]int{"200": 2})
}

func TestAServersWordsAreBoundedAndStayText(t *testing.T) {
	var calls atomic.Int64
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":{"code":"c%d","message":"wrong key sk-123\u001b[2J"}}`, calls.Add(1))
	}))
	report := mustStart(t.Context(), t, Plan{URL: url, Key: "sk-123", Connections: 1, Calls: maxOutcomes + 10}).Wait()
	var shown strings.Builder
	if err := report.Show(&shown); err != nil {
		t.Fatal(err)
	}
	if len(report.Outcomes) != maxOutcomes+1 || report.Outcomes[0].Code != otherCode || report.Count(http.StatusUnauthorized) != maxOutcomes+10 {
		t.Errorf("outcomes are %+v", report.Outcomes)
	}
	if text := shown.String(); !strings.Contains(text, "wrong key") || strings.Contains(text, "sk-123") || strings.Contains(text, "\x1b") {
		t.Errorf("the table is %q", text)
	}
}
