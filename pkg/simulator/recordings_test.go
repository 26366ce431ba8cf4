package simulator_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/simulator"
)

// The recordings are real calls to OpenAI and Anthropic: CASE/FORMAT/[followup-]request.json, beside the answer or error.json.
func TestStrictAgreesWithRecordedProviders(t *testing.T) {
	dir := os.Getenv("RECORDINGS_DIR")
	if dir == "" {
		t.Skip("RECORDINGS_DIR is not set")
	}
	for format, api := range map[string]strictAPI{"anthropic": anthropicMessages, "chat-completions": openAIChat, "responses": openAIResponses} {
		p := start(t, simulator.Config{Strict: api.vendor})
		files, _ := filepath.Glob(filepath.Join(dir, "*", format, "*request.json")) // the pattern is valid
		accepted, refused := 0, 0
		for _, file := range files {
			body, err := os.ReadFile(file)
			must(t, err)
			answers, _ := filepath.Glob(strings.TrimSuffix(file, "request.json") + "response*.json")
			refusal, _ := os.ReadFile(strings.TrimSuffix(file, "request.json") + "error.json")
			got := p.do(t.Context(), http.MethodPost, api.path, string(body))
			switch {
			case len(answers) > 0:
				accepted++
				if got.status != http.StatusOK {
					t.Errorf("%s: the provider answered it, but got %s", file, got.body)
				}
			case len(refusal) > 0 && !strings.Contains(string(refusal), "Could not finish"): // that depends on what the model wrote
				refused++
				if got.status != http.StatusBadRequest {
					t.Errorf("%s: got %d, but the provider said %s", file, got.status, refusal)
				}
			}
		}
		t.Logf("%s: %d accepted, %d refused", format, accepted, refused)
		if accepted == 0 {
			t.Errorf("no recordings of %s in %s", format, dir)
		}
	}
}
