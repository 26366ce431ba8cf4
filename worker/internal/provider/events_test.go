package provider

import (
	"cmp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
)

func TestBrokenEndingsAreFailures(t *testing.T) {
	const nothingUsed = `"usage":{"prompt_tokens":0,"completion_tokens":0}`
	stopped := func(reason string) string { return strings.Replace(messageDelta, "end_turn", reason, 1) }
	second := data(`{"choices":[{"index":1,"delta":{"content":"b"}}]}`)
	for name, c := range map[string]struct {
		endpoint     api.Endpoint
		body, answer string
		want         attempt.Verdict
	}{
		"abort":               {api.Chat, plainBody, strings.Replace(plainAnswer, "stop", "abort", 1), attempt.Faulted},
		"no reason, no usage": {api.Chat, plainBody, `{"choices":[{"message":{"content":"a"},"finish_reason":null}],` + nothingUsed + `}`, attempt.Faulted},
		"only no usage":       {api.Chat, plainBody, `{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}],` + nothingUsed + `}`, attempt.Answered},
		"only no reason":      {api.Chat, plainBody, strings.Replace(plainAnswer, `"stop"`, "null", 1), attempt.Answered},
		"abort on Messages":   {api.Messages, plainBody, `{"content":[],"stop_reason":"abort"}`, attempt.Faulted},

		"streamed abort":               {api.Chat, streamBody, say("a") + finish("abort") + theEnd, attempt.StreamBroke},
		"streamed, no reason or usage": {api.Chat, streamBody, say("a") + data(`{"choices":[],`+nothingUsed+`}`) + theEnd, attempt.StreamBroke},
		"streamed, only no reason":     {api.Chat, streamBody, say("a") + usage + theEnd, attempt.Answered},
		"an error line":                {api.Chat, streamBody, say("a") + "error: {\"code\":500}\n" + theEnd, attempt.StreamBroke},
		"a choice left open":           {api.Chat, `{"n":2,"stream":true,"messages":[]}`, say("a") + second + finish("stop") + theEnd, attempt.StreamBroke},
		"streamed abort on Messages":   {api.Messages, streamBody, named(messageStart, textStart, textDelta, blockStop, stopped("abort"), messageStop), attempt.StreamBroke},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, send(c.answer))
			if r, _ := b.do(b.request(c.endpoint, c.body)); r.Verdict != c.want {
				t.Errorf("got %s (%+v), want %s", r.Verdict, r.Failure, c.want)
			}
		})
	}
}

func TestCallerGetsAllThatSluiceDidNotAskFor(t *testing.T) {
	const (
		askingUsage = `{"stream":true,"stream_options":{"include_usage":true},"messages":[]}`
		used        = `"usage":{"prompt_tokens":7,"completion_tokens":2}`
		noDelta     = `"choices":[{"index":0,"delta":{},"finish_reason":null}]`
		wholeStart  = `{"type":"message_start","message":{"content":[{"type":"tool_use","id":"t","name":"f","input":{}}],` +
			`"stop_reason":"tool_use","usage":{"input_tokens":7,"output_tokens":2}}}`
	)
	answered := say("a") + finish("length")
	moderation := data(`{"choices":[],"moderation":{"flagged":false}}`)
	progress := data(`{"choices":[{"index":0,"delta":{"content":null}}],"prompt_progress":{"processed":1}}`)
	for name, c := range map[string]struct {
		endpoint     api.Endpoint
		body, stream string
		want         string // if not the stream itself
	}{
		"moderation":         {api.Chat, streamBody, moderation + answered + moderation + theEnd, ""},
		"progress":           {api.Chat, streamBody, opener + progress + progress + answered + theEnd, ""},
		"timings":            {api.Chat, streamBody, answered + data(`{"choices":[],`+used+`,"timings":{"n":1}}`), answered + data(`{`+noDelta+`,"timings":{"n":1}}`) + theEnd},
		"labels are no news": {api.Chat, streamBody, answered + data(`{"choices":[],`+used+`,"provider":"p","moderation":null}`), answered + theEnd},
		"usage and an error": {api.Chat, askingUsage, answered + data(`{"error":{"code":502},"choices":[],`+used+`}`), answered + data(`{"choices":[],`+used+`}`) + theEnd},
		"usage alone":        {api.Chat, askingUsage, answered + data(`{`+used+`}`), answered + data(`{`+used+`,"choices":[]}`) + theEnd},
		"all in the start":   {api.Messages, streamBody, named(wholeStart, messageStop), ""},
		"an unknown event":   {api.Messages, streamBody, named(messageStart, `{"type":"news"}`, textStart, textDelta, blockStop, messageDelta, messageStop), ""},
		"one on Responses":   {api.Responses, responsesBody, named(`{"type":"codex.rate_limits"}`, `{"type":"response.completed","response":{}}`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, send(c.stream))
			if r, sent := b.do(b.request(c.endpoint, c.body)); r.Verdict != attempt.Answered || sent != cmp.Or(c.want, c.stream) {
				t.Errorf("got %s (%+v), sent\n%s", r.Verdict, r.Failure, sent)
			}
		})
	}
}

