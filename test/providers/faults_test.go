package providers

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// callerResult is what a caller is left with.
type callerResult int

const (
	answered   callerResult = iota // by the model that it asked for
	fellBack                       // answered by the fallback
	handedBack                     // the provider's own refusal
	allFailed                      // 502
	brokeOff                       // the start of a stream, then an error event
)

// expectation is what a fault must lead to.
type expectation struct {
	result   callerResult
	calls    int    // to the faulty model
	failures int    // of them, those that were not the request's fault; three such jobs in a row open its breaker
	says     string // in the caller's error
}

type faultCase struct {
	name     string
	fault    string
	alone    bool   // the model has no fallback
	timeouts string // the model's own
	jobs     int    // one after another; default 1
	want     expectation
	streamed *expectation // if a stream fares otherwise
}

// The timeouts are long enough for a call to reach the provider on an overloaded machine.
const (
	giveUpOnStart = "{first_token: 3s, total: 4s}"
	giveUpOnStall = "{idle: 300ms, total: 4s}"
)

var faultCases = []faultCase{
	{name: "429 with a delay", fault: "rate-limited,times=1,delay=300ms", want: expectation{answered, 2, 0, ""}},
	{name: "429 without a delay", fault: "rate-limited,times=1", want: expectation{answered, 2, 0, ""}},
	{name: "429 with a delay beyond fallback_after", fault: "rate-limited,delay=24h", want: expectation{fellBack, 1, 0, ""}},
	{name: "out of credit", fault: "out-of-credit", want: expectation{fellBack, 1, 1, ""}},
	{name: "out of credit and alone", fault: "out-of-credit", alone: true, want: expectation{allFailed, 1, 1, "out of credit"}},
	{name: "bad provider key", fault: "bad-key", want: expectation{fellBack, 1, 1, ""}},
	{name: "bad provider key and alone", fault: "bad-key", alone: true, want: expectation{allFailed, 1, 1, "401"}},
	{name: "500 once", fault: "server-error,times=1", want: expectation{answered, 2, 1, ""}},
	{name: "503 always", fault: "unavailable", want: expectation{fellBack, 3, 3, ""}},
	{name: "503 always, for several jobs", fault: "unavailable", jobs: 5, want: expectation{fellBack, 5, 5, ""}},
	{name: "503 always and alone", fault: "unavailable", alone: true, want: expectation{allFailed, 3, 3, "overloaded"}},
	{name: "flapping", fault: "flap", jobs: 4, want: expectation{answered, 8, 4, ""}},
	{name: "reset", fault: "reset,times=1", want: expectation{answered, 2, 1, ""}},
	{name: "HTML error page", fault: "html-error", want: expectation{fellBack, 3, 3, ""}},
	{name: "HTML error page and alone", fault: "html-error", alone: true, want: expectation{allFailed, 3, 3, "502"}},
	{name: "empty 200", fault: "empty,times=1", want: expectation{answered, 2, 1, ""}},

	{name: "silence", fault: "silence", timeouts: giveUpOnStart, want: expectation{fellBack, 1, 1, ""}},
	{name: "silence and alone", fault: "silence", alone: true, timeouts: giveUpOnStart, want: expectation{allFailed, 1, 1, "timeouts."}},
	{name: "filler with no tokens", fault: "filler", timeouts: giveUpOnStart, want: expectation{fellBack, 1, 1, ""}},
	{name: "slow first token", fault: "slow-first-token,delay=1s", timeouts: "{idle: 500ms}", want: expectation{answered, 1, 0, ""}},

	{name: "cut before content", fault: "cut,times=1", want: expectation{answered, 2, 1, ""}},
	{name: "malformed before content", fault: "malformed,times=1", want: expectation{answered, 2, 1, ""}},
	{name: "error in a 200 before content", fault: "error-in-200,times=1", want: expectation{answered, 2, 1, ""}},
	{name: "stall before content", fault: "stall", timeouts: giveUpOnStart, want: expectation{fellBack, 1, 1, ""}},
	{name: "cut", fault: "cut,times=1,after=3", want: expectation{answered, 2, 1, ""}, streamed: &expectation{brokeOff, 1, 1, "connection closed"}},
	{name: "malformed", fault: "malformed,times=1,after=3", want: expectation{answered, 2, 1, ""}, streamed: &expectation{brokeOff, 1, 1, "malformed"}},
	{name: "error in a 200", fault: "error-in-200,times=1,after=3", want: expectation{answered, 2, 1, ""}, streamed: &expectation{brokeOff, 1, 1, "overloaded"}},
	{name: "stall", fault: "stall,after=3", timeouts: giveUpOnStall, want: expectation{fellBack, 1, 1, ""}, streamed: &expectation{brokeOff, 1, 1, "timeouts.idle"}},

	{name: "missing DONE", fault: "no-done", want: expectation{answered, 1, 0, ""}},
	{name: "missing usage", fault: "no-usage", want: expectation{answered, 1, 0, ""}},
	{name: "gzip", fault: "gzip", want: expectation{answered, 1, 0, ""}},
	{name: "CRLF", fault: "crlf", want: expectation{answered, 1, 0, ""}},

	{name: "context too long", fault: "context-too-long", want: expectation{fellBack, 1, 0, ""}},
	{name: "context too long and alone", fault: "context-too-long", alone: true, want: expectation{handedBack, 1, 0, "prompt is too long"}},
	{name: "content filter", fault: "content-filter", jobs: 4, want: expectation{handedBack, 4, 0, "content filter"}},
}

