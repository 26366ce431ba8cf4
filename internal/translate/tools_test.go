package translate_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
)

var portableID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,40}$`)

func TestOddIDsAreRewrittenAlikeInCallAndResult(t *testing.T) {
	body := request(chat, readTool[chat], user("Hi"),
		chatCalls(chatCall("functions.read:0", "read", "{}"), chatCall("functions_read_0", "read", "{}"), chatCall("functions:read.0", "read", "{}")),
		chatResult("functions:read.0", "c"), chatResult("functions.read:0", "a"), chatResult("functions_read_0", "b"))
	sent := accepted(t, chat, body, claude)
	has(t, sent, "messages.2.content.#.tool_use_id", gjson.Get(sent, "messages.1.content.#.id").Raw)
	has(t, sent, "messages.2.content.#.content", `["a","b","c"]`)
	has(t, sent, "messages.1.content.1.id", `"functions_read_0"`)
	equal(t, "a second time", accepted(t, chat, body, claude), sent)
}

func TestAnswersHaveIDsThatEveryProviderTakes(t *testing.T) {
	for _, id := range []string{"functions.Bash:0", "", "call_1__thought__" + strings.Repeat("c2ln", 100)} {
		_, reply := write(t, messages, smallest[messages], generic(chat))
		plain := hear(t, messages, whole(t, reply, chat, chatAnswer("tool_calls", chatCalls(chatCall(id, "read", "{}")))))
		live := hearStream(t, messages, streamed(t, reply, chat, chatStream("tool_calls", callStart(0, id, "read"))...))
		equal(t, "portable: "+plain.Calls[0].ID, portableID.MatchString(plain.Calls[0].ID), true)
		equal(t, "in a stream", live.Calls, plain.Calls)
	}
}

func TestAnIDThatTheConversationHasIsReplaced(t *testing.T) {
	conversation, seen := []string{user("Hi")}, map[string]bool{}
	for range 4 {
		_, reply := write(t, messages, request(messages, readTool[messages], conversation...), generic(chat))
		id := hear(t, messages, whole(t, reply, chat, chatAnswer("tool_calls", chatCalls(chatCall("call_0", "read", "{}"))))).Calls[0].ID
		equal(t, "seen before: "+id, seen[id], false)
		seen[id] = true
		conversation = append(conversation, blocks("assistant", toolUse(id, "read", "{}")), blocks("user", toolResult(id, "ok")))
	}
}

func TestLongToolNamesAreShortenedAndRestored(t *testing.T) {
	first, second := "mcp__"+strings.Repeat("x", 70)+"_a", "mcp__"+strings.Repeat("x", 70)+"_b"
	settings := `"tools":[{"name":"` + first + `","input_schema":{}},{"name":"` + second + `","input_schema":{}}],"tool_choice":{"type":"tool","name":"` + second + `"},`
	body := request(messages, settings, user("Hi"), blocks("assistant", toolUse("a", second, "{}")), blocks("user", toolResult("a", "ok")))
	sent := accepted(t, messages, body, gptChat)
	short := gjson.Get(sent, "tools.1.function.name")
	has(t, sent, "tool_choice.function.name", short.Raw)
	has(t, sent, "messages.1.tool_calls.0.function.name", short.Raw)
	_, reply := write(t, messages, body, gptChat)
	has(t, whole(t, reply, chat, chatAnswer("tool_calls", chatCalls(chatCall("b", short.Str, "{}")))), "content.0.name", quote(second))
}

func TestStreamedCallsOfChatAreToldApart(t *testing.T) {
	one, two := heardCall{"a", "read", `{"p":1}`}, heardCall{"b", "read", `{"p":2}`}
	for name, c := range map[string]struct {
		chunks []string
		want   []heardCall
	}{
		"interleaved arguments": {
			[]string{callStart(0, "a", "read"), callStart(1, "b", "read"), callPiece(1, `{"p"`), callPiece(0, `{"p"`), callPiece(1, `:2}`), callPiece(0, `:1}`)},
			[]heardCall{one, two},
		},
		"a newline between calls": {
			[]string{callStart(0, "a", "read"), callPiece(0, `{"p":1}`), chunk(`{"content":"\n"}`), callStart(1, "b", "read"), callPiece(1, `{"p":2}`)},
			[]heardCall{one, two},
		},
		"text amid arguments": {
			[]string{callStart(0, "a", "read"), callPiece(0, `{"p"`), chunk(`{"content":"Wait."}`), callPiece(0, `:1}`)},
			[]heardCall{one},
		},
		"no index": {
			[]string{callChunk(chatCall("a", "read", `{"p"`)), callChunk(`{"function":{"arguments":":1}"}}`), callChunk(chatCall("b", "read", `{"p":2}`))},
			[]heardCall{one, two},
		},
		"one index for all": {
			[]string{callStart(0, "a", "read"), callPiece(0, `{"p":1}`), callStart(0, "b", "read"), callPiece(0, `{"p":2}`)},
			[]heardCall{one, two},
		},
		"indexes from one": {[]string{callStart(1, "a", "read"), callPiece(1, `{"p":1}`)}, []heardCall{one}},
		"the id and name in every delta": {
			[]string{callChunk(chatCall("a", "read", `{"p"`)), callChunk(chatCall("a", "read", `:1}`))},
			[]heardCall{one},
		},
		"the name after the arguments": {
			[]string{callChunk(`{"index":0,"id":"a","function":{"arguments":"{\"p\":1}"}}`), callChunk(`{"index":0,"function":{"name":"read"}}`)},
			[]heardCall{one},
		},
		"a new id in every delta": {
			[]string{callStart(0, "a", "read"), callChunk(chatCall("x", "read", `{"p"`)), callChunk(chatCall("y", "read", `:1}`))},
			[]heardCall{one},
		},
		"each id before its name, and no index": {
			[]string{callChunk(`{"id":"a"}`), callChunk(chatCall("", "read", `{"p":1}`)), callChunk(`{"id":"b"}`), callChunk(chatCall("", "read", "")), callChunk(chatCall("", "", `{"p":2}`))},
			[]heardCall{one, two},
		},
		"interleaved with ids alone": {
			[]string{callChunk(chatCall("a", "read", `{"p"`)), callChunk(chatCall("b", "read", `{"p"`)), callChunk(chatCall("a", "", `:1}`)), callChunk(chatCall("b", "", `:2}`))},
			[]heardCall{one, two},
		},
		"the whole call once more": {
			[]string{callStart(0, "a", "read"), callPiece(0, `{"p":1}`), callChunk(chatCall("a", "read", `{"p":1}`))},
			[]heardCall{one},
		},
		"the name in pieces":             {[]string{callStart(0, "a", "re"), callStart(0, "", "ad"), callPiece(0, `{"p":1}`)}, []heardCall{one}},
		"a made-up name that starts one": {[]string{callStart(0, "a", "re")}, []heardCall{{"a", "re", "{}"}}},
		"no arguments, and one index":    {[]string{callStart(0, "a", "read"), callStart(0, "b", "read"), callPiece(0, `{"p":2}`)}, []heardCall{{"a", "read", "{}"}, two}},
		"arguments as an object":         {[]string{callChunk(`{"index":0,"id":"a","function":{"name":"read","arguments":{"p":1}}}`)}, []heardCall{one}},
		"no arguments":                   {[]string{callStart(0, "a", "read"), callStart(1, "b", "read"), callPiece(1, `{"p":2}`)}, []heardCall{{"a", "read", "{}"}, two}},
	} {
		for _, caller := range []api.Endpoint{messages, responses} {
			_, reply := write(t, caller, request(caller, readTool[caller], user("Hi")), generic(chat))
			equal(t, name, hearStream(t, caller, streamed(t, reply, chat, chatStream("tool_calls", c.chunks...)...)).Calls, c.want)
		}
	}
}

func TestAnotherToolsNameStartsACallThatHasNoID(t *testing.T) {
	_, reply := write(t, messages, request(messages, readTool[messages], user("Hi")), generic(chat))
	events := chatStream("stop", callStart(0, "", "list"), callChunk(chatCall("", "read", `{"p":1}`)))
	var got []string
	for _, c := range hearStream(t, messages, streamed(t, reply, chat, events...)).Calls {
		got = append(got, c.Name+c.Arguments)
	}
	equal(t, "calls", got, []string{"list{}", `read{"p":1}`})
}

func TestWhatAStreamOfResponsesLeavesToItsEndIsKept(t *testing.T) {
	call := functionCall("a", "read", `{"p":1}`)
	said := `{"type":"message","content":[{"type":"output_text","text":"Hi"}]}`
	delta := `{"type":"response.output_text.delta","output_index":0,"delta":"Hi"}`
	opened := `{"type":"response.output_item.added","output_index":1,"item":` + functionCall("a", "read", "") + `}`
	piece := `{"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"p\""}`
	closed := `{"type":"response.function_call_arguments.done","output_index":1,"arguments":"{\"p\":1}"}`
	for name, events := range map[string][]string{
		"the text has no delta":    {responseCreated, `{"type":"response.output_item.added","output_index":0,"item":{"type":"message"}}`, responseCompleted(said, call)},
		"a delta is missing":       {responseCreated, delta, opened, piece, responseCompleted(said, call)},
		"the arguments come whole": {responseCreated, delta, opened, closed, responseCompleted()},
		"the arguments come twice": {responseCreated, delta, opened, closed, responseCompleted(said, call)},
		"all is in the last event": {responseCreated, responseCompleted(said, call)},
		"only text is streamed":    {responseCreated, delta, responseCompleted(said, call)},
		"the call is never done":   {responseCreated, delta, opened, responseCompleted(said, call)},
		"the last event is empty":  {responseCreated, delta, `{"type":"response.output_item.done","output_index":1,"item":` + call + `}`, responseCompleted()},
	} {
		_, reply := write(t, chat, smallest[chat], generic(responses))
		equal(t, name, hearStream(t, chat, streamed(t, reply, responses, events...)),
			heard{Text: "Hi", Calls: []heardCall{{"a", "read", `{"p":1}`}}, Stop: "tool_calls", Input: 100, Cached: 60, Output: 9})
	}
}

func TestChatCountsCallsFromZero(t *testing.T) {
	_, reply := write(t, chat, smallest[chat], claude)
	wire := streamed(t, reply, messages, messagesStream("tool_use",
		blockEvents(0, textBlock("On it.")),
		blockEvents(1, toolUse("a", "read", "{}"), `{"type":"input_json_delta","partial_json":""}`),
		blockEvents(2, toolUse("b", "read", "{}"), `{"type":"input_json_delta","partial_json":"{\"p\":1}"}`))...)
	events := eventsIn(t, wire)
	has(t, list(events[:len(events)-1]...), "#.choices.0.delta.tool_calls.0.index", "[0,0,1,1]")
	equal(t, "calls", hearStream(t, chat, wire).Calls, []heardCall{{"a", "read", "{}"}, {"b", "read", `{"p":1}`}})
}

func TestArgumentsReachMessagesAsAnObject(t *testing.T) {
	for given, want := range map[string]string{"": "{}", "null": "{}", "[1]": `{"arguments":"[1]"}`, "ls -l": `{"arguments":"ls -l"}`} {
		_, reply := write(t, messages, smallest[messages], generic(chat))
		has(t, whole(t, reply, chat, chatAnswer("tool_calls", chatCalls(chatCall("a", "read", given)))), "content.0.input", want)
		wire := streamed(t, reply, chat, chatStream("tool_calls", callStart(0, "a", "read"), callPiece(0, given))...)
		equal(t, "streamed", hearStream(t, messages, wire).Calls, []heardCall{{"a", "read", want}})
	}
}

func TestBrokenArgumentsInTheHistoryAreWrapped(t *testing.T) {
	body := request(responses, readTool[responses], user("Hi"),
		functionCall("a", "read", `{"path":"/et`), functionCall("b", "read", ""), functionOutput("a", "?"), functionOutput("b", "ok"))
	has(t, accepted(t, responses, body, claude), "messages.1.content.#.input", `[{"arguments":"{\"path\":\"/et"},{}]`)
	has(t, accepted(t, responses, body, gptChat), "messages.1.tool_calls.#.function.arguments", list(quote(`{"arguments":"{\"path\":\"/et"}`), `"{}"`))
}

func TestImagesOfResultsFollowAllResultsInChat(t *testing.T) {
	const shot = `{"type":"tool_result","tool_use_id":"a","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBORw0K"}}]}`
	body := request(messages, readTool[messages], user("Hi"),
		blocks("assistant", toolUse("a", "read", "{}"), toolUse("b", "read", "{}")), blocks("user", shot, toolResult("b", "ok")))
	sent := accepted(t, messages, body, gptChat)
	has(t, sent, "messages.#.role", `["user","assistant","tool","tool","user"]`)
	has(t, sent, "messages.2.content", `"(the result is attached to the next message)"`)
	has(t, sent, "messages.4.content", `[{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0K"}}]`)
	has(t, accepted(t, messages, body, gpt), "input.3.output.0.image_url", `"data:image/png;base64,iVBORw0K"`)
}

func TestATurnIsOneMessageInChat(t *testing.T) {
	for from, conversation := range map[api.Endpoint][]string{
		messages: {
			user("Hi"), blocks("assistant", textBlock("One."), toolUse("a", "read", "{}"), textBlock("Two."), toolUse("b", "read", "{}")),
			blocks("user", toolResult("a", "ok"), toolResult("b", "ok")),
		},
		responses: {
			user("Hi"), `{"type":"reasoning","summary":[]}`, assistant("One."), functionCall("a", "read", "{}"), assistant("Two."), functionCall("b", "read", "{}"),
			functionOutput("a", "ok"), functionOutput("b", "ok"),
		},
	} {
		sent := accepted(t, from, request(from, readTool[from], conversation...), gptChat)
		has(t, sent, "messages.#.role", `["user","assistant","tool","tool"]`)
		has(t, sent, "messages.1.content", `"One.\n\nTwo."`)
	}
}

func TestBlankTextNeverReachesMessages(t *testing.T) {
	sent := accepted(t, chat, request(chat, readTool[chat], `{"role":"system","content":""}`, user("Hi"), assistant(" \n"), user(""),
		chatCalls(chatCall("a", "read", "{}")), chatResult("a", ""), assistant("Done."), user("\t")), claude)
	has(t, sent, "system", "")
	has(t, sent, "messages.#.content.#.type", `[["text"],["tool_use"],["tool_result"],["text"],["text"]]`)

	_, reply := write(t, messages, smallest[messages], generic(chat))
	answer := chatAnswer("tool_calls", `{"content":"\n\n","tool_calls":[`+chatCall("a", "read", "{}")+`]}`)
	has(t, whole(t, reply, chat, answer), "content.#.type", `["tool_use"]`)
}

func TestEveryCallHasOneResult(t *testing.T) {
	body := request(chat, readTool[chat], chatResult("trimmed", "old"), chatCalls(chatCall("a", "read", "{}")), user("Stop that."))
	sent := accepted(t, chat, body, claude)
	has(t, sent, "messages.0.content.#.text", `["The result of an earlier tool call:","old"]`)
	has(t, sent, "messages.2.content", `[{"type":"tool_result","tool_use_id":"a","content":"(the call gave no result)"},{"type":"text","text":"Stop that."}]`)
}

func TestAFailedResultSaysSo(t *testing.T) {
	body := request(messages, readTool[messages], user("Hi"), blocks("assistant", toolUse("a", "read", "{}")),
		blocks("user", `{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"no such file"}`))
	has(t, accepted(t, messages, body, gptChat), "messages.2.content", `"Error: no such file"`)
	has(t, accepted(t, messages, body, gpt), "input.2.output", `"Error: no such file"`)
}

func TestNamespacedToolsAreFlattenedAndRestored(t *testing.T) {
	const tools = `"tools":[{"type":"namespace","name":"mcp__git","tools":[{"type":"function","name":"log"}]}`
	body := request(responses, tools+"],", user("Hi"), `{"type":"function_call","call_id":"a","namespace":"mcp__git","name":"log","arguments":"{}"}`, functionOutput("a", "ok"))
	sent, reply := write(t, responses, body, generic(chat))
	has(t, sent, "[tools.0.function.name,messages.1.tool_calls.0.function.name]", `["mcp__git__log","mcp__git__log"]`)
	has(t, whole(t, reply, chat, chatAnswer("tool_calls", chatCalls(chatCall("b", "mcp__git__log", "{}")))), "output.0.[namespace,name]", `["mcp__git","log"]`)

	refused(t, responses, request(responses, tools+`,{"type":"function","name":"mcp__git__log"}],`, user("Hi")), generic(chat), "tools[1]")
}

const patchTool = `"tools":[{"type":"custom","name":"apply_patch","format":{"type":"grammar","syntax":"lark","definition":"start: patch"}}],`

func TestACustomToolIsAFunctionOfOneString(t *testing.T) {
	body := request(responses, patchTool, user("Hi"),
		`{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"*** \"A\"\n"}`, `{"type":"custom_tool_call_output","call_id":"a","output":"ok"}`)
	sent := accepted(t, responses, body, claude)
	has(t, sent, "tools.0.[description,input_schema.required]", `["The input must follow this grammar:\nstart: patch",["input"]]`)
	has(t, sent, "messages.1.content.0.input", `{"input":"*** \"A\"\n"}`)

	_, reply := write(t, responses, body, generic(chat))
	for arguments, want := range map[string]string{
		`{ "input": "a\"\\\n\u00e9\ud83d\ude00é" }`: "a\"\\\né😀é",
		`{"why":"x","input":"late"}`:                "late",
		"{\"input\":\"raw\nline \\d\"}":             "raw\nline \\d",
		"*** no JSON":                               "*** no JSON",
	} {
		has(t, whole(t, reply, chat, chatAnswer("tool_calls", chatCalls(chatCall("b", "apply_patch", arguments)))), "output.0.[type,input]", list(`"custom_tool_call"`, quote(want)))
		chunks := []string{callStart(0, "b", "apply_patch")}
		for _, letter := range arguments {
			chunks = append(chunks, callPiece(0, string(letter)))
		}
		got := hearStream(t, responses, streamed(t, reply, chat, chatStream("tool_calls", chunks...)...))
		equal(t, "letter by letter", got.Calls, []heardCall{customCall("b", "apply_patch", want)})
	}
}

func TestToolsThatOnlyOneProviderHasAreLeftOutAndNamed(t *testing.T) {
	const tools = `"tools":[{"type":"local_shell"},{"type":"web_search"},{"type":"not yet\ninvented"},{"type":"function","name":"read"}],"tool_choice":{"type":"local_shell"},`
	sent, reply := write(t, responses, request(responses, tools, user("Hi")), generic(chat))
	has(t, sent, "tools.#.function.name", `["read"]`)
	has(t, sent, "tool_choice", "")
	equal(t, "left out", reply.LeftOut(), []string{"tools.local_shell", "tools.web_search", "tools.not_yet_ninvented", "tool_choice"})
}

func TestEachItemOfResponsesHasAllItsEvents(t *testing.T) {
	_, reply := write(t, responses, smallest[responses], generic(chat))
	wire := streamed(t, reply, chat, chatStream("tool_calls", chunk(`{"content":"Hi"}`), callChunk(chatCall("a", "read", "{}")))...)
	has(t, list(eventsIn(t, wire)...), "#.type", `["response.created","response.in_progress",
		"response.output_item.added","response.content_part.added","response.output_text.delta","response.output_text.done","response.content_part.done","response.output_item.done",
		"response.output_item.added","response.function_call_arguments.delta","response.function_call_arguments.done","response.output_item.done","response.completed"]`)
}

func TestOddSchemasOfToolsAreAccepted(t *testing.T) {
	for _, schema := range []string{
		`{}`, `{"type":"object"}`, `{"type":"object","properties":{"a":{"type":"array"}}}`,
		`{"anyOf":[{"type":"object","properties":{"a":{"type":"string"}}},{"type":"object","properties":{"b":{"type":"string"}}}]}`,
	} {
		for _, to := range []translate.Target{claude, gptChat} {
			accepted(t, responses, request(responses, `"tools":[{"type":"function","name":"read","parameters":`+schema+`}],`, user("Hi")), to)
		}
	}
}

func TestToolChoiceCarriesOver(t *testing.T) {
	for _, forms := range []map[api.Endpoint]string{
		{chat: `"auto"`, responses: `"auto"`, messages: `{"type":"auto"}`},
		{chat: `"none"`, responses: `"none"`, messages: `{"type":"none"}`},
		{chat: `"required"`, responses: `"required"`, messages: `{"type":"any"}`},
		{chat: `{"type":"function","function":{"name":"read"}}`, responses: `{"type":"function","name":"read"}`, messages: `{"type":"tool","name":"read"}`},
	} {
		for from, to := range directions {
			sent, _ := write(t, from, request(from, readTool[from]+`"tool_choice":`+forms[from]+",", user("Hi")), generic(to))
			has(t, sent, "tool_choice", forms[to])
		}
	}
	has(t, accepted(t, chat, request(chat, readTool[chat]+`"parallel_tool_calls":false,`, user("Hi")), claude), "tool_choice.disable_parallel_tool_use", "true")
	has(t, accepted(t, messages, request(messages, readTool[messages]+`"tool_choice":{"type":"auto","disable_parallel_tool_use":true},`, user("Hi")), gpt), "parallel_tool_calls", "false")
}

func TestAChoiceThatClaudeRefusesIsAskedForInWords(t *testing.T) {
	body := request(chat, readTool[chat]+`"tool_choice":"required","reasoning_effort":"high",`, user("Hi"))
	sent, reply := write(t, chat, body, at(messages, "anthropic", "claude-opus-5-5"))
	has(t, sent, "[tool_choice.type,system.0.text]", `["auto","You must answer by calling one of your tools."]`)
	equal(t, "left out", reply.LeftOut(), []string{"tool_choice"})

	sent = accepted(t, chat, body, claude) // which can be forced, but not while it thinks
	has(t, sent, "[tool_choice.type,thinking]", `["any"]`)
}
