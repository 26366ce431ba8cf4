//go:build clients

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/pkg/simulator"
)

// The model has the agent read long files until the provider refuses the prompt, in words that are not those of the agent's own vendor.
func TestTooLongMakesAnAgentCompact(t *testing.T) {
	// Codex compacts when the usage nears the window that it is told of. If that request is too long, it trims it and asks again.
	toldCodex := codex
	toldCodex.script += " -c model_context_window=30000"
	// Untold, it ends its turn at the error. It compacts before the next only if the session has used few tokens in all.
	resumedCodex := codex
	resumedCodex.name = "resumed codex"
	resumedCodex.script += `; codex exec --skip-git-repo-check -m gpt-5.5 resume --last "go on"`
	for _, c := range []struct {
		agent    agent
		provider strictProvider
		context  int // in tokens. A file has over 4,000.
	}{
		{claudeCode, openAIChat, 30_000}, {claudeCode, gemini, 30_000}, {claudeCode, openAIResponses, 30_000},
		{toldCodex, deepSeek, 28_000}, {toldCodex, anthropic, 28_000},
		{resumedCodex, deepSeek, 12_000}, {resumedCodex, anthropic, 12_000},
	} {
		t.Run(fmt.Sprint(c.agent.name, " on ", c.provider), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			var reads atomic.Int32
			var refused, compacted atomic.Bool
			asksForSummary := func(call simulator.Call) bool { return strings.Contains(call.LastMessage(), "summary") }
			g, _ := startChain(t, simulator.Config{
				Text: finished, Context: c.context,
				CallTools: func(call simulator.Call) []simulator.ToolCall {
					if asksForSummary(call) || compacted.Load() || reads.Load() > 20 {
						return nil
					}
					path := filepath.Join(dir, fmt.Sprint(reads.Add(1), ".txt"))
					if err := os.WriteFile(path, []byte(strings.Repeat("a line that takes up room in the context\n", 400)), 0o600); err != nil {
						t.Error(err)
					}
					return []simulator.ToolCall{c.agent.read(path)}
				},
				OnEnd: func(call simulator.Call, result simulator.Result) {
					if result.Outcome == simulator.Refused {
						refused.Store(true)
					} else if refused.Load() && asksForSummary(call) {
						compacted.Store(true)
					}
				},
			}, c.provider)
			output, err := g.run(t, client{script: "cd " + dir + " && " + c.agent.script})
			if err != nil || !compacted.Load() || !strings.Contains(output, finished) {
				t.Errorf("refused: %v, compacted after that: %v, with the error %v and this output:\n%s", refused.Load(), compacted.Load(), err, output[max(0, len(output)-3000):])
			}
		})
	}
}
