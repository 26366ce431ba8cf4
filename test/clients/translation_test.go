//go:build clients

package clients

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// A strictProvider speaks one API, and refuses what its vendor does.
type strictProvider struct {
	vendor        simulator.Vendor
	api, upstream string
}

func (p strictProvider) String() string { return string(p.vendor) + " " + p.api }

var (
	openAIChat      = strictProvider{simulator.OpenAI, "chat", "gpt-4.1"}
	openAIResponses = strictProvider{simulator.OpenAI, "responses", "gpt-5.5"}
	anthropic       = strictProvider{simulator.Anthropic, "messages", "claude-sonnet-5-5"}
	gemini          = strictProvider{simulator.Gemini, "chat", "gemini-3-pro"}
	deepSeek        = strictProvider{simulator.DeepSeek, "chat", "deepseek-v4-flash"}
	mistral         = strictProvider{simulator.Mistral, "chat", "mistral-large-latest"}
)

// An agent is a client that may change files. It asks for a model that it knows, and so uses all of that model's features.
type agent struct {
	name, script string
	// read and write return calls of its tools.
	read  func(path string) simulator.ToolCall
	write func(path, text string) simulator.ToolCall
}

func toolCall(name, format string, args ...any) simulator.ToolCall {
	return simulator.ToolCall{Name: name, Arguments: fmt.Sprintf(format, args...)}
}

var (
	claudeCode = agent{
		name:   "claude-code",
		script: `ANTHROPIC_BASE_URL=$SLUICE ANTHROPIC_API_KEY=$SLUICE_KEY ANTHROPIC_MODEL=claude-sonnet-5-5 claude -p "do the task" --allowedTools Read,Write`,
		read:   func(path string) simulator.ToolCall { return toolCall("Read", `{"file_path":%q}`, path) },
		write: func(path, text string) simulator.ToolCall {
			return toolCall("Write", `{"file_path":%q,"content":%q}`, path, text+"\n")
		},
	}
	codex = agent{
		name: "codex",
		script: `mkdir ~/.codex && sed "s|http://127.0.0.1:8080|$SLUICE|" "$TESTDATA/codex.toml" > ~/.codex/config.toml &&
			codex exec --skip-git-repo-check --sandbox workspace-write -m gpt-5.5 "do the task"`,
		read: func(path string) simulator.ToolCall { return toolCall("exec_command", `{"cmd":%q}`, "cat "+path) },
		write: func(path, text string) simulator.ToolCall { // a custom tool, which other APIs get as a function
			return toolCall("apply_patch", `{"input":%q}`, "*** Begin Patch\n*** Add File: "+path+"\n+"+text+"\n*** End Patch\n")
		},
	}
	cline = agent{
		name:   "cline",
		script: `cline auth -p openai-compatible -k $SLUICE_KEY -m gpt-5.5 -b $SLUICE/v1 && cline "do the task"`,
		read:   func(path string) simulator.ToolCall { return toolCall("read_files", `{"files":[{"path":%q}]}`, path) },
		write: func(path, text string) simulator.ToolCall {
			return toolCall("run_commands", `{"commands":[%q]}`, "echo "+text+" > "+path)
		},
	}
)

// A task has the agent read two files at once, then a third, and then write a fourth.
type task struct {
	agent
	dir   string
	steps atomic.Int32 // that providers have answered
}

const finished = "The task is finished."

var notes = []string{"first-note-7391", "second-note-4826", "third-note-1057"}

func newTask(t *testing.T, a agent) *task {
	k := &task{agent: a, dir: t.TempDir()}
	for i, note := range notes {
		must(t, os.WriteFile(k.path(i), []byte(note+"\n"), 0o600))
	}
	return k
}

func (k *task) path(file int) string { return filepath.Join(k.dir, fmt.Sprint(file, ".txt")) }

// next plays the model. It goes on only when the results of its last calls have reached it.
func (k *task) next(call simulator.Call) []simulator.ToolCall {
	heard := func(text string) bool { return bytes.Contains(call.Body, []byte(text)) }
	switch _, unwritten := os.Stat(k.path(len(notes))); {
	case k.steps.Load() > 20: // the agent is going in circles
		return nil
	case !heard(notes[0]) || !heard(notes[1]):
		return []simulator.ToolCall{k.read(k.path(0)), k.read(k.path(1))}
	case !heard(notes[2]):
		return []simulator.ToolCall{k.read(k.path(2))}
	case unwritten != nil:
		return []simulator.ToolCall{k.write(k.path(len(notes)), "written")}
	case heard(`"submit_and_exit"`):
		return []simulator.ToolCall{toolCall("submit_and_exit", `{"summary":%q,"verified":true}`, finished)}
	default:
		return nil
	}
}