// textStream returns a whole stream of the pieces, and where its events have their text.
func textStream(endpoint api.Endpoint, pieces []string) (stream, path string) {
	for _, piece := range pieces {
		if endpoint == api.Chat {
			stream += say(piece)
		} else {
			stream += named(strings.Replace(textDelta, " world", piece, 1))
		}
	}
	if endpoint == api.Chat {
		return opener + stream + finish("stop") + theEnd, "choices.0.delta.content"
	}
	return named(messageStart, textStart) + stream + named(blockStop, messageDelta, messageStop), "delta.text"
}

func TestContinuationNeverRepeats(t *testing.T) {
	const story = "Once upon a time there was a fox who"
	for name, c := range map[string]struct {
		sent, continuation string
		want               string // "" if the attempt must fail
	}{
		"the rest":              {"One two", " three.", " three."},
		"a new turn":            {"One two", "One two three.", " three."},
		"after a space":         {"One two ", " One two three.", "three."},
		"in Thai":               {"หนึ่ง สอง", "หนึ่ง สอง สาม", " สาม"},
		"the same first letter": {"หนึ่ง ", "สอง", "สอง"},
		"other words":           {story, "Once upon a time there was a cat", ""},
		"a shorter answer":      {story, "Once upon a time there was", ""},
		"the same first word":   {"The cat sat. ", "The end", "The end"},
		"nothing but that word": {"The cat sat. ", "The", "The"},
		"a loop":                {"ha ha", " ha ha ha", " ha ha ha"},
	} {
		letters := strings.Split(c.continuation, "")
		cuts := [][]string{letters}
		for i := range letters {
			cuts = append(cuts, []string{strings.Join(letters[:i], ""), strings.Join(letters[i:], "")})
		}
		for _, endpoint := range []api.Endpoint{api.Chat, api.Messages} {
			for _, pieces := range cuts {
				stream, path := textStream(endpoint, pieces)
				b := newFixture(t, send(stream))
				spec := b.request(endpoint, streamBody)
				spec.Resume = &attempt.Resume{Text: c.sent}
				r, sent := b.do(spec)
				want := attempt.Answered
				if c.want == "" {
					want = attempt.RequestUnfit
				}
				if got := strings.Join(collect(sent, path), ""); got != c.want || r.Verdict != want {
					t.Errorf("%s on %s, as %q: got %s and %q", name, endpoint, pieces, r.Verdict, got)
				}
			}
		}
	}
}

func TestConstrainedOutputIsNotContinued(t *testing.T) {
	for member, continued := range map[string]bool{
		`"grammar":"root ::= x"`: false, `"json_schema":{}`: false, `"guided_choice":["a"]`: false,
		`"structured_outputs":{"regex":"a"}`: false, `"response_format":{"type":"json_object"}`: false,
		`"grammar":""`: true, `"response_format":{"type":"text"}`: true, `"response_format":null`: true,
	} {
		b := newFixture(t, send(say("a"), cut))
		if r, _ := b.do(b.request(api.Chat, `{"stream":true,"messages":[],`+member+`}`)); (r.Resume != nil) != continued {
			t.Errorf("with %s: got %+v", member, r.Resume)
		}
	}
}

func TestPrefillTakesEachKindsForm(t *testing.T) {
	for kind, want := range map[string]string{
		"llamacpp": `/v1/chat/completions ["One"]`,
		"mistral":  `/v1/chat/completions ["One",true]`,
		"deepseek": `/beta/chat/completions ["One",true]`,
		"vllm":     `/v1/chat/completions ["One",true,false]`,
		"openai":   "", // is not asked
	} {
		b := newFixture(t, send(say(" two")+finish("stop")))
		b.target.Provider.Kind = kind
		spec := b.request(api.Chat, streamBody)
		spec.Resume = &attempt.Resume{Text: "One"}
		b.do(spec)
		var got string
		if len(b.received) > 0 {
			call := <-b.received
			got = call.URL.Path + " " + gjson.Get(call.body, "[messages.1.content,messages.1.prefix,continue_final_message,add_generation_prompt]").Raw
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}
