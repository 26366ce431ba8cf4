//go:build real

package real

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const (
	longAnswer = `"max_tokens":2000`
	// Sluice lowers a continuation's cap by an estimate, so the whole may come out longer than was asked.
	longerAnswer = `"max_tokens":3600`
	killAt       = 100 // bytes of text
)

// A streamAPI says where an API's events hold their text, and what its last event is.
type streamAPI struct{ path, text, lastEvent string }

var (
	chatStream     = streamAPI{chatPath, "choices.0.delta.content", "[DONE]"}
	messagesStream = streamAPI{messagesPath, "delta.text", `{"type":"message_stop"}`}
)

func TestAKilledStreamIsContinuedExactly(t *testing.T) {
	want := unbrokenAnswer(t, greeting)
	for name, api := range map[string]streamAPI{"chat": chatStream, "messages": messagesStream} {
		t.Run(name, func(t *testing.T) {
			got := killInMidStream(t, api, greeting)
			if !got.whole || !got.continued {
				t.Errorf("continued: %t; ended with %s", got.continued, got.lastEvent)
			}
			if len(got.text) < 2000 || !strings.HasPrefix(want, got.text) {
				t.Errorf("want at least 2000 bytes from the start of the unbroken answer\ngot:  %s\nwant: %s", got.text, want)
			}
		})
	}
}

// The server applies a grammar from its start, whatever the answer so far.
func TestAKilledStreamWithAGrammarRepeatsNothing(t *testing.T) {
	const fields = greeting + `,"grammar":"root ::= \"Answer: \" [a-z ]{1900}"`
	want := unbrokenAnswer(t, fields)
	if got := killInMidStream(t, chatStream, fields); !strings.HasPrefix(want, got.text) || (got.whole && got.text != want) {
		t.Errorf("want the unbroken answer, or its start and an error\nended with: %s\ngot:  %s\nwant: %s", got.lastEvent, got.text, want)
	}
}

func unbrokenAnswer(t *testing.T, fields string) string {
	t.Helper()
	text := mustAnswer(t, startLlama(t).Caller, chatPath, body(fields, longerAnswer)).Field(chatText)
	if len(text) < 2*killAt || strings.Count(text, text[killAt:2*killAt]) != 1 {
		t.Fatalf("the model stops early or loops, which would hide repeated text: %s", text)
	}
	return text
}

// A brokenStream is what a caller got from a stream whose server was killed.
type brokenStream struct {
	text, lastEvent string
	whole           bool // it ended as a success does
	continued       bool // the second server wrote some of it
}

// killInMidStream streams a long answer from one of two servers, and kills that one when the text has begun.
func killInMidStream(t *testing.T, api streamAPI, fields string) brokenStream {
	t.Helper()
	// The answer takes about a second. If the machine stalls for as long, the kill comes too late to break anything.
	for range 3 {
		first, second := startLlama(t), startLlama(t, "--metrics")
		sluice := startGateway(t, map[string]llama{"first": first, "second": second},
			"{tiny: {provider: first, prefill: true, fallback: [other]}, other: {provider: second, upstream: tiny, prefill: true}}")
		response, err := sluice.sender.Open(t.Context(), http.MethodPost, api.path, body(fields, longAnswer, streamed))
		if err != nil {
			t.Fatal(err)
		}
		got := readAndKill(t, response, api, first)
		got.continued = !strings.Contains(string(second.Get(t.Context(), "/metrics").Body), "\nllamacpp:n_decode_total 0\n")
		if got.continued || !got.whole {
			return got
		}
	}
	t.Fatal("each stream ended as a success without the second server")
	return brokenStream{}
}

func readAndKill(t *testing.T, response *http.Response, api streamAPI, server llama) (got brokenStream) {
	t.Helper()
	defer response.Body.Close()
	failed := false
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			got.text, got.lastEvent = got.text+gjson.Get(data, api.text).Str, data
			failed = failed || gjson.Get(data, "error").Exists()
		}
		if len(got.text) >= killAt {
			server.Kill()
		}
	}
	if lines.Err() != nil || len(got.text) < killAt {
		t.Fatalf("status %d, error %v, after the text %q and the event %s", response.StatusCode, lines.Err(), got.text, got.lastEvent)
	}
	got.whole = !failed && got.lastEvent == api.lastEvent
	return got
}
