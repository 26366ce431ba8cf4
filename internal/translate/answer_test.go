package translate_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

func TestWhyAChatAnswerStopped(t *testing.T) {
	call, cutCall := chatCalls(chatCall("a", "read", "{}")), chatCalls(chatCall("a", "read", `{"path":"/et`))
	for name, c := range map[string]struct{ reason, message, want string }{
		"stop after calls is for the calls":  {"stop", call, "tool_calls"},
		"a call that is cut off is not run":  {"length", cutCall, "length"},
		"calls that never came":              {"tool_calls", assistant("Hi"), "stop"},
		"a word of the server's own":         {"eos", assistant("Hi"), "stop"},
		"the cap in Gemini's words":          {"MAX_TOKENS", assistant("Hi"), "length"},
		"a filter that says more":            {"content_filter: PROHIBITED_CONTENT", assistant("Hi"), "content_filter"},
		"the cap before there is any answer": {"length", assistant(""), "length"},
	} {
		for _, caller := range []api.Endpoint{messages, responses} {
			_, reply := write(t, caller, smallest[caller], generic(chat))
			plain := hear(t, caller, whole(t, reply, chat, chatAnswer(c.reason, c.message)))
			equal(t, name, plain.Stop, c.want)
			equal(t, name+", streamed", hearStream(t, caller, streamed(t, reply, chat, chatStream(c.reason, chunk(c.message))...)), plain)
		}
	}
}

func TestWhyAnAnswerOfMessagesStopped(t *testing.T) {
	for reason, want := range map[string]string{
		"tool_use": "tool_calls", "max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter",
	} {
		for _, caller := range []api.Endpoint{chat, responses} {
			_, reply := write(t, caller, smallest[caller], claude)
			equal(t, reason, hear(t, caller, whole(t, reply, messages, messagesAnswer(reason, toolUse("a", "read", "{}")))).Stop, want)
		}
	}
}

func TestASecondChoiceIsNotMixedIntoTheFirst(t *testing.T) {
	_, reply := write(t, messages, smallest[messages], generic(chat))
	second := `{"choices":[{"index":1,"delta":{"content":"No"},"finish_reason":"length"}]}`
	got := hearStream(t, messages, streamed(t, reply, chat, chatStream("stop", chunk(assistant("Yes")), second)...))
	equal(t, "text and stop", got.Text+" "+got.Stop, "Yes stop")
}

func TestCachedTokensCountOnce(t *testing.T) {
	_, reply := write(t, messages, smallest[messages], generic(chat))
	has(t, whole(t, reply, chat, chatAnswer("stop", assistant("Hi"))), "usage.[input_tokens,cache_read_input_tokens]", "[40,60]")

	_, reply = write(t, chat, smallest[chat], claude)
	has(t, whole(t, reply, messages, messagesAnswer("end_turn", textBlock("Hi"))), "usage.[prompt_tokens,total_tokens,prompt_tokens_details]",
		`[100,109,{"cached_tokens":60,"cache_write_tokens":10}]`)
}

func TestMessagesStartsWithAnEstimateAndEndsWithTheUsageThatCameLast(t *testing.T) {
	_, reply := write(t, messages, smallest[messages], generic(chat))
	events := list(eventsIn(t, streamed(t, reply, chat, chatStream("stop", chunk(assistant("Hi")))...))...)
	has(t, events, "0.message.usage.input_tokens", "77")
	has(t, events, `#(type=="message_delta")#.usage.[input_tokens,cache_read_input_tokens,output_tokens]`, "[[40,60,9]]")
}

func TestChatGetsAChunkOfUsageOnlyIfItAsks(t *testing.T) {
	_, reply := write(t, chat, request(chat, "", user("Hi")), claude)
	wire := streamed(t, reply, messages, messagesStream("end_turn", blockEvents(0, textBlock("Hi")))...)
	equal(t, "usage", strings.Contains(wire, "usage"), false)
}

