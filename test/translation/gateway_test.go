package translation

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// A target is a model at a provider of its own, which speaks one API. Its name is the model's in the policy.
type target struct {
	name     string
	vendor   simulator.Vendor
	api      policy.API
	upstream string
}

var (
	gptChat      = target{"gpt-chat", simulator.OpenAI, policy.Chat, "gpt-5"}
	oldGPTChat   = target{"old-gpt-chat", simulator.OpenAI, policy.Chat, "gpt-4.1"}
	newGPTChat   = target{"new-gpt-chat", simulator.OpenAI, policy.Chat, "gpt-5.5"}
	gpt          = target{"gpt", simulator.OpenAI, policy.Responses, "gpt-5.5"}
	secondGPT    = target{"second-gpt", simulator.OpenAI, policy.Responses, "gpt-5"}
	oldGPT       = target{"old-gpt", simulator.OpenAI, policy.Responses, "gpt-4.1"}
	claude       = target{"claude", simulator.Anthropic, policy.Messages, "claude-opus-5"}
	secondClaude = target{"second-claude", simulator.Anthropic, policy.Messages, "claude-sonnet-4-6"}
	oldClaude    = target{"old-claude", simulator.Anthropic, policy.Messages, "claude-sonnet-4-5"}
	gemini       = target{"gemini", simulator.Gemini, policy.Chat, "gemini-3-pro"}
	deepSeek     = target{"deepseek", simulator.DeepSeek, policy.Chat, "deepseek-v4-flash"}
	mistral      = target{"mistral", simulator.Mistral, policy.Chat, "mistral-large-latest"}

	targets = []target{gptChat, oldGPTChat, newGPTChat, gpt, secondGPT, oldGPT, claude, secondClaude, oldClaude, gemini, deepSeek, mistral}
)

var paths = map[policy.API]string{policy.Chat: proc.ChatPath, policy.Responses: "/v1/responses", policy.Messages: "/v1/messages"}

// An attempt is a call as its provider saw it.
type attempt struct {
	simulator.Call
	simulator.Result
}

// gateway is a Sluice in front of all the targets. Make one call at a time.
type gateway struct {
	proc.Caller

	mu       sync.Mutex
	attempts []attempt
}

func start(t *testing.T, cfg simulator.Config) *gateway {
	g := new(gateway)
	cfg.OnEnd = func(call simulator.Call, result simulator.Result) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.attempts = append(g.attempts, attempt{call, result})
	}
	providers, models := "providers:\n", "models:\n"
	for i, to := range targets {
		cfg.Strict, cfg.Account = to.vendor, fmt.Sprint(i)
		_, url := nodetest.Provider(t, cfg)
		providers += fmt.Sprintf("  %s: {kind: %s, url: %q, api: [%s]}\n", to.name, to.vendor, url, to.api)
		models += fmt.Sprintf("  %s: {provider: %[1]s, upstream: %s}\n", to.name, to.upstream)
	}
	g.Caller = proc.Caller{URL: nodetest.Start(t, nodetest.Policy(t, providers+models, "")).APIURL, Header: http.Header{}}
	return g
}

// takeAttempts returns those since it was last called.
func (g *gateway) takeAttempts() (attempts []attempt) {
	g.mu.Lock()
	defer g.mu.Unlock()
	attempts, g.attempts = g.attempts, nil
	return attempts
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
