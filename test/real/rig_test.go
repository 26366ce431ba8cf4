//go:build real

package real

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/test/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

// The routes that more than one test calls.
const (
	chatPath     = proc.ChatPath
	messagesPath = "/v1/messages"
)

// With full precision and no cache of prompts, an answer does not depend on what the server did before.
const llamaFlags = "--alias tiny --offline --no-webui --threads 1 --threads-batch 1 --threads-http 8 --parallel 1 " +
	"--temp 0 --cache-type-k f32 --cache-type-v f32 --flash-attn off --no-cache-prompt --cache-ram 0"

// A llama is a llama-server process with the tiny model. As a Caller, it is called directly.
type llama struct {
	*proc.Process
	proc.Caller
}

func startLlama(t *testing.T, moreFlags ...string) llama {
	t.Helper()
	binary, err := exec.LookPath("llama-server")
	if err != nil {
		t.Fatalf("%v: docs/testing.md says how to install it", err)
	}
	model := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := os.WriteFile(model, tinyModel(), 0o600); err != nil {
		t.Fatal(err)
	}
	address := proc.FreeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	flags := append(strings.Fields(llamaFlags), "--model", model, "--host", host, "--port", port)
	server := llama{
		proc.Start(t, "llama-server", proc.Env{"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}, binary, append(flags, moreFlags...)...),
		proc.Caller{URL: "http://" + address, Header: http.Header{}},
	}
	proc.Await(t, "llama-server to load its model", func() bool {
		if !server.Running() {
			t.Fatal("llama-server exited")
		}
		return server.Get(t.Context(), "/health").Status == http.StatusOK
	})
	return server
}

// A gateway is Sluice with two keys: one for the caller under test, and one for a bystander.
type gateway struct {
	*proc.Sluice

	sender, bystander proc.Caller
}

// startGateway makes each server a provider of the given name. Models is the policy's field of that name.
func startGateway(t *testing.T, servers map[string]llama, models string) gateway {
	t.Helper()
	const senderKey, bystanderKey = "sender-0123456789abcdef", "bystander-0123456789abcdef"
	policy := "providers:\n"
	for name, server := range servers {
		policy += "  " + name + `: {kind: llamacpp, url: "` + server.URL + `/v1"}` + "\n"
	}
	policy += "models: " + models + "\nkeys:\n" +
		"  - {name: sender, key: " + senderKey + ", tier: open}\n" +
		"  - {name: bystander, key: " + bystanderKey + ", tier: open}\n"
	sluice := proc.Serve(t, proc.Env{"SLUICE_POLICY": proc.PolicyFile(t, policy, "")})
	return gateway{
		Sluice:    sluice,
		sender:    sluice.Caller().With("Authorization", "Bearer "+senderKey),
		bystander: sluice.Caller().With("Authorization", "Bearer "+bystanderKey),
	}
}

// startPair starts one server, and a gateway that serves it as the model "tiny".
func startPair(t *testing.T, llamaFlags ...string) (llama, gateway) {
	t.Helper()
	server := startLlama(t, llamaFlags...)
	return server, startGateway(t, map[string]llama{"local": server}, "{tiny: {provider: local, concurrency: 2}}")
}

// body returns a request for the model "tiny" with the given fields.
func body(fields ...string) string { return `{"model":"tiny",` + strings.Join(fields, ",") + "}" }

// Fields of a request.
const (
	greeting = `"messages":[{"role":"user","content":"Grüße, \"world\" <&> 🙂"}]`
	brief    = `"max_tokens":40`
	streamed = `"stream":true`
)

// callTimeout is far more than a call needs, and less than the breaker's cooldown, which no call should wait for.
const callTimeout = 40 * time.Second

func post(t *testing.T, caller proc.Caller, path, request string) proc.Reply {
	ctx, cancel := context.WithTimeout(t.Context(), callTimeout)
	defer cancel()
	return caller.Do(ctx, http.MethodPost, path, request)
}

// mustAnswer is post for a request that has to succeed.
func mustAnswer(t *testing.T, caller proc.Caller, path, request string) proc.Reply {
	t.Helper()
	reply := post(t, caller, path, request)
	if reply.Err != nil || reply.Status != http.StatusOK {
		t.Fatalf("%s%s: %v", caller.URL, path, reply)
	}
	return reply
}

const chatText = "choices.0.message.content"
