package translation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

// A caller holds conversations in one API, with thinking on.
type caller struct {
	api
	name, tool, fields string
	targets            []target // of its own API, only those whose model takes its fields
}

var callers = []caller{
	{chatAPI, "chat", "weather", `"reasoning_effort":"medium"`, []target{gptChat, gemini, deepSeek, mistral, gpt, claude, oldClaude}},
	{responsesAPI, "responses", "weather", `"reasoning":{"effort":"medium","summary":"auto"},"store":false,"include":["reasoning.encrypted_content"]`,
		[]target{gpt, secondGPT, claude, oldClaude, gptChat, gemini, deepSeek, mistral}},
	{messagesAPI, "messages", longTool, `"thinking":{"type":"adaptive"}`, []target{claude, secondClaude, gpt, gptChat, gemini, deepSeek, mistral}},
	{messagesAPI, "messages with a budget", longTool, `"thinking":{"type":"enabled","budget_tokens":2000}`, []target{oldClaude, secondClaude, gpt, deepSeek}},
}

const (
	answer      = "It is sunny everywhere."
	resultsMark = "result for "
)

// cities holds the calls of a conversation's steps. The model answers in words where there are none.
var cities = [][]string{{"Oslo", "Lima"}, {"Bern"}, {"Pune", "Kyiv"}, nil, {"Rome"}, nil}

func argumentsFor(city string) string { return fmt.Sprintf(`{"city":%q}`, city) }

// model tells the step from the results and the answers that have reached it, so a lost one shows.
func model(c simulator.Call) (calls []simulator.ToolCall) {
	heard := bytes.Count(c.Body, []byte(resultsMark)) + bytes.Count(c.Body, []byte(answer))
	tool := gjson.GetBytes(c.Body, "tools.0")
	for _, step := range cities {
		if heard == 0 {
			for _, city := range step {
				calls = append(calls, simulator.ToolCall{Name: cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str), Arguments: argumentsFor(city)})
			}
		}
		heard -= max(1, len(step))
	}
	return calls
}

func TestAConversationChangesProviderAndChangesBack(t *testing.T) {
	for _, c := range callers {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stream %v", c.name, stream), func(t *testing.T) {
				t.Parallel()
				g, reachable := start(t, simulator.Config{Text: answer, CallTools: model}), c.targets
				if c.name == "chat" && stream { // untranslated, Gemini's calls have no index, which OpenAI's SDK cannot read
					reachable = slices.DeleteFunc(slices.Clone(reachable), func(to target) bool { return to == gemini })
				}
				for _, first := range reachable {
					for _, second := range reachable {
						if err := c.converse(t, g, stream, first, second, first, first, second, first); err != nil {
							t.Errorf("%s and %s: %v", first.name, second.name, err)
						}
					}
				}
			})
		}
	}
}

// converse takes each step at the next target.
func (c caller) converse(t *testing.T, g *gateway, stream bool, route ...target) error {
	history := []json.RawMessage{raw(`{"role":"user","content":"How is the weather?"}`)}
	for step, to := range route {
		got, err := c.ask(t.Context(), g.URL, raw(c.request, to.name, array(history), c.fields), stream)
		attempts := g.takeAttempts()
		if err != nil {
			return fmt.Errorf("step %d at %s: %w", step, to.name, explain(err))
		}
		// Sluice cannot tell whose a signature is that it passed on untranslated, until another account refuses it.
		for _, refused := range attempts[:len(attempts)-1] {
			if !strings.Contains(refused.Message, "signature") && !strings.Contains(refused.Message, "encrypted content") || !slices.ContainsFunc(route, to.isTwinOf) {
				return fmt.Errorf("step %d at %s was first refused: %s", step, to.name, refused.Message)
			}
		}
		if want := c.expected(step); got.String() != want {
			return fmt.Errorf("step %d at %s: got %s, want %s, for %s", step, to.name, got, want, attempts[len(attempts)-1].Body)
		}
		history = append(history, got.replay...)
		if len(got.calls) > 0 {
			history = append(history, c.results(got.calls)...)
		} else {
			history = append(history, raw(`{"role":"user","content":"And elsewhere?"}`))
		}
	}
	return nil
}

func (to target) isTwinOf(other target) bool {
	return other != to && other.vendor == to.vendor && other.api == to.api
}

func (c caller) expected(step int) string {
	var want turn
	for _, city := range cities[step] {
		want.calls = append(want.calls, call{name: c.tool, arguments: argumentsFor(city)})
	}
	if len(want.calls) == 0 {
		want.text = answer
	}
	return want.String()
}

func (got turn) String() string {
	said := got.text
	for _, c := range got.calls {
		said += c.name + c.arguments
	}
	return said
}

// OpenAI's answers have empty members, such as "refusal": null, that Mistral refuses.
func TestAnAnswerInWordsIsReplayedAtAnotherProvider(t *testing.T) {
	t.Parallel()
	g := start(t, simulator.Config{Text: answer})
	var history []json.RawMessage
	for _, to := range []target{gptChat, mistral, claude, mistral} {
		history = append(history, raw(`{"role":"user","content":"How is the weather?"}`))
		got, err := askChat(t.Context(), g.URL, raw(`{"model":%q,"messages":%s}`, to.name, array(history)), false)
		must(t, explain(err))
		history = append(history, got.replay...)
	}
}

// A provider reasons better, and its cache stays warm, if it gets its own reasoning back.
func TestAProviderGetsItsOwnReasoningBack(t *testing.T) {
	t.Parallel()
	g := start(t, simulator.Config{Text: answer, CallTools: model})
	marks := map[target]string{claude: `"signature":"EqMB`, gpt: `"encrypted_content":"gAAAAA`, gemini: `"thought_signature":"EqMB`, deepSeek: simulator.Reasoning}
	for _, c := range callers[1:3] { // the chat API has no place for reasoning
		for to, mark := range marks {
			for _, stream := range []bool{false, true} {
				history := []json.RawMessage{raw(`{"role":"user","content":"How is the weather?"}`)}
				for _, at := range []target{to, mistral, to} {
					got, err := c.ask(t.Context(), g.URL, raw(c.request, at.name, array(history), c.fields), stream)
					must(t, err)
					history = slices.Concat(history, got.replay, c.results(got.calls))
				}
				if attempts := g.takeAttempts(); !bytes.Contains(attempts[len(attempts)-1].Body, []byte(mark)) {
					t.Errorf("%s at %s, stream %v: no %s in %s", c.name, to.name, stream, mark, attempts[len(attempts)-1].Body)
				}
			}
		}
	}
}

func TestTooLongArrivesInTheCallersWords(t *testing.T) {
	t.Parallel()
	g := start(t, simulator.Config{Context: 5000, InputTokens: 6000})
	for _, c := range callers[:3] {
		want := "context_length_exceeded"
		if c.tool == longTool {
			want = "prompt is too long"
		}
		for _, to := range c.targets {
			if c.name == "chat" && to.api == gptChat.api {
				continue // untranslated, the provider's own error comes back
			}
			_, err := c.ask(t.Context(), g.URL, raw(c.request, to.name, `[{"role":"user","content":"hi"}]`, c.fields), false)
			if err == nil || !strings.Contains(explain(err).Error(), want) {
				t.Errorf("%s at %s: got %v, want %q", c.name, to.name, explain(err), want)
			}
		}
	}
}