func (k *task) wantFinished(t *testing.T, g gateway) {
	output, err := g.run(t, client{script: "cd " + k.dir + " && " + k.script})
	written, _ := os.ReadFile(k.path(len(notes)))
	if err != nil || !strings.Contains(output, finished) || string(written) != "written\n" {
		t.Errorf("the agent wrote %q, with the error %v and this output:\n%s", written, err, output)
	}
}

// startChain serves every model name by the providers in turn. Any refusal of theirs fails the test, but for too long a prompt.
func startChain(t *testing.T, cfg simulator.Config, chain ...strictProvider) (gateway, []*simulator.Simulator) {
	var simulators []*simulator.Simulator
	providers, models, fallbacks := "providers:\n", "models:\n", []string{}
	onEnd := cfg.OnEnd
	for i, p := range chain {
		cfg.Strict, cfg.Account = p.vendor, fmt.Sprint(i)
		cfg.OnEnd = func(call simulator.Call, result simulator.Result) {
			if result.Outcome == simulator.Refused && (cfg.Context == 0 || len(call.Body)/4 < cfg.Context) {
				t.Errorf("%s refused a call: %s", p, result.Message)
			}
			if onEnd != nil {
				onEnd(call, result)
			}
		}
		sim, url := nodetest.Provider(t, cfg)
		simulators = append(simulators, sim)
		providers += fmt.Sprintf("  p%d: {kind: %s, url: %q, api: [%s]}\n", i, p.vendor, url, p.api)
		if i > 0 {
			models += fmt.Sprintf("  m%d: {provider: p%[1]d, upstream: %s}\n", i, p.upstream)
			fallbacks = append(fallbacks, fmt.Sprint("m", i))
		}
	}
	models += fmt.Sprintf("  \"*\": {provider: p0, upstream: %s, fallback: [%s]}\n", chain[0].upstream, strings.Join(fallbacks, ", "))
	const rest = "keys: [{name: team, key: " + key + ", tier: open}]\nretry: {attempts: 1}\nbreaker: {failures: 1000}\n"
	return gateway{Node: nodetest.Start(t, nodetest.Policy(t, providers+models+rest, ""))}, simulators
}

func (k *task) config() simulator.Config {
	return simulator.Config{Text: finished, CallTools: k.next, OnEnd: func(_ simulator.Call, result simulator.Result) {
		if result.Outcome == simulator.Answered {
			k.steps.Add(1)
		}
	}}
}

func TestTaskAtAnotherAPI(t *testing.T) {
	for a, providers := range map[*agent][]strictProvider{
		&claudeCode: {openAIChat, gemini, deepSeek, mistral, openAIResponses},
		&codex:      {openAIChat, gemini, deepSeek, mistral, anthropic},
		&cline:      {anthropic, openAIResponses},
	} {
		for _, p := range providers {
			t.Run(fmt.Sprint(a.name, " on ", p), func(t *testing.T) {
				t.Parallel()
				k := newTask(t, *a)
				g, _ := startChain(t, k.config(), p)
				k.wantFinished(t, g)
				if steps := k.steps.Load(); steps != 4 {
					t.Errorf("%d calls, want one for each of the 4 steps", steps)
				}
			})
		}
	}
}

// The agent's own kind of provider takes the first step and the last. Two others stand in for one each.
func TestTaskChangesProviderAndChangesBack(t *testing.T) {
	for a, chain := range map[*agent][]strictProvider{
		&claudeCode: {anthropic, gemini, openAIResponses},
		&codex:      {openAIResponses, deepSeek, anthropic},
		&cline:      {openAIChat, anthropic, mistral},
	} {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			k := newTask(t, *a)
			cfg := k.config()
			countStep := cfg.OnEnd
			var providers atomic.Pointer[[]*simulator.Simulator]
			cfg.OnEnd = func(call simulator.Call, result simulator.Result) {
				countStep(call, result)
				for i, p := range *providers.Load() {
					p.SetFaults()
					if i != int(k.steps.Load())%len(chain) {
						p.SetFaults(simulator.Fault{Kind: simulator.Unavailable})
					}
				}
			}
			g, simulators := startChain(t, cfg, chain...)
			providers.Store(&simulators)
			k.wantFinished(t, g)
			var answered []int64
			for _, p := range simulators {
				answered = append(answered, p.Stats().Answered)
			}
			if want := []int64{2, 1, 1}; !slices.Equal(answered, want) {
				t.Errorf("the providers answered %v calls, want %v", answered, want)
			}
		})
	}
}
