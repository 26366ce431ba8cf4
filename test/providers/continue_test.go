package providers

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

const prefillPolicy = everyAPI + quickRetries + `
breaker: {failures: 1000}
models:
  resumes: {provider: sim, prefill: true}
  first:   {provider: sim, fallback: [unable, resumes]}
  unable:  {provider: sim}
`

func breakAfter(kind simulator.Kind, model string, tokens int) simulator.Fault {
	return simulator.Fault{Kind: kind, Model: model, After: tokens, Times: 1}
}

func TestBrokenStreamIsContinued(t *testing.T) { inEachLayout(t, testBrokenStreamIsContinued) }

func testBrokenStreamIsContinued(t *testing.T, l layout) {
	g := l.start(t, prefillPolicy, simulator.Config{Text: "One \"two\"  สาม\n\n- four 🙂 five\tsix \\ seven eight"})
	words := len(strings.Fields(g.provider.Text()))
	for _, c := range []struct {
		name, model string
		faults      []simulator.Fault
	}{
		{"on the same model", "resumes", []simulator.Fault{breakAfter(simulator.Cut, "resumes", 3)}},
		{"on the fallback that has prefill", "first", []simulator.Fault{breakAfter(simulator.Cut, "first", 3)}},
		{"after an error event", "first", []simulator.Fault{breakAfter(simulator.ErrorIn200, "first", 2)}},
		{"after a malformed event", "first", []simulator.Fault{breakAfter(simulator.Malformed, "first", 4)}},
		{"with all of its text sent", "first", []simulator.Fault{breakAfter(simulator.Cut, "first", words)}},
		{"cut twice", "first", []simulator.Fault{breakAfter(simulator.Cut, "first", 2), breakAfter(simulator.Cut, "resumes", 3)}},
		{"cut again before more text", "first", []simulator.Fault{breakAfter(simulator.Cut, "first", 2), breakAfter(simulator.Cut, "resumes", 0)}},
		{"after a 503", "first", []simulator.Fault{breakAfter(simulator.Cut, "first", 1), breakAfter(simulator.Unavailable, "resumes", 0)}},
		{"after a 429", "first", []simulator.Fault{breakAfter(simulator.Cut, "first", 1), breakAfter(simulator.RateLimited, "resumes", 0)}},
	} {
		for _, a := range []api{chat, messages} {
			t.Run(c.name+"/"+a.name, func(t *testing.T) {
				g.provider.SetFaults(c.faults...)
				before := g.provider.Stats().Received
				r := g.ask(t, a, c.model, streamed)
				g.wantAnswer(t, a, streamed, r)
				wantOneAnswer(t, a, r)
				equal(t, "calls", int(g.provider.Stats().Received-before), len(c.faults)+1)
			})
		}
	}
	equal(t, "calls to the model without prefill", len(g.received("unable")), 0)
}

// wantOneAnswer checks that nothing in a stream's frame shows a seam.
func wantOneAnswer(t *testing.T, a api, r reply) {
	t.Helper()
	if a.name == chat.name {
		equal(t, "ids", len(slices.Compact(r.collect("id"))), 1)
		equal(t, "roles", r.collect("choices.0.delta.role"), []string{"assistant"})
		equal(t, "finishes", r.collect("choices.0.finish_reason"), []string{"stop"})
		return
	}
	frame := slices.DeleteFunc(r.collect("type"), func(name string) bool { return name == "ping" || name == "content_block_delta" })
	equal(t, "frame", frame, []string{"message_start", "content_block_start", "content_block_stop", "message_delta", "message_stop"})
	equal(t, "blocks", slices.Compact(r.collect("index")), []string{"0"})
}

func TestContinuationAsksOnlyForTheRest(t *testing.T) {
	t.Parallel()
	g := start(t, prefillPolicy, simulator.Config{Faults: []simulator.Fault{breakAfter(simulator.Cut, "first", 3)}})
	g.wantAnswer(t, messages, streamed, g.ask(t, messages, "first", streamed))
	sent := gjson.ParseBytes(g.onlyCall(t, "resumes").Body)
	equal(t, "roles", sent.Get("messages.#.role").Raw, `["user","assistant"]`)
	equal(t, "prefill", sent.Get("messages.1.content").Str, "Simulated answer: word3")
	if left := sent.Get("max_tokens").Int(); left > 100-3 {
		t.Errorf("max_tokens is %d, so the two halves could pass the caller's 100", left)
	}
}

func TestStreamThatCannotBeContinuedNamesTheFirstFailure(t *testing.T) {
	inEachLayout(t, testStreamThatCannotBeContinuedNamesTheFirstFailure)
}

func testStreamThatCannotBeContinuedNamesTheFirstFailure(t *testing.T, l layout) {
	g := l.start(t, prefillPolicy, simulator.Config{})
	const start, cause = "Simulated answer: word3", "connection closed"
	cut := breakAfter(simulator.Cut, "first", 3)

	for _, then := range []simulator.Kind{simulator.Unavailable, simulator.ContentFilter, simulator.ContextTooLong, simulator.OutOfCredit} {
		for _, a := range []api{chat, messages} {
			t.Run(string(then)+"/"+a.name, func(t *testing.T) {
				g.provider.SetFaults(cut, simulator.Fault{Kind: then, Model: "resumes"})
				r := g.ask(t, a, "first", streamed)
				wantBreak(t, a, r, start, cause)
				wantBreak(t, a, r, start, "first: ")
			})
		}
	}

	continuations := len(g.received("resumes"))
	t.Run("an API without prefill", func(t *testing.T) {
		g.provider.SetFaults(cut)
		wantBreak(t, responses, g.ask(t, responses, "first", streamed), start, cause)
	})
	t.Run("within a tool call", func(t *testing.T) {
		g.provider.SetFaults(breakAfter(simulator.Cut, "first", 1))
		r := g.post(t, chat.path, `{"model":"first","stream":true,`+chat.prompt+`,"tool_choice":"required",
			"tools":[{"type":"function","function":{"name":"read","parameters":{"required":["path"]}}}]}`)
		wantBreak(t, chat, r, "", cause)
	})
	equal(t, "continuations tried", len(g.received("resumes")), continuations)
}

func TestLongStreamThatIsCut(t *testing.T) { inEachLayout(t, testLongStreamThatIsCut) }

func testLongStreamThatIsCut(t *testing.T, l layout) {
	cutLate := func(t *testing.T, letter, prompt string) (*gateway, reply) {
		g := l.start(t, prefillPolicy, simulator.Config{Text: strings.Repeat(strings.Repeat(letter, 999)+" ", 250)})
		g.provider.SetFaults(breakAfter(simulator.Cut, "first", 240))
		return g, g.post(t, chat.path, `{"model":"first","stream":true,"messages":[{"role":"user","content":"`+prompt+`"}]}`)
	}
	t.Run("is continued, though its request is larger than a NATS message", func(t *testing.T) {
		g, r := cutLate(t, "a", strings.Repeat("b", 1100<<10))
		equal(t, "error", r.problem(), "")
		equal(t, "the text is whole", chat.text(r) == g.provider.Text() && chat.finished(r), true)
	})
	t.Run("names the cut if its text outgrows a message when escaped", func(t *testing.T) {
		g, r := cutLate(t, "<", "hi")
		if !strings.Contains(r.problem(), "connection closed") {
			t.Errorf("want an error that names the cut, got %q", r.problem())
		}
		equal(t, "calls", g.provider.Stats().Received, 1)
	})
}