// trial is one case on one API, plain or streamed. It has a model, and so a breaker, of its own.
type trial struct {
	faultCase

	api   api
	mode  mode
	model string
}

func (tr trial) fallback() string { return tr.model + "-fallback" }

// trialsFor returns every case, plain and streamed. In one process each runs on every API.
// Messages between roles are alike for all APIs, so with the roles apart the APIs take turns.
func trialsFor(l layout) (trials []trial) {
	add := func(c faultCase, a api, m mode) {
		if m == streamed && c.streamed != nil {
			c.want = *c.streamed
		}
		trials = append(trials, trial{c, a, m, "m" + strconv.Itoa(len(trials))})
	}
	for i, c := range faultCases {
		for j, a := range textAPIs {
			if l == oneProcess || j == i%len(textAPIs) {
				for _, m := range modes {
					add(c, a, m)
				}
			}
		}
		if l == oneProcess {
			add(c, embeddings, plain)
		}
	}
	return trials
}

func TestProviderFaults(t *testing.T) { inLayouts(t, testProviderFaults, oneProcess, rolesApart) }

func testProviderFaults(t *testing.T, l layout) {
	trials := trialsFor(l)
	g := startFor(t, l, trials)
	watcher := watchModels(t, g)

	// The trials mostly wait, so they overlap, whatever -parallel says. Only a few are busy at once:
	// a process that starves itself of CPU loses its lease, and then repeats calls as after a crash.
	busy := make(chan struct{}, 4)
	var running sync.WaitGroup
	for _, tr := range trials {
		busy <- struct{}{}
		rest := sync.OnceFunc(func() { <-busy })
		running.Go(func() {
			defer rest()
			t.Run(tr.name+"/"+tr.api.name+"/"+string(tr.mode), func(t *testing.T) {
				if tr.timeouts != "" {
					time.AfterFunc(50*time.Millisecond, rest) // by then it only waits
				}
				for job := range max(1, tr.jobs) {
					if job == 2 && tr.want.result == answered { // a success is reported once it is stored, so later failures can overtake it
						rest()
						watcher.settled(t, tr.model)
					}
					tr.checkReply(t, g, g.ask(t, tr.api, tr.model, tr.mode))
				}
				rest()
				tr.checkCallsAndBreaker(t, g, watcher.settled(t, tr.model))
			})
		})
	}
	running.Wait()
}

func startFor(t *testing.T, l layout, trials []trial) *gateway {
	var policy strings.Builder
	policy.WriteString(everyAPI + quickRetries + "breaker: {failures: 3, cooldown: 1h}\nqueue: {keepalive: 1h}\nmodels:\n")
	var faults []simulator.Fault
	for _, tr := range trials {
		fault, err := simulator.ParseFault(tr.fault + ",model=" + tr.model)
		must(t, err)
		faults = append(faults, fault)
		fallback := tr.fallback()
		if tr.alone {
			fallback = ""
		}
		fmt.Fprintf(&policy, "  %s: {provider: sim, fallback: [%s], timeouts: %s}\n  %s: {provider: sim}\n",
			tr.model, fallback, cmp.Or(tr.timeouts, "{}"), tr.fallback())
	}
	return l.start(t, policy.String(), simulator.Config{Faults: faults})
}

