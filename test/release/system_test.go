//go:build release

package release

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// shopKey is the secret of the key in the provider's policy.
const shopKey = "shop-secret"

// provider is the simulated provider, which keeps its own count of what it was asked.
type provider struct {
	*simulator.Simulator

	// policy is the path of a policy that leads here. An answer of model m costs one dollar:
	// input is free, and all ten tokens are used. Calls to the other models fail.
	policy string

	mu    sync.Mutex
	calls map[string]int // by message
}

func startProvider(t *testing.T, latency time.Duration) *provider {
	p := &provider{calls: map[string]int{}}
	p.Simulator = simulator.New(simulator.Config{
		Tokens: 10, Latency: latency,
		Faults: []simulator.Fault{
			{Kind: simulator.Unavailable, Model: "down"},
			{Kind: simulator.ServerError, Model: "falling-back"},
			{Kind: simulator.ContextTooLong, Model: "refusing"},
		},
		OnCall: func(_ context.Context, call simulator.Call) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.calls[call.LastMessage()]++
		},
	})
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.policy = proc.PolicyFile(t, fmt.Sprintf(`
providers:
  sim: {url: "${PROVIDER}", api: [chat, embeddings, responses, messages], rpm: 1800}
models:
  m: {provider: sim, max_output: 10, price: {input: 0, output: 100000}}
  down: {provider: sim, max_output: 10, price: 1}
  refusing: {provider: sim, max_output: 10, price: 1}
  falling-back: {provider: sim, max_output: 10, price: 1, fallback: [m]}
tiers:
  ample: {rate: 1000, burst: 1000, daily_budget: 100000}
  scarce: {rate: 0.0001, burst: 1}
keys:
  - {name: shop, key: %s, tier: ample, names_users: true, rate: 1000, burst: 2000, daily_budget: 100000}
budget: {daily: 100000, timezone: %s}
retry: {attempts: 1}
`, shopKey, proc.NoonZone()), server.URL+"/v1")
	return p
}

func (p *provider) callsWith(message string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[message]
}

// callerOf returns a user of an ingress.
func callerOf(ingress *proc.Sluice, secret, user string) proc.Caller {
	return ingress.Caller().With("Authorization", "Bearer "+secret).With("X-User-Id", user)
}

// operate calls the admin API, and wants it to succeed.
func operate(t *testing.T, s *proc.Sluice, method, route, body string) proc.Reply {
	t.Helper()
	reply := s.Operator().Do(t.Context(), method, "/admin/v1/"+route, body)
	if reply.Status != http.StatusOK && reply.Status != http.StatusCreated {
		t.Fatalf("%s %s: %v", method, route, reply)
	}
	return reply
}

// createKey returns the new key's secret once the ingress knows it.
func createKey(t *testing.T, ingress *proc.Sluice, settings string) string {
	t.Helper()
	secret := operate(t, ingress, http.MethodPost, "keys", settings).Field("key")
	awaitStatus(t, callerOf(ingress, secret, ""), "/v1/quota", http.StatusOK)
	return secret
}

func awaitStatus(t *testing.T, caller proc.Caller, path string, status int) {
	t.Helper()
	proc.Await(t, fmt.Sprint(path, " to answer ", status), func() bool { return caller.Get(t.Context(), path).Status == status })
}

// pausedUser has jobs that stay queued for as long as a test likes.
const pausedUser = `{"key": "shop", "user": "paused"}`

// pauseUser returns the paused user once the pause is in force.
func pauseUser(t *testing.T, ingress *proc.Sluice) proc.Caller {
	t.Helper()
	caller := callerOf(ingress, shopKey, "paused")
	pause(t, ingress, pausedUser, caller)
	return caller
}

// pause returns once the pause holds back the caller's jobs.
func pause(t *testing.T, ingress *proc.Sluice, selector string, caller proc.Caller) {
	t.Helper()
	operate(t, ingress, http.MethodPost, "pause", selector)
	proc.Await(t, "the pause to hold a call back", func() bool {
		message := fmt.Sprint("is it paused at ", time.Now().UnixNano())
		return caller.With("Sluice-Max-Wait", "1s").Post(t.Context(), proc.Chat("m", message)).Field("error.code") == "queue_timeout"
	})
}

// streamed returns a request that asks for a stream.
func streamed(body string) string { return strings.Replace(body, "{", `{"stream":true,`, 1) }
