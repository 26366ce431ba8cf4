package dialect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
)

func TestStateThatARequestNames(t *testing.T) {
	for _, c := range []struct {
		endpoint   api.Endpoint
		body, want string
	}{
		{api.Responses, `{"input":"hi"}`, "{[] false true}"},
		{api.Responses, `{"previous_response_id":"r","conversation":{"id":"c"},"store":false,"input":[{"id":"i"}]}`, "{[{item i} {conversation c} {response r}] false false}"},
		{api.Responses, `{"input":[{"type":"reasoning","id":"i","encrypted_content":"a\/b"},{"type":"reasoning","id":"j","summary":[]}]}`, "{[{encrypted a/b} {item j}] false true}"},
		{api.Responses, `{"input":[{"id":"i","role":"assistant","content":"a"},{"type":"function_call","id":"j"},{"type":"reasoning","id":"k","content":[{}],"encrypted_content":""}]}`, "{[] false true}"},
		{api.Responses, `{"input":[{"type":"item_reference","id":"mine","\u0049d":"theirs","content":"a"}]}`, "{[{item mine} {item theirs}] false true}"},
		{api.Responses, `{"input":"hi","tools":[{"container":"c"},{"container":{"type":"auto"}},{"environment":{"container_id":"d"}}]}`, "{[{container c} {container d}] false true}"},
		{api.Chat, `{"messages":[{"role":"user","content":[{"type":"file","file":{"file_id":"f"}}]}]}`, "{[] true false}"},
		{api.Messages, `{"messages":[{"role":"assistant","content":[{"type":"tool_use","input":{"file_id":"f"}}]}]}`, "{[] false false}"},
		{api.Messages, `{"messages":[],"container":{"id":"c"},"thread":{"type":"continue","previous_message_id":"m"}}`, "{[{container c} {thread m}] false true}"},
	} {
		request, problem := Read(c.endpoint, []byte(c.body))
		if problem != nil {
			t.Fatal(problem)
		}
		if state, _ := request.State(); fmt.Sprint(state) != c.want {
			t.Errorf("%s names %v, want %s", c.body, state, c.want)
		}
	}
}

func TestNamedStateIsBounded(t *testing.T) {
	request, _ := Read(api.Responses, []byte(`{"input":[`+strings.Repeat(`{"id":"i"},`, maxStateRefs)+`{"id":"i"}]}`))
	if _, problem := request.State(); problem == nil {
		t.Error("one item too many was accepted")
	}
}

func TestStateThatAStreamIssues(t *testing.T) {
	responseEvents := []string{
		`{"type":"response.created","response":{"id":"r","conversation":{"id":"c"},"output":[]}}`,
		`{"type":"response.output_item.done","item":{"id":"i","encrypted_content":"first"}}`,
		`{"type":"response.completed","response":{"id":"r","output":[{"id":"i","encrypted_content":"second"},{"id":"j","container_id":"k"}]}}`,
	}
	messageEvents := []string{`{"type":"message_start","message":{"id":"m","container":null}}`, `{"type":"message_delta","delta":{"container":{"id":"k"}}}`}
	for _, c := range []struct {
		endpoint api.Endpoint
		stored   bool
		events   []string
		want     string
	}{
		{api.Responses, true, responseEvents, "[{response r} {conversation c}][{item i} {encrypted first}][{encrypted second} {item j} {container k}]"},
		{api.Responses, false, responseEvents, "[{conversation c}][{encrypted first}][{encrypted second} {container k}]"},
		{api.Messages, true, messageEvents, "[{thread m}][{container k}]"},
		{api.Messages, false, messageEvents, "[][{container k}]"},
		{api.Chat, true, responseEvents, "[][][]"},
	} {
		watcher, got := WatchState(c.endpoint, c.stored), ""
		for _, data := range c.events {
			got += fmt.Sprint(watcher.InEvents([]byte("data: " + data + "\n\n")))
		}
		if got != c.want {
			t.Errorf("%s, stored %t: got %s, want %s", c.endpoint, c.stored, got, c.want)
		}
	}
}

func TestACompactionDoesNotIssueTheIdsThatItEchoes(t *testing.T) {
	watcher := WatchState(api.Compact, true)
	got := watcher.InAnswer([]byte(`{"id":"r","object":"response.compaction","output":[{"type":"message","id":"theirs"},{"type":"compaction","id":"i","encrypted_content":"e"}]}`))
	if want := "[{response r} {item i} {encrypted e}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// BenchmarkAgentTurn compares finding a turn's conversation and state with reading it.
func BenchmarkAgentTurn(b *testing.B) {
	step := `,{"type":"reasoning","summary":[],"encrypted_content":"` + strings.Repeat("A", 1000) + `"},{"type":"function_call_output","output":"` + strings.Repeat(`some code\n`, 80) + `"}`
	body := []byte(`{"instructions":"` + strings.Repeat(`a rule\n`, 2500) + `","input":[{"role":"user","content":"hi"}` + strings.Repeat(step, 100) + "]}")
	request, _ := Read(api.Responses, body)
	for name, run := range map[string]func(){
		"read":         func() { _, _ = Read(api.Responses, body) },
		"conversation": func() { request.Conversation("key", "") },
		"state":        func() { _, _ = request.State() },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
