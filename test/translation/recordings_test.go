package translation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

// A loss is something that Sluice may refuse to translate, in the words of the request and of the refusal.
type loss struct{ request, refusal string }

var uncarried = []loss{
	{"logit_bias", "logit_bias"}, {"logprobs", "logprobs"}, // only chat has them
	{"web_search", "web_search"}, {"code_interpreter", "code_interpreter"}, // tools that run at one vendor
	{"file_url", "not its URL"}, // chat takes only a file's data
	{`"stop`, "stop"},           // Responses and GPT-5 have no stop sequences
}

// A recording is a request that a real provider answered.
type recording struct {
	name string
	api  policy.API
	body []byte
}

func recordings(t *testing.T) (all []recording) {
	dir := os.Getenv("RECORDINGS_DIR")
	if dir == "" {
		t.Skip("RECORDINGS_DIR is not set")
	}
	for format, api := range map[string]policy.API{"anthropic": policy.Messages, "chat-completions": policy.Chat, "responses": policy.Responses} {
		files, _ := filepath.Glob(filepath.Join(dir, "*", format, "*request.json")) // the pattern is valid
		for _, file := range files {
			if answers, _ := filepath.Glob(strings.TrimSuffix(file, "request.json") + "response*.json"); len(answers) > 0 {
				body, err := os.ReadFile(file)
				must(t, err)
				all = append(all, recording{strings.TrimPrefix(file, dir), api, body})
			}
		}
	}
	if len(all) == 0 {
		t.Fatalf("no recordings in %s", dir)
	}
	return all
}

func (r recording) addressed(t *testing.T, model string) string {
	var fields map[string]json.RawMessage
	must(t, json.Unmarshal(r.body, &fields))
	fields["model"] = fmt.Appendf(nil, "%q", model)
	body, err := json.Marshal(fields)
	must(t, err)
	return string(body)
}

func TestEveryRecordedRequestPassesAtEveryOtherAPI(t *testing.T) {
	all, g := recordings(t), start(t, simulator.Config{})
	for _, to := range targets {
		t.Run(to.name, func(t *testing.T) {
			sent, refused := 0, map[string]int{}
			for _, r := range all {
				if r.api == to.api {
					continue
				}
				sent++
				reply := g.Do(t.Context(), http.MethodPost, paths[r.api], r.addressed(t, to.name))
				attempts := g.takeAttempts()
				field := slices.IndexFunc(uncarried, func(l loss) bool {
					return strings.Contains(reply.Field("error.message"), l.refusal) && strings.Contains(string(r.body), l.request)
				})
				switch {
				case reply.Status == http.StatusBadRequest && len(attempts) == 0 && field >= 0:
					refused[uncarried[field].request]++
				case reply.Status != http.StatusOK || len(attempts) != 1:
					t.Errorf("%s: after %d attempts: %v", r.name, len(attempts), reply)
				default:
					r.wantWordsIn(t, attempts[0].Body)
				}
			}
			t.Logf("of %d requests, these were refused: %v", sent, refused)
		})
	}
}

// wantWordsIn checks that the prompts, answers, tool results and tool names of the request reached the provider.
func (r recording) wantWordsIn(t *testing.T, translated []byte) {
	var arrived strings.Builder
	eachString(gjson.ParseBytes(translated), "", func(_, text string) { arrived.WriteString(text) })
	eachString(gjson.ParseBytes(r.body), "", func(field, text string) {
		if slices.Contains([]string{"system", "instructions", "content", "text", "output", "description"}, field) && !strings.Contains(arrived.String(), strings.TrimSpace(text)) {
			t.Errorf("%s: the %s %.60q was lost", r.name, field, text)
		}
	})
}

// eachString passes over reasoning, which stays with the provider that wrote it.
func eachString(value gjson.Result, field string, visit func(field, text string)) {
	switch {
	case value.Type == gjson.String:
		visit(field, value.Str)
	case value.Type == gjson.JSON && value.Get("type").Str != "reasoning":
		for name, inner := range value.ForEach {
			eachString(inner, name.Str, visit)
		}
	}
}
