package faults

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for leases and elections, so more can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	proc.Main(m)
}

// policyWith adds to the fields of model m, and to the policy. A whole answer
// costs one dollar, and so does its hold: input is free, and all ten tokens are used.
func policyWith(model, more string) string {
	return fmt.Sprintf(`
providers: {sim: {url: "${PROVIDER}"}}
models:
  m: {provider: sim, max_output: 10, price: {input: 0, output: 100000}, %s}
%s
`, model, more)
}

// rig is a provider, and the settings that the processes around it share.
type rig struct {
	*simulator.Simulator

	t      testing.TB
	policy string
	nats   string
	copies int

	release func() // lets held calls go
	mu      sync.Mutex
	calls   []simulator.Call
}

// newRig takes what policyWith does. Its provider
// holds each call whose message starts with "held" until release.
func newRig(t testing.TB, model, more string) *rig {
	released := make(chan struct{})
	r := &rig{t: t, copies: 1, release: sync.OnceFunc(func() { close(released) })}
	var url string
	r.Simulator, url = nodetest.Provider(t, simulator.Config{Tokens: 10, OnCall: func(ctx context.Context, call simulator.Call) {
		r.mu.Lock()
		r.calls = append(r.calls, call)
		r.mu.Unlock()
		if strings.HasPrefix(call.LastMessage(), "held") {
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	}})
	r.policy = proc.PolicyFile(t, policyWith(model, more), url)
	return r
}

func (r *rig) startNATS() *proc.NATS {
	server := proc.StartNATS(r.t)
	r.nats = server.URL
	return server
}

// serve starts a process on the rig's NATS, or on its own if the rig has none.
func (r *rig) serve(roles string) *proc.Sluice {
	r.t.Helper()
	return proc.Serve(r.t, r.env(roles))
}

func (r *rig) env(roles string) proc.Env {
	return proc.Env{"SLUICE_POLICY": r.policy, "SLUICE_ROLES": roles, "SLUICE_NATS_URL": r.nats, "SLUICE_REPLICAS": fmt.Sprint(r.copies)}
}

const everyRole = "ingress,dispatcher,worker"

// arrivals returns when the calls came whose message starts with a prefix.
func (r *rig) arrivals(prefix string) (times []time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, call := range r.calls {
		if strings.HasPrefix(call.LastMessage(), prefix) {
			times = append(times, call.Time)
		}
	}
	return times
}

func (r *rig) awaitCalls(prefix string, n int) {
	r.t.Helper()
	proc.Await(r.t, fmt.Sprintf("%d calls of %q", n, prefix), func() bool { return len(r.arrivals(prefix)) >= n })
}

func (r *rig) wantCalls(prefix string, n int) {
	r.t.Helper()
	if got := len(r.arrivals(prefix)); got != n {
		r.t.Errorf("the provider got %d calls of %q, want %d", got, prefix, n)
	}
}

func submit(t testing.TB, caller proc.Caller, prefix string, n int) (ids []string) {
	t.Helper()
	for i := range n {
		ids = append(ids, caller.Submit(t, proc.Chat("m", fmt.Sprint(prefix, " ", i))))
	}
	return ids
}

func wantSuccess(t testing.TB, caller proc.Caller, ids ...[]string) {
	t.Helper()
	for _, id := range slices.Concat(ids...) {
		if job := caller.Result(t, id); job.Status != client.Succeeded {
			t.Errorf("%s is %s: %s", id, job.Status, job.Result.Body)
		}
	}
}

// callLater makes a plain call in the background.
func callLater(t testing.TB, caller proc.Caller, message string) <-chan proc.Reply {
	reply := make(chan proc.Reply, 1)
	go func() { reply <- caller.Post(t.Context(), proc.Chat("m", message)) }()
	return reply
}

func wantAnswer(t testing.TB, reply proc.Reply) {
	t.Helper()
	if reply.Status != http.StatusOK || reply.Field("choices.0.message.content") == "" {
		t.Errorf("got %v, want an answer", reply)
	}
}

func wantUnavailable(t testing.TB, reply proc.Reply) {
	t.Helper()
	if reply.Status != http.StatusServiceUnavailable || reply.Field("error.code") != "store_unavailable" || reply.Header.Get("Retry-After") == "" {
		t.Errorf("got %v, want 503 store_unavailable with Retry-After", reply)
	}
}

func adminOf(t testing.TB, s *proc.Sluice) *admin.Client {
	t.Helper()
	c, err := admin.NewClient(s.AdminURL, "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// spent returns the dollars of the last week, so that midnight fails no test.
func spent(t testing.TB, s *proc.Sluice) float64 {
	t.Helper()
	usage, err := adminOf(t, s).Usage(t.Context(), nil, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return usage.Total.CostUSD
}

// awaitSpent waits for an exact sum, since a settlement can come after its answer and a forfeit some seconds later.
func awaitSpent(t testing.TB, s *proc.Sluice, want float64) {
	t.Helper()
	var got float64
	defer func() {
		if got != want {
			t.Logf("$%v is spent", got)
		}
	}()
	proc.Await(t, fmt.Sprintf("spend to be $%v", want), func() bool {
		got = spent(t, s)
		return got == want
	})
}

// budget is a policy's daily budget, in a zone where it is now about noon.
func budget(dollars int) string {
	return fmt.Sprintf("budget: {daily: %d, timezone: %s}", dollars, proc.NoonZone())
}