func TestEachPieceIsPassedOnAsItComes(t *testing.T) {
	for _, caller := range []api.Endpoint{messages, responses} {
		_, reply := write(t, caller, smallest[caller], generic(chat))
		stream := reply.Stream(inputEstimate)
		for _, step := range [][2]string{
			{chunk(`{"reasoning_content":"piece1"}`), "piece1"},
			{chunk(`{"content":"piece2"}`), "piece2"},
			{callStart(0, "a", "first"), "first"},
			{callPiece(0, `{"piece3`), "piece3"},
			{callPiece(0, `":"piece4"}`), "piece4"},
			{callStart(1, "b", "second"), "second"},
		} {
			out, err := stream.Event(nil, sse.Event{Data: []byte(step[0])})
			must(t, err)
			if !strings.Contains(string(out), step[1]) {
				t.Errorf("%s gave %s", step[0], out)
			}
		}
	}
}

func TestAnEndlessAnswerIsStopped(t *testing.T) {
	_, reply := write(t, messages, smallest[messages], generic(chat))
	stream, megabyte := reply.Stream(inputEstimate), sse.Event{Data: []byte(chunk(`{"content":"` + strings.Repeat("x", 1<<20) + `"}`))}
	for range 33 {
		if _, err := stream.Event(nil, megabyte); err != nil {
			return
		}
	}
	t.Error("33 MB were kept")
}

func TestTooLongComesInTheWordsThatAgentsLookFor(t *testing.T) {
	const plain = "prompt is too long: 9000 tokens > 8192 maximum"
	const withCap = plain + "; input length and `max_tokens` exceed context limit: 5000 + 4000 > 8192"
	for said, want := range map[string]string{
		"This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.":                                                                                     plain,
		"This model's maximum context length is 8192 tokens. However, you requested 9000 tokens (5000 in the messages, 4000 in the completion).":                                                  withCap,
		"'max_tokens' or 'max_completion_tokens' is too large: 4000. This model's maximum context length is 8192 tokens and your request has 5000 input tokens (4000 > 8192 - 5000).":             withCap,
		"This model's maximum context length is 8192 tokens. However, you requested 4000 output tokens and your prompt contains at least 5000 input tokens, for a total of at least 9000 tokens.": withCap,
		"This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens (4500 of text input, 500 of tool input, 4000 in the output).":                            withCap,

		"Prompt contains 9000 tokens and 0 draft tokens, too large for model with 8192 maximum context length": plain,
		"This model's maximum prompt length is 8192 but the request contains 9000 tokens.":                     plain,
		"Your request exceeded model token limit: 8192 (requested: 9000)":                                      plain,
		"The context length is 8192, and the request has 12 images.":                                           "prompt is too long: The context length is 8192, and the request has 12 images.",
		"request (9000 tokens) exceeds the available context size (8192 tokens)":                               plain,
		"Your input exceeds the context window of this model.":                                                 "prompt is too long: Your input exceeds the context window of this model.",
	} {
		failure := translate.Failure{Status: 500, Message: said, TooLong: true}
		has(t, string(translate.Error(messages, failure)), "error", `{"type":"invalid_request_error","message":`+quote(want)+`}`)
		has(t, string(translate.Error(responses, failure)), "error.code", `"context_length_exceeded"`)
	}
}

func TestErrorsHaveTheCallersForm(t *testing.T) {
	failure := translate.Failure{Status: 429, Message: "Slow \"down\"", Code: "429"}
	has(t, string(translate.Error(messages, failure)), "@this", `{"type":"error","error":{"type":"rate_limit_error","message":"Slow \"down\""}}`)
	has(t, string(translate.Error(chat, failure)), "@this", `{"error":{"type":"rate_limit_error","message":"Slow \"down\"","param":null,"code":null}}`)
}

func TestAResponseHasTheMembersThatItsSchemaRequires(t *testing.T) {
	_, reply := write(t, responses, smallest[responses], generic(chat))
	answer := whole(t, reply, chat, chatAnswer("stop", assistant("Hi")))
	has(t, answer, "[error,incomplete_details,instructions,temperature,top_p,metadata,tools]", `[null,null,null,null,null,{},[]]`)
}
