package providers

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// api is how a caller speaks one of the APIs. It is kept apart from Sluice's own
// dialects, so that the two cannot agree on a mistake.
type api struct {
	name, path, subject string

	prompt    string // the members of a request, but for model and stream
	plainText string // where an answer has its text
	deltaText func(event gjson.Result) string
	lastEvent string // of a whole stream: its type, or else its data
}

var (
	chat = api{
		name: "chat", path: "/v1/chat/completions", subject: "sluice.v1.chat.completions",
		prompt:    `"messages":[{"role":"user","content":"hi"}]`,
		plainText: "choices.0.message.content", lastEvent: "[DONE]",
		deltaText: func(event gjson.Result) string { return event.Get("choices.0.delta.content").Str },
	}
	messages = api{
		name: "messages", path: "/v1/messages", subject: "sluice.v1.messages",
		prompt:    `"max_tokens":100,"messages":[{"role":"user","content":"hi"}]`,
		plainText: "content.0.text", lastEvent: "message_stop",
		deltaText: func(event gjson.Result) string { return event.Get("delta.text").Str },
	}
	responses = api{
		name: "responses", path: "/v1/responses", subject: "sluice.v1.responses",
		prompt:    `"input":"hi"`,
		plainText: "output.0.content.0.text", lastEvent: "response.completed",
		deltaText: func(event gjson.Result) string { return event.Get("delta").Str },
	}
	embeddings = api{name: "embeddings", path: "/v1/embeddings", subject: "sluice.v1.embeddings", prompt: `"input":["a","b"]`}

	textAPIs = []api{chat, messages, responses}
)

type mode string

const (
	plain    mode = "plain"
	streamed mode = "streamed"
)

var modes = []mode{plain, streamed}

func (a api) body(model string, m mode) string {
	return fmt.Sprintf(`{"model":%q,"stream":%t,%s}`, model, m == streamed, a.prompt)
}

// reply is what a caller got.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) String() string { return fmt.Sprintf("%d %s", r.status, r.body) }

func (r reply) get(path string) gjson.Result { return gjson.GetBytes(r.body, path) }

func (r reply) isStream() bool { return r.header.Get("Content-Type") == "text/event-stream" }

// events returns the data of each event of a stream.
func (r reply) events() (events []string) {
	for line := range bytes.Lines(r.body) {
		if data, ok := strings.CutPrefix(string(line), "data: "); ok {
			events = append(events, strings.TrimSpace(data))
		}
	}
	return events
}

// collect returns the strings at a path, from each event that has one.
func (r reply) collect(path string) (values []string) {
	for _, event := range r.events() {
		if value := gjson.Get(event, path); value.Exists() && value.Type != gjson.Null {
			values = append(values, value.String())
		}
	}
	return values
}

// problem returns the message of an error, whether it came as a body or as an event.
func (r reply) problem() string {
	if r.isStream() {
		return strings.Join(r.collect("error.message"), "\n")
	}
	return r.get("error.message").Str
}

func (a api) text(r reply) string {
	if !r.isStream() {
		return r.get(a.plainText).Str
	}
	var text strings.Builder
	for _, event := range r.events() {
		text.WriteString(a.deltaText(gjson.Parse(event)))
	}
	return text.String()
}

// finished reports whether a stream has its API's final event, once and at its end.
func (a api) finished(r reply) bool {
	events := r.events()
	for i, event := range events {
		if event == a.lastEvent || gjson.Get(event, "type").Str == a.lastEvent {
			return i == len(events)-1
		}
	}
	return false
}
