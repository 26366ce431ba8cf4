package simulator_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

func withFault(t *testing.T, text string) *simulator.Simulator {
	t.Helper()
	fault, err := simulator.ParseFault(text)
	if err != nil {
		t.Fatal(err)
	}
	return simulator.New(simulator.Config{Text: "a b c d", Faults: []simulator.Fault{fault}})
}

const halfWritten = `{"model":"m","messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"a b"}]}`

func TestProvidersOwnErrors(t *testing.T) {
	const detail = "error.details.error_code"
	for _, c := range []struct {
		fault      string
		status     int
		field, has string
	}{
		{"template-error", 500, "error.message", "Jinja Exception"},
		{"no-image-input", 500, "error.message", "image input"},
		{"error-line", 400, "error.message", "context size"},
		{"thread-not-found", 404, detail, "thread_not_found"},
		{"profile-not-billable", 403, detail, "user_profile_not_billable"},
		{"skill-unreadable", 409, detail, "skill_read_blocked_undecryptable"},
		{"extra-usage-required", 429, "error.message", "long context"},
		{"unsupported-field", 400, "error.code", "unsupported_parameter"},
		{"insufficient-balance", 429, "error.code", "1113"},
		{"spend-limit", 429, detail, "contract_spend_limit_reached"},
		{"organization-on-hold", 400, detail, "organization_on_hold"},
		{"daily-limit", 429, "error.message", "free-models-per-day"},
		{"token-quota", 429, "error.message", "error-code#token-limit"},
		{"loading-model", 503, "error.message", "Loading model"},
		{"prefill-refused", 400, "error.message", "prefill"},
		{"prefill-needs-prefix", 400, "message", "prefix True"},
	} {
		sim := withFault(t, c.fault)
		got := callDirectly(sim, chatPath, halfWritten)
		body := got.Body.String()
		if got.Code != c.status || !gjson.Valid(body) || !strings.Contains(gjson.Get(body, c.field).Str, c.has) {
			t.Errorf("%s: got %d %s, want %d with %q in %s", c.fault, got.Code, body, c.status, c.has, c.field)
		}
		equal(t, c.fault+" forbids a retry", got.Header().Get("X-Should-Retry") == "false", c.field == detail)
		equal(t, c.fault+" faulted", sim.Stats().Faulted, 1)
	}
}

func TestErrorLineInAStream(t *testing.T) {
	got := callDirectly(withFault(t, "error-line"), chatPath, streamBody)
	line, rest, _ := strings.Cut(got.Body.String(), "\n\n")
	failure, isErrorLine := strings.CutPrefix(line, "error: ")
	equal(t, "answer", []any{got.Code, isErrorLine, gjson.Get(failure, "code").Raw, rest}, []any{200, true, "400", "data: [DONE]\n\n"})
}

// documents returns a JSON list of a stream's events, or of a plain answer alone.
func documents(body string) string {
	var list []string
	for line := range strings.Lines(body) {
		if data := strings.TrimSpace(strings.TrimPrefix(line, "data: ")); strings.HasPrefix(data, "{") {
			list = append(list, data)
		}
	}
	return "[" + strings.Join(list, ",") + "]"
}

