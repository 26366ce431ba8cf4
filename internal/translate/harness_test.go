package translate_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

const (
	chat      = api.Chat
	responses = api.Responses
	messages  = api.Messages
)

var apis = []api.Endpoint{chat, responses, messages}

// smallest has a request of each API that asks for usage and for reasoning.
var smallest = map[api.Endpoint]string{
	chat:      `{"stream_options":{"include_usage":true},"reasoning_effort":"low","messages":[{"role":"user","content":"Hi"}]}`,
	responses: `{"reasoning":{"effort":"low"},"input":"Hi"}`,
	messages:  `{"max_tokens":4096,"thinking":{"type":"adaptive"},"messages":[{"role":"user","content":"Hi"}]}`,
}

// at returns a target whose provider is named after its kind.
func at(to api.Endpoint, kind, model string) translate.Target {
	return translate.Target{API: to, Kind: providerkind.Named(kind), Provider: kind, Model: model}
}

func generic(to api.Endpoint) translate.Target { return at(to, providerkind.Generic, "m") }

var (
	claude    = at(messages, "anthropic", "claude-sonnet-4-5")
	newClaude = at(messages, "anthropic", "claude-opus-4-7")
	gpt       = at(responses, "openai", "gpt-5.4")
	gptChat   = at(chat, "openai", "gpt-5.1")
	gemini    = at(chat, "gemini", "gemini-3-pro")
	deepSeek  = at(chat, "deepseek", "deepseek-v4")
	mistral   = at(chat, "mistral", "mistral-large")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// has checks the JSON at a path of gjson's. An empty want stands for nothing there.
func has(t testing.TB, body, path, want string) {
	t.Helper()
	got := gjson.Get(body, path)
	if want != "" && !gjson.Valid(want) {
		t.Fatalf("the test's own JSON is broken: %s", want)
	}
	if got.Exists() != (want != "") || !reflect.DeepEqual(got.Value(), gjson.Parse(want).Value()) {
		t.Errorf("%s:\n got %s\nwant %s\n  in %s", path, got.Raw, want, body)
	}
}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

func try(from api.Endpoint, body string, to translate.Target) (string, *translate.Reply, error) {
	neutral, err := translate.Read(from, []byte(body))
	if err != nil {
		return "", nil, err
	}
	written, reply, err := neutral.Write(to)
	return string(written), reply, err
}

func write(t testing.TB, from api.Endpoint, body string, to translate.Target) (string, *translate.Reply) {
	t.Helper()
	if !json.Valid([]byte(body)) {
		t.Fatalf("the test's own JSON is broken: %s", body)
	}
	written, reply, err := try(from, body, to)
	must(t, err)
	if !json.Valid([]byte(written)) {
		t.Fatalf("wrote broken JSON: %s", written)
	}
	return written, reply
}

func providerSide(t testing.TB, e api.Endpoint) dialect.Streamer {
	provider, err := dialect.ForProvider(e)
	must(t, err)
	return provider.(dialect.Streamer)
}

// whole translates a plain answer as a worker does, with the usage that package dialect reads.
func whole(t testing.TB, reply *translate.Reply, from api.Endpoint, answer string) string {
	t.Helper()
	tally, _ := providerSide(t, from).Inspect([]byte(answer))
	translated, err := reply.Whole([]byte(answer), tally.Reported)
	must(t, err)
	return string(translated)
}

const inputEstimate = 77

// streamed translates the data of a stream's events as a worker does.
func streamed(t testing.TB, reply *translate.Reply, from api.Endpoint, events ...string) string {
	t.Helper()
	_, follower, err := providerSide(t, from).Open([]byte("{}"), dialect.StreamOptions{Choices: 1})
	must(t, err)
	stream := reply.Stream(inputEstimate)
	var out []byte
	for _, data := range events {
		event := sse.Event{Data: []byte(data)}
		follower.Follow(nil, event)
		out, err = stream.Event(out, event)
		must(t, err)
		clear(event.Data) // as the next event would
	}
	return string(stream.End(out, follower.Tally().Reported))
}

// eventsIn returns the data of each event of a stream.
func eventsIn(t testing.TB, wire string) (events []string) {
	for reader := sse.NewReader(bytes.NewReader([]byte(wire)), len(wire)); ; {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return events
		}
		must(t, err)
		events = append(events, string(event.Data))
	}
}

// framed is the reverse of eventsIn.
func framed(events []string) string {
	var wire []byte
	for _, data := range events {
		wire = sse.Event{Name: gjson.Get(data, "type").Str, Data: []byte(data)}.Append(wire)
	}
	return string(wire)
}

// directions ranges over the six pairs of APIs.
func directions(yield func(from, to api.Endpoint) bool) {
	for _, from := range apis {
		for _, to := range apis {
			if from != to && !yield(from, to) {
				return
			}
		}
	}
}

// refused checks that a target cannot carry a request, because of a field.
func refused(t *testing.T, from api.Endpoint, body string, to translate.Target, field string) {
	t.Helper()
	sent, _, err := try(from, body, to)
	if unsupported, ok := errors.AsType[*translate.Unsupported](err); !ok || unsupported.Field != field {
		t.Errorf("want %s refused, got %v and %s", field, err, sent)
	}
}