func (tr trial) checkReply(t *testing.T, g *gateway, r reply) {
	wantError := func(status int) {
		if r.status != status || !strings.Contains(r.problem(), tr.want.says) || strings.Contains(r.problem(), "<") {
			t.Errorf("want %d and an error that says %q, got %s", status, tr.want.says, r)
		}
		equal(t, "X-Should-Retry", r.header.Get("X-Should-Retry"), "false")
		equal(t, "in Anthropic's form", r.get("type").Str == "error", tr.api.name == messages.name)
	}
	switch tr.want.result {
	case answered:
		g.wantAnswer(t, tr.api, tr.mode, r)
		equal(t, "Sluice-Model", r.header.Get("Sluice-Model"), tr.model)
		equal(t, "Sluice-Attempts", r.header.Get("Sluice-Attempts"), strconv.Itoa(tr.want.calls/max(1, tr.jobs)))
	case fellBack:
		g.wantAnswer(t, tr.api, tr.mode, r)
		equal(t, "Sluice-Model", r.header.Get("Sluice-Model"), tr.fallback())
	case handedBack:
		if tr.fault == string(simulator.ContextTooLong) && tr.api.name == responses.name && tr.mode == streamed {
			wantBreak(t, tr.api, r, "", tr.want.says) // Codex compacts only for an event
			return
		}
		wantError(http.StatusBadRequest)
		equal(t, "the provider's own type of error", r.get("error.type").Str, "invalid_request_error")
	case allFailed:
		wantError(http.StatusBadGateway)
		equal(t, "code", r.get("error.code").Str, "provider_unavailable")
	case brokeOff:
		wantBreak(t, tr.api, r, "Simulated answer: word3", tr.want.says)
	}
}

func (tr trial) checkCallsAndBreaker(t *testing.T, g *gateway, state status.Model) {
	fallbackCalls, breaker := 0, status.Closed
	if tr.want.result == fellBack {
		fallbackCalls = max(1, tr.jobs)
	}
	if tr.jobs >= 3 && tr.want.result == fellBack {
		breaker = status.Open
	}
	equal(t, "calls to the model", len(g.received(tr.model)), tr.want.calls)
	equal(t, "calls to its fallback", len(g.received(tr.fallback())), fallbackCalls)
	equal(t, "failures counted", state.Failures, tr.want.failures)
	equal(t, "breaker", state.Breaker, breaker)
}

// modelWatcher follows the dispatcher's status of each model.
type modelWatcher struct {
	mu     sync.Mutex
	models []status.Model
	next   chan struct{} // closed at the next status
}

func watchModels(t *testing.T, g *gateway) *modelWatcher {
	watcher := &modelWatcher{next: make(chan struct{})}
	_, err := bus.DispatcherStatuses.Subscribe(bus.New(nodetest.Dial(t, g.NATSURL)), func(report status.Dispatcher) {
		watcher.mu.Lock()
		defer watcher.mu.Unlock()
		close(watcher.next)
		watcher.models, watcher.next = report.Models, make(chan struct{})
	})
	must(t, err)
	return watcher
}

// settled returns a model's state from a status that is newer than the call, once nothing runs on it.
func (w *modelWatcher) settled(t *testing.T, model string) status.Model {
	const stale = 2 // the latest status, and one that may be on its way
	deadline := time.After(waitTimeout)
	for seen := 1; ; seen++ {
		w.mu.Lock()
		models, next := w.models, w.next
		w.mu.Unlock()
		i := slices.IndexFunc(models, func(m status.Model) bool { return m.Name == model })
		if seen > stale && i >= 0 && models[i].Running+models[i].Queued == 0 {
			return models[i]
		}
		select {
		case <-next:
		case <-deadline:
			t.Fatalf("%s did not come to rest", model)
		}
	}
}
