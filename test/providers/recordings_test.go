package providers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// recording is one call to a real provider.
type recording struct {
	name    string
	api     api
	request []byte
	status  int
	answer  []byte   // of a plain call
	events  []string // of a stream
}

var recordedAPIs = map[string]api{"chat-completions": chat, "anthropic": messages, "responses": responses}

// TestRecordings replays the calls in the folder that RECORDINGS_DIR names. docs/testing.md has its layout.
func TestRecordings(t *testing.T) {
	folder := os.Getenv("RECORDINGS_DIR")
	if folder == "" {
		t.Skip("RECORDINGS_DIR is not set")
	}
	t.Parallel()
	recordings := readRecordings(t, folder)
	if len(recordings) == 0 {
		t.Fatalf("%s has no recordings", folder)
	}
	// Each is asked of a model of its own, named by its number, so that its tokens are counted apart.
	policy := "models:\n"
	for i := range recordings {
		policy += "  m" + strconv.Itoa(i) + ": {provider: sim, price: 1000000}\n"
	}
	g := startScripted(t, policy, func(w http.ResponseWriter, model string) {
		i, _ := strconv.Atoi(strings.TrimPrefix(model, "m"))
		write(w, recordings[i].status, string(recordings[i].answer)+stream(recordings[i].events...))
	})
	replies := make([]reply, len(recordings))
	for i, rec := range recordings {
		replies[i] = g.post(t, rec.api.path, rec.body(t, "m"+strconv.Itoa(i)))
	}
	for i, rec := range recordings {
		t.Run(rec.name, func(t *testing.T) {
			if rec.events != nil && rec.api.name != chat.name && !gjson.Get(rec.events[0], "type").Exists() {
				t.Skip("its events have no type, so it is no stream of this API")
			}
			rec.checkReply(t, replies[i])
			if rec.status != http.StatusOK || t.Failed() {
				return
			}
			got := g.charged(t, "m"+strconv.Itoa(i))
			want, reported := rec.tokens(t)
			equal(t, "estimated", got.Estimated, !reported)
			if reported {
				equal(t, "tokens", tokens{got.InputTokens, got.CachedTokens, got.OutputTokens}, want)
			}
		})
	}
}

func (rec recording) body(t *testing.T, model string) string {
	body, err := sjson.Set(string(rec.request), "model", model)
	must(t, err)
	body, err = sjson.Set(body, "stream", rec.events != nil)
	must(t, err)
	if rec.events != nil && rec.api.name == chat.name {
		body, err = sjson.Set(body, "stream_options.include_usage", true)
		must(t, err)
	}
	return body
}

func (rec recording) checkReply(t *testing.T, r reply) {
	equal(t, "status", r.status, rec.status)
	equal(t, "attempts", r.header.Get("Sluice-Attempts"), "1")
	if rec.events == nil {
		equal(t, "answer", string(r.body), string(rec.answer))
		return
	}
	withoutPings := func(events []string) []string {
		return slices.DeleteFunc(slices.Clone(events), func(e string) bool { return e == `{"type":"ping"}` || strings.HasPrefix(e, `{"type":"keepalive"`) })
	}
	equal(t, "events", withoutPings(r.events()), withoutPings(rec.events))
}

type tokens struct{ input, cached, output int64 }

// tokens reads the usage as the providers document it, with none of Sluice's code.
func (rec recording) tokens(t *testing.T) (total tokens, reported bool) {
	type details struct {
		Cached int64 `json:"cached_tokens"`
	}
	var usage struct {
		Prompt        int64   `json:"prompt_tokens"`
		Completion    int64   `json:"completion_tokens"`
		PromptDetails details `json:"prompt_tokens_details"`
		Input         int64   `json:"input_tokens"`
		Output        int64   `json:"output_tokens"`
		InputDetails  details `json:"input_tokens_details"`
		CacheWritten  int64   `json:"cache_creation_input_tokens"`
		CacheRead     int64   `json:"cache_read_input_tokens"`
	}
	for _, document := range append([]string{string(rec.answer)}, rec.events...) {
		if document == "" || document == chat.lastEvent {
			continue
		}
		var holder struct {
			Usage             json.RawMessage
			Message, Response struct{ Usage json.RawMessage }
		}
		must(t, json.Unmarshal([]byte(document), &holder))
		for _, report := range []json.RawMessage{holder.Usage, holder.Message.Usage, holder.Response.Usage} {
			if report != nil {
				must(t, json.Unmarshal(report, &usage)) // a later report revises the counts that it names
			}
		}
	}
	total = tokens{
		input:  usage.Prompt + usage.Input + usage.CacheWritten + usage.CacheRead,
		cached: usage.PromptDetails.Cached + usage.InputDetails.Cached + usage.CacheRead,
		output: usage.Completion + usage.Output,
	}
	return total, total != tokens{}
}

func readRecordings(t *testing.T, folder string) (recordings []recording) {
	paths, err := filepath.Glob(filepath.Join(folder, "*", "*", "*.json"))
	must(t, err)
	for _, path := range paths {
		dir, file := filepath.Split(path)
		a, known := recordedAPIs[filepath.Base(dir)]
		if !known || strings.HasSuffix(file, "request.json") {
			continue
		}
		content, err := os.ReadFile(path)
		must(t, err)
		request := "request.json"
		if strings.HasPrefix(file, "followup-") {
			request = "followup-" + request
		}
		rec := recording{api: a, status: http.StatusOK}
		rec.name, err = filepath.Rel(folder, path)
		must(t, err)
		rec.request, err = os.ReadFile(dir + request)
		must(t, err)
		switch {
		case strings.HasSuffix(file, "error.json"):
			rec.status, rec.answer = readRefusal(t, content)
		case strings.HasSuffix(file, "streaming.json"):
			rec.events = readEvents(t, a, content)
		default:
			rec.answer = content
		}
		recordings = append(recordings, rec)
	}
	return recordings
}

func readEvents(t *testing.T, a api, content []byte) (events []string) {
	var recorded []json.RawMessage
	must(t, json.Unmarshal(content, &recorded))
	for _, event := range recorded {
		var line bytes.Buffer
		must(t, json.Compact(&line, event))
		events = append(events, line.String())
	}
	if a.name == chat.name {
		events = append(events, chat.lastEvent)
	}
	return events
}

// readRefusal rebuilds an answer from what an SDK made of it: "Error: 400 " and then the body, or its message.
func readRefusal(t *testing.T, content []byte) (status int, body []byte) {
	var recorded struct{ Error string }
	must(t, json.Unmarshal(content, &recorded))
	number, said, _ := strings.Cut(strings.TrimPrefix(recorded.Error, "Error: "), " ")
	status, _ = strconv.Atoi(number)
	if !json.Valid([]byte(said)) {
		var err error
		said, err = sjson.Set(`{"error":{"type":"invalid_request_error"}}`, "error.message", said)
		must(t, err)
	}
	return cmp.Or(status, http.StatusBadRequest), []byte(said)
}