func TestUnusualAnswers(t *testing.T) {
	const (
		bareStream = `{"model":"m","stream":true,"messages":[]}`
		responses  = `{"model":"m","stream":true,"input":"hi"}`
		text       = "0.choices.0.message.content"
	)
	withPrefix := strings.Replace(halfWritten, `"a b"`, `"a b","prefix":true`, 1)
	withFlags := strings.Replace(halfWritten, `{`, `{"continue_final_message":true,"add_generation_prompt":false,`, 1)
	for _, c := range []struct {
		fault, path, body string
		query, want       string
		faulted           int64
	}{
		{"response-failed,after=2", "/v1/responses", responses, "[#.delta,@reverse.0.response.error.code]", `[["a"," b"],"cyber_policy"]`, 1},
		{"response-error,code=bio_policy", "/v1/responses", responses, "[#.delta,@reverse.0.type,@reverse.0.code]", `[[],"error","bio_policy"]`, 1},
		{"response-failed", chatPath, plainBody, text, `"a b c d"`, 0},
		{"aborted", chatPath, plainBody, "0.choices.0.[message.content,finish_reason]", `["a b","abort"]`, 1},
		{"aborted", chatPath, bareStream, "#.choices.0.finish_reason", `[null,null,null,"abort"]`, 1},
		{"aborted", "/v1/completions", `{"model":"m","prompt":"hi"}`, "0.choices.0.[text,finish_reason]", `["a b","abort"]`, 1},
		{"unfinished", chatPath, plainBody, "0.[choices.0.message.content,choices.0.finish_reason,usage.total_tokens]", `["a b",null,0]`, 1},
		{"error-with-usage", chatPath, bareStream, "@reverse.[1.choices.0.finish_reason,0.error.code,0.usage.completion_tokens]", `["length",400,4]`, 1},
		{"moderation-chunk", chatPath, bareStream, "@reverse.0.[choices,moderation.output.results.0.flagged]", `[[],false]`, 0},
		{"timings", chatPath, bareStream, "[#.prompt_progress.cache,@reverse.0.choices.#,#.timings.predicted_n]", `[[0],1,[4]]`, 0},
		{"timings", chatPath, streamBody, "[@reverse.0.choices.#,@reverse.0.usage.completion_tokens,#.timings.predicted_n]", `[0,4,[4]]`, 0},
		{"bare-usage", chatPath, streamBody, "@reverse.0.[choices,usage.completion_tokens]", `[4]`, 0},
		{"whole-in-start", "/v1/messages", bareStream, "[#.type,0.message.content.0.type,0.message.stop_reason]", `[["message_start","message_stop"],"tool_use","tool_use"]`, 0},
		{"new-turn", chatPath, halfWritten, text, `"a b c d"`, 0},
		{"prefill-needs-flags", chatPath, halfWritten, text, `"a b c d"`, 0},
		{"prefill-needs-flags", chatPath, withFlags, text, `" c d"`, 0},
		{"prefill-needs-prefix", chatPath, withPrefix, text, `" c d"`, 0},
		{"prefill-refused", chatPath, plainBody, text, `"a b c d"`, 0},
	} {
		sim := withFault(t, c.fault)
		answer := documents(callDirectly(sim, c.path, c.body).Body.String())
		if got := gjson.Get(answer, c.query).Raw; got != c.want || !gjson.Valid(answer) {
			t.Errorf("%s: %s is %s, want %s, in %s", c.fault, c.query, got, c.want, answer)
		}
		equal(t, c.fault+" faulted", sim.Stats().Faulted, c.faulted)
	}
}

func TestAFaultMayFollowTheRequest(t *testing.T) {
	for _, c := range []struct {
		fault, content string
		status         int
	}{
		{"server-error,contains=bad café", `a bad caf\u00e9 indeed`, 500},
		{"server-error,contains=bad café", "a good café", 200},
		{"extra-usage-required,min-input=100", strings.Repeat("long", 100), 429},
		{"extra-usage-required,min-input=100", "short", 200},
	} {
		got := callDirectly(withFault(t, c.fault), chatPath, strings.Replace(plainBody, "hi", c.content, 1))
		equal(t, c.fault+" for "+c.content, got.Code, c.status)
	}
}

func TestAFaultMayLastForATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := withFault(t, "loading-model,for=10s")
		time.Sleep(9 * time.Second)
		equal(t, "before", callDirectly(sim, chatPath, plainBody).Code, 503)
		time.Sleep(time.Second)
		equal(t, "after", callDirectly(sim, chatPath, plainBody).Code, 200)
	})
}

func TestTheManualHasEveryKind(t *testing.T) {
	manual, err := os.ReadFile("../../docs/simulator.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range simulator.Kinds() {
		if !strings.Contains(string(manual), "`"+string(kind)+"`") {
			t.Errorf("docs/simulator.md lacks %s", kind)
		}
	}
}
