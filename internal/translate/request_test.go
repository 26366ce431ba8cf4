package translate_test

import (
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
)

const cacheMark = `{"type":"ephemeral"}`

func markedBlock(words string) string {
	return `{"type":"text","text":` + quote(words) + `,"cache_control":` + cacheMark + `}`
}

func TestClaudeCodesBillingLineIsRemoved(t *testing.T) {
	for _, system := range []string{
		list(textBlock("x-anthropic-billing-header: cc_version=2; cch=1a2b;"), textBlock("Be brief.")),
		quote("x-anthropic-billing-header: cc_version=2; cch=3c4d;\nBe brief."),
	} {
		has(t, accepted(t, messages, request(messages, `"system":`+system+",", user("Hi")), gpt), "instructions", `"Be brief."`)
	}
}

func TestOnlyLeadingSystemMessagesMoveToTheFront(t *testing.T) {
	conversation := []string{`{"role":"system","content":"A"}`, `{"role":"developer","content":"B"}`, user("Hi"), `{"role":"developer","content":"C"}`}
	body := request(responses, "", conversation...)
	has(t, accepted(t, responses, body, gptChat), "messages.#.[role,content]", `[["system","A\n\nB"],["user","Hi"],["system","C"]]`)
	has(t, accepted(t, responses, body, deepSeek), "messages.#.[role,content]", `[["system","A\n\nB"],["user","Hi\n\nC"]]`)
	has(t, accepted(t, responses, body, claude), "[system.#.text,messages.0.content.#.text]", `[["A","B"],["Hi","C"]]`)
}

func TestCacheMarksGoOnlyWhereTheyAreTaken(t *testing.T) {
	body := request(messages, `"system":`+list(markedBlock("Be brief."))+",", blocks("user", markedBlock("Hi")))
	for _, to := range []translate.Target{gpt, gptChat, gemini, mistral} {
		equal(t, "a mark at "+to.Model, strings.Contains(accepted(t, messages, body, to), "cache_control"), false)
	}
	sent, _ := write(t, messages, body, at(chat, "openrouter", "anthropic/claude-sonnet-4.5"))
	has(t, sent, "cache_control", cacheMark)
}

func TestClaudeCachesUnlessTheCallerSaysWhatTo(t *testing.T) {
	const system = `{"role":"system","content":"Be brief."}`
	has(t, accepted(t, chat, request(chat, "", system, user("Hi")), claude), "[cache_control,system.0.cache_control]", list(cacheMark, cacheMark))

	sent := accepted(t, chat, request(chat, "", system, blocks("user", markedBlock("1"), markedBlock("2"), markedBlock("3"), markedBlock("4"), markedBlock("5"))), claude)
	has(t, sent, "[cache_control,system.0.cache_control]", "[]")
	has(t, sent, "messages.0.content.#(cache_control)#.text", `["2","3","4","5"]`)
}

func TestClaudeCachesUnaskedAtOpenRouter(t *testing.T) {
	for model, want := range map[string]string{"anthropic/claude-sonnet-4.5": cacheMark, "openai/gpt-5": ""} {
		sent, _ := write(t, responses, request(responses, "", user("Hi")), at(chat, "openrouter", model))
		has(t, sent, "cache_control", want)
	}
}

func TestTheCapSuitsTheModelAtAProviderOfNoKind(t *testing.T) {
	for model, field := range map[string]string{"gpt-5-nano": "max_completion_tokens", "o3": "max_completion_tokens", "llama": "max_tokens"} {
		sent, _ := write(t, messages, request(messages, "", user("Hi")), at(chat, "generic", model))
		has(t, sent, field, "8000")
	}
}

func TestALongUserIDIsHashed(t *testing.T) {
	of := func(session string) string {
		return request(messages, `"metadata":{"user_id":"user_`+strings.Repeat("0", 140)+session+`"},`, user("Hi"))
	}
	first, second := gjson.Get(accepted(t, messages, of("a"), gpt), "prompt_cache_key").Str, gjson.Get(accepted(t, messages, of("b"), gpt), "prompt_cache_key").Str
	equal(t, "length", len(first), 64)
	equal(t, "two sessions share a key", first == second, false)
	has(t, accepted(t, messages, of("a"), gemini), "prompt_cache_key", "")
}

