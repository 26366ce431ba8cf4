package dialect

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
)

func conversationOf(t *testing.T, e api.Endpoint, key, session, body string) uint64 {
	t.Helper()
	request, problem := Read(e, []byte(body))
	if problem != nil {
		t.Fatal(problem)
	}
	return request.Conversation(key, session)
}

func TestTurnsOfOneConversationAgree(t *testing.T) {
	long := strings.Repeat("boilerplate ", 500)
	for name, c := range map[string]struct {
		endpoint           api.Endpoint
		first, next, other string
	}{
		"chat": {
			api.Chat,
			`{"messages":[{"role":"system","content":"s"},{"role":"user","content":"` + long + `é"}]}`,
			`{"messages":[{"role":"system","content":"s"},{"content":"` + long + `\u00e9","role":"user"},{"role":"assistant","content":"a"},{"role":"user","content":"b"}]}`,
			`{"messages":[{"role":"system","content":"s"},{"role":"user","content":"` + long + `e"}]}`,
		},
		"Claude Code's blocks": {
			api.Messages,
			`{"system":[{"type":"text","text":"x-anthropic-billing-header: cch=1;"},{"type":"text","text":"s"}],"messages":[{"role":"user","content":[{"type":"text","text":"u","cache_control":{"type":"ephemeral"}}]}]}`,
			`{"system":[{"type":"text","text":"x-anthropic-billing-header: cch=2;"},{"type":"text","text":"s"}],"messages":[{"role":"user","content":"u"},{"role":"assistant","content":"a"}]}`,
			`{"system":"t","messages":[{"role":"user","content":"u"}]}`,
		},
		"an image": {
			api.Messages,
			`{"messages":[{"role":"user","content":[{"type":"image","source":{"data":"AA"},"cache_control":{"type":"ephemeral"}}]}]}`,
			`{"messages":[{"role":"user","content":[{"type":"image","source":{"data":"AA"}}]},{"role":"assistant","content":"a"}]}`,
			`{"messages":[{"role":"user","content":[{"type":"image","source":{"data":"AB"}}]}]}`,
		},
		"Claude Code's user id": {
			api.Messages,
			`{"metadata":{"user_id":"user_a_account__session_1"},"messages":[{"role":"user","content":"u"}]}`,
			`{"metadata":{"user_id":"{\"device_id\":\"a\",\"session_id\":\"1\"}"},"messages":[{"role":"user","content":"summary"}]}`,
			`{"metadata":{"user_id":"user_a_account__session_2"},"messages":[{"role":"user","content":"u"}]}`,
		},
		"responses": {
			api.Responses,
			`{"instructions":"s","input":"u"}`,
			`{"instructions":"s","input":[{"role":"user","content":[{"type":"input_text","text":"u"}]},{"role":"assistant","content":"a"}]}`,
			`{"instructions":"t","input":"u"}`,
		},
		"prompt_cache_key": {
			api.Responses, `{"prompt_cache_key":"k","input":"u"}`, `{"prompt_cache_key":"k","input":"v"}`, `{"prompt_cache_key":"l","input":"u"}`,
		},
		"completions": {
			api.Completions, `{"prompt":"` + long + `"}`, `{"prompt":"` + long + `more"}`, `{"prompt":"other ` + long + `"}`,
		},
	} {
		first := conversationOf(t, c.endpoint, "web", "", c.first)
		if next := conversationOf(t, c.endpoint, "web", "", c.next); first == 0 || next != first {
			t.Errorf("%s: two turns have the conversations %d and %d", name, first, next)
		}
		if conversationOf(t, c.endpoint, "web", "", c.other) == first || conversationOf(t, c.endpoint, "ops", "", c.first) == first {
			t.Errorf("%s: another conversation, or another key's, counts as the same", name)
		}
	}
}

func TestASessionComesAfterTheCacheKeyAndBeforeThePrompt(t *testing.T) {
	of := func(session, body string) uint64 { return conversationOf(t, api.Responses, "web", session, body) }
	if of("1", `{"input":"u"}`) != of("1", `{"input":"v"}`) || of("1", `{"input":"u"}`) == of("2", `{"input":"u"}`) {
		t.Error("the session does not decide")
	}
	if body := `{"prompt_cache_key":"k","input":"u"}`; of("1", body) != of("2", body) {
		t.Error("prompt_cache_key does not decide")
	}
	if got := conversationOf(t, api.Embeddings, "web", "1", `{"input":"u"}`); got != 0 {
		t.Errorf("embeddings, which no cache helps, have the conversation %d", got)
	}
}
