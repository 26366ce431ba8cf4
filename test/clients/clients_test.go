//go:build clients

package clients

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

var queueFor = flag.Duration("queue-for", 35*time.Second, "how long a queued call waits; keepalive is 15s")

const (
	clientTimeout = 3 * time.Minute
	model         = "gpt-4.1"
	key           = "dummy"

	policy = `
providers: {sim: {url: "${PROVIDER}", api: [chat, embeddings, responses, messages]}}
models: {` + model + `: {provider: sim, prefill: true}}
keys: [{name: team, key: ` + key + `}]
retry: {attempts: 3, base: 10ms}
breaker: {failures: 1000}
queue: {max_wait: 1h}
`
)

// client is a program, set up as docs/clients.md says.
type client struct {
	name     string
	script   string // for sh, with $SLUICE and $SLUICE_KEY
	tool     string // one of its own that only reads
	requests int64  // that it makes before it gives up on a 502
}

var clients = []client{{
	name:     "node-sdk",
	script:   `OPENAI_BASE_URL=$SLUICE/v1 OPENAI_API_KEY=$SLUICE_KEY node "$TESTDATA/openai.cjs"`,
	requests: 4, // the script's own, each sent once
}, {
	name: "cline",
	// Without --plan, it goes on until the model calls a tool that ends the task.
	script: `cline auth -p openai-compatible -k $SLUICE_KEY -m gpt-4.1 -b $SLUICE/v1 && cline --plan "say hi"`,
	tool:   "read_files", requests: 4,
}, {
	name: "codex",
	script: `mkdir ~/.codex && sed "s|http://127.0.0.1:8080|$SLUICE|" "$TESTDATA/codex.toml" > ~/.codex/config.toml &&
		codex exec --skip-git-repo-check "say hi"`,
	tool: "view_image", requests: 2,
}, {
	name:   "claude-code",
	script: `ANTHROPIC_BASE_URL=$SLUICE ANTHROPIC_API_KEY=$SLUICE_KEY ANTHROPIC_MODEL=gpt-4.1 claude -p "say hi"`,
	tool:   "Read", requests: 1,
}}

func TestAnswer(t *testing.T) {
	forEachClient(t, func(t *testing.T, c client) {
		start(t, simulator.Config{}).wantAnswer(t, c)
	})
}

func TestBatch(t *testing.T) {
	start(t, simulator.Config{}).wantAnswer(t, client{script: `OPENAI_BASE_URL=$SLUICE/v1 OPENAI_API_KEY=$SLUICE_KEY node "$TESTDATA/batch.cjs"`})
}

func TestToolRoundTrip(t *testing.T) {
	forEachClient(t, func(t *testing.T, c client) {
		if c.tool == "" {
			t.Skip("it has no tools of its own")
		}
		g := start(t, simulator.Config{Tool: c.tool})
		g.wantAnswer(t, c)
		if calls := g.provider.Stats().Answered; calls != 2 {
			t.Errorf("%d calls, want one that asks for the tool and one with its result", calls)
		}
	})
}

// Sluice continues a chat or Messages stream. Codex's API has no prefill, so it calls again.
func TestCutStream(t *testing.T) {
	forEachClient(t, func(t *testing.T, c client) {
		if c.name == "node-sdk" {
			t.Skip("the cut would strike one of its calls by chance")
		}
		g := start(t, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Cut, After: 3, Times: 1}}})
		g.wantAnswer(t, c)
		if calls := g.provider.Stats().Received; calls != 2 {
			t.Errorf("%d calls, want 2", calls)
		}
	})
}

func TestProviderDown(t *testing.T) {
	const attempts = 3
	forEachClient(t, func(t *testing.T, c client) {
		g := start(t, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Unavailable}}})
		if output, err := g.run(t, c); err == nil || !strings.Contains(output, "Every model failed") {
			t.Errorf("want a failure that shows Sluice's message, got the error %v and this output:\n%s", err, output)
		}
		if calls := g.provider.Stats().Received; calls > c.requests*attempts {
			t.Errorf("%d calls, want at most %d requests of %d attempts", calls, c.requests, attempts)
		}
	})
}

func TestQueuedPastKeepalive(t *testing.T) {
	forEachClient(t, func(t *testing.T, c client) {
		g := start(t, simulator.Config{})
		paused := work.Selector{Model: model}
		must(t, g.Control.Pause(t.Context(), paused))
		// A client that gave up and called again would start the oldest wait anew, and so never be answered.
		var resume sync.Once
		_, err := bus.DispatcherStatuses.Subscribe(bus.New(nodetest.Dial(t, g.NATSURL)), func(current status.Dispatcher) {
			if current.OldestWait >= *queueFor {
				resume.Do(func() { _ = g.Control.Resume(t.Context(), paused) }) // if it fails, so does the client
			}
		})
		must(t, err)
		g.wantAnswer(t, c)
	})
}

// forEachClient runs them together, whatever -parallel says, since they mostly wait.
func forEachClient(t *testing.T, test func(*testing.T, client)) {
	var running sync.WaitGroup
	for _, c := range clients {
		running.Go(func() { t.Run(c.name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

// gateway is a whole Sluice in front of a simulated provider.
type gateway struct {
	*node.Node

	provider *simulator.Simulator
}

func start(t *testing.T, cfg simulator.Config) gateway {
	provider, url := nodetest.Provider(t, cfg)
	return gateway{nodetest.Start(t, nodetest.Policy(t, policy, url)), provider}
}

// run gives a client an empty home, and none of the user's environment but PATH.
func (g gateway) run(t *testing.T, c client) (output string, err error) {
	testdata, err := filepath.Abs("testdata")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), clientTimeout+*queueFor)
	defer cancel()
	modules := os.Getenv(modulesVariable)
	command := exec.CommandContext(ctx, "sh", "-c", c.script)
	command.Dir, command.WaitDelay = t.TempDir(), time.Second
	command.Env = []string{
		"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "NO_COLOR=1", "TESTDATA=" + testdata, "NODE_PATH=" + modules,
		"PATH=" + filepath.Join(modules, ".bin") + ":" + os.Getenv("PATH"), "SLUICE=" + g.APIURL, "SLUICE_KEY=" + key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLINE_NO_AUTO_UPDATE=1", "CLINE_TELEMETRY_DISABLED=1",
	}
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func (g gateway) wantAnswer(t *testing.T, c client) {
	output, err := g.run(t, c)
	if err != nil || !strings.Contains(output, g.provider.Text()) {
		t.Errorf("want %q, got the error %v and this output:\n%s", g.provider.Text(), err, output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