func formatOf(schema string) string {
	return `"response_format":{"type":"json_schema","json_schema":{"name":"r","strict":true,"schema":` + schema + `}},`
}

func TestBoundsThatClaudeRefusesMoveIntoDescriptions(t *testing.T) {
	const schema = `{"type":"object","properties":{"minimum":{"type":"integer","minimum":1,"description":"Age."},"tags":{"type":"array","items":{"type":"string"},"maxItems":3}}}`
	has(t, accepted(t, chat, request(chat, formatOf(schema), user("Hi")), claude), "output_config.format.schema", `{"type":"object","additionalProperties":false,"properties":{
		"minimum":{"type":"integer","description":"Age.\n\nIt must also satisfy: minimum: 1"},
		"tags":{"type":"array","items":{"type":"string"},"description":"It must also satisfy: maxItems: 3"}}}`)
}

func TestJSONThatClaudeCannotEnforceComesThroughAToolAsText(t *testing.T) {
	const tree = `{"type":"object","properties":{"a":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"object","properties":{"a":{"$ref":"#/$defs/n"}}}}}`
	for _, format := range []string{formatOf(tree), `"response_format":{"type":"json_object"},`} {
		body := request(chat, format, user("Hi"))
		has(t, accepted(t, chat, body, claude), "[tool_choice.name,output_config]", `["json_answer"]`)
		_, reply := write(t, chat, body, claude)
		answer := whole(t, reply, messages, messagesAnswer("tool_use", toolUse("a", "json_answer", `{"a":{}}`)))
		has(t, answer, "choices.0.[message.content,message.tool_calls,finish_reason]", `["{\"a\":{}}","stop"]`)
	}
}

func TestImagesAndFilesCarryOver(t *testing.T) {
	for _, forms := range []map[api.Endpoint]string{
		{
			chat:      `{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0K"}}`,
			responses: `{"type":"input_image","image_url":"data:image/png;base64,iVBORw0K"}`,
			messages:  `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBORw0K"}}`,
		},
		{
			chat:      `{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}`,
			responses: `{"type":"input_image","image_url":"https://example.com/a.png"}`,
			messages:  `{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}`,
		},
		{
			chat:      `{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,JVBE"}}`,
			responses: `{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,JVBE"}`,
			messages:  `{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"JVBE"}}`,
		},
	} {
		for from, to := range directions {
			sent, _ := write(t, from, request(from, "", blocks("user", forms[from])), generic(to))
			has(t, strings.ReplaceAll(sent, `,"detail":"auto"`, ""), conversationIn[to]+".0.content.0", forms[to])
		}
	}
}

func TestOnlyAPDFMayBeNamedByAURLInFileData(t *testing.T) {
	with := func(url string) string {
		return request(chat, "", blocks("user", `{"type":"file","file":{"file_data":"`+url+`"}}`))
	}
	has(t, accepted(t, chat, with("https://example.com/a.pdf"), claude), "messages.0.content.0.source.url", `"https://example.com/a.pdf"`)
	refused(t, chat, with("https://example.com/a.mp4"), claude, "messages[0].content[0].file.file_data")
}

func TestClaudeIsToldAnImagesRealType(t *testing.T) {
	body := request(chat, "", blocks("user", `{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,iVBORw0K"}}`))
	has(t, accepted(t, chat, body, claude), "messages.0.content.0.source.media_type", `"image/png"`)
}

