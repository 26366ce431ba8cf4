//go:build real

package real

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestABadRequestHurtsOnlyItsSender(t *testing.T) {
	const (
		user      = `{"role":"user","content":"hi"}`
		image     = `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]}`
		brokenUse = `{"role":"assistant","content":"","tool_calls":[{"id":"1","type":"function","function":{"name":"now","arguments":"{broken"}}]},` +
			`{"role":"tool","tool_call_id":"1","content":"noon"}`
	)
	tooLong := `{"role":"user","content":"` + strings.Repeat("a", contextSize+1) + `"}`
	server, sluice := startPair(t)
	want := mustAnswer(t, server.Caller, chatPath, body(greeting, brief)).Field(chatText)

	var senders sync.WaitGroup
	for name, c := range map[string]struct{ path, messages string }{
		"two user turns":               {chatPath, user + "," + user},
		"an image":                     {chatPath, image},
		"broken tool arguments":        {chatPath, user + "," + brokenUse},
		"a lone surrogate":             {chatPath, `{"role":"user","content":"\ud83d"}`},
		"too long a prompt":            {chatPath, tooLong},
		"a lone surrogate on Messages": {messagesPath, `{"role":"user","content":"\ud83d"}`},
		"too much for Messages":        {messagesPath, tooLong},
	} {
		for _, stream := range []string{`"stream":false`, streamed} {
			senders.Go(func() {
				request := body(`"messages":[`+c.messages+"]", brief, stream)
				direct, got := post(t, server.Caller, c.path, request), post(t, sluice.sender, c.path, request)
				agrees := errorOf(got.Field) == errorOf(direct.Field)
				if c.path == messagesPath && c.messages == tooLong { // in the words that make Claude Code compact
					agrees = got.Field("error.message") == fmt.Sprintf("prompt is too long: %s tokens > %d maximum", direct.Field("error.n_prompt_tokens"), contextSize)
				}
				if direct.Status < http.StatusBadRequest {
					t.Errorf("%s, %s: the server does not refuse it: %v", name, stream, direct)
				} else if got.Status != direct.Status || !agrees {
					t.Errorf("%s, %s\nthrough Sluice: %v\ndirect:         %v", name, stream, got, direct)
				}
			})
		}
	}
	sent := make(chan struct{})
	go func() {
		senders.Wait()
		close(sent)
	}()

	// The bystander keeps calling, and once more after the last bad request.
	for done := false; !done; {
		select {
		case <-sent:
			done = true
		case <-time.After(200 * time.Millisecond):
		}
		if state := trippedBreaker.FindSubmatch(sluice.Operator().Get(t.Context(), "/metrics").Body); state != nil {
			t.Errorf("the breaker is not closed: %s", state[0])
			break
		}
		if got := post(t, sluice.bystander, chatPath, body(greeting, brief)); got.Field(chatText) != want {
			t.Errorf("the bystander got %v, want %q", got, want)
			break
		}
	}
	<-sent
}

var trippedBreaker = regexp.MustCompile(`\nsluice_breaker_state\{.*\} [^0]`)

// column is where in a body the server found a mistake. It moves when Sluice adds a field.
var column = regexp.MustCompile(`column \d+`)

func errorOf(field func(path string) string) string {
	return column.ReplaceAllString(field("[error.code,error.type,error.message]"), "column")
}