func TestWhatWouldChangeTheAnswerIsRefusedByName(t *testing.T) {
	hi := user("Hi")
	for _, c := range []struct {
		from              api.Endpoint
		settings, message string
		to                translate.Target
		field             string
	}{
		{chat, `"n":2,`, hi, claude, "n"},
		{chat, `"logprobs":true,`, hi, claude, "logprobs"},
		{chat, `"modalities":["text","audio"],`, hi, gpt, "modalities"},
		{chat, `"stop":"END",`, hi, gpt, "stop"},
		{chat, "", blocks("user", `{"type":"input_audio","input_audio":{"data":"AA==","format":"wav"}}`), claude, "messages[0].content[0].input_audio"},
		{chat, "", `{"role":"robot","content":"Hi"}`, claude, "messages[0]"},
		{responses, `"previous_response_id":"resp_1",`, hi, claude, "previous_response_id"},
		{responses, `"conversation":"conv_1",`, hi, gptChat, "conversation"},
		{responses, `"tools":[{"type":"web_search"}],`, hi, claude, "tools[0]"},
		{responses, readTool[responses] + `"tool_choice":{"type":"web_search"},`, hi, claude, "tool_choice"},
		{responses, "", `{"type":"item_reference","id":"msg_1"}`, claude, "input[0]"},
		{responses, "", blocks("user", `{"type":"input_file","file_id":"file-1"}`), claude, "input[0].content[0].file_id"},
		{responses, "", hi + "," + blocks("user", textBlock("Read:"), `{"type":"input_file","file_url":"https://example.com/a.pdf"}`), gptChat, "input[1].content[1].file_url"},
		{responses, "", `{"type":"function_call_output","call_id":"a","output":[{"type":"input_image","file_id":"file-1"}]}`, claude, "input[0].output[0].file_id"},
		{chat, "", blocks("user", `{"type":"image_url","image_url":{"url":"data:image/bmp;base64,Qk0="}}`), claude, "messages[0].content[0].image_url"},
		{messages, "", blocks("user", `{"type":"document","source":{"type":"url","url":"https://example.com/a.pdf"}}`), gptChat, "messages[0].content[0].source.url"},
		{messages, "", blocks("user", `{"type":"image","source":{"type":"file","file_id":"file_1"}}`), gpt, "messages[0].content[0].source.file_id"},
		{messages, `"stop_sequences":["1","2","3","4","5"],`, hi, generic(chat), "stop_sequences"},
		{messages, `"stop_sequences":["1"],`, hi, gptChat, "stop_sequences"},
		{messages, `"mcp_servers":[{"type":"url"}],`, hi, gpt, "mcp_servers"},
		{messages, "", blocks("user", `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBE"}}`), deepSeek, "messages[0].content[0].source"},
	} {
		refused(t, c.from, request(c.from, c.settings, c.message), c.to, c.field)
	}
}

func TestAnEmptyIDNamesNoStoredState(t *testing.T) {
	has(t, accepted(t, responses, request(responses, `"previous_response_id":"",`, user("Hi")), claude), "messages.#", "1")
	has(t, accepted(t, messages, request(messages, `"container":"",`, user("Hi")), gpt), "input.#", "1")
}

func TestHintsThatAreLeftOutAreNamed(t *testing.T) {
	body := request(chat, `"seed":1,"presence_penalty":0,"n":1,"logprobs":false,"store":true,"temperature":0.5,`, `{"role":"user","name":"ann","content":"Hi"}`)
	_, reply := write(t, chat, body, newClaude)
	equal(t, "left out", reply.LeftOut(), []string{"seed", "messages.name", "temperature"})
}

func TestAReplyLetsGoOfTheRequest(t *testing.T) {
	history := map[api.Endpoint][]string{
		chat:      {chatCalls(chatCall("a", "read", "{}")), chatResult("a", "ok")},
		responses: {functionCall("a", "read", "{}"), functionOutput("a", "ok")},
		messages:  {blocks("assistant", toolUse("a", "read", "{}")), blocks("user", toolResult("a", "ok"))},
	}
	for from, to := range directions {
		body := []byte(request(from, `"seed":1,"tool_choice":"auto",`+readTool[from], history[from]...))
		neutral, err := translate.Read(from, body)
		must(t, err)
		sent, reply, err := neutral.Write(generic(to))
		must(t, err)
		callers, providers := weak.Make(&body[0]), weak.Make(&sent[0])
		runtime.GC()
		equal(t, "a body is kept", callers.Value() != nil || providers.Value() != nil, false)
		runtime.KeepAlive(reply)
	}
}
