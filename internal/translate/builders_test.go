package translate_test

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/api"
)

// Short ways to write what callers and providers send.

func list(elements ...string) string { return "[" + strings.Join(elements, ",") + "]" }

// request returns a body with a conversation. Each member of settings is followed by a comma.
func request(e api.Endpoint, settings string, conversation ...string) string {
	opening := map[api.Endpoint]string{chat: `"messages":`, responses: `"input":`, messages: `"max_tokens":8000,"messages":`}[e]
	return "{" + settings + opening + list(conversation...) + "}"
}

// user and assistant are messages that all three APIs take.
func user(words string) string      { return `{"role":"user","content":` + quote(words) + `}` }
func assistant(words string) string { return `{"role":"assistant","content":` + quote(words) + `}` }

func blocks(role string, content ...string) string {
	return fmt.Sprintf(`{"role":%q,"content":%s}`, role, list(content...))
}

func textBlock(words string) string { return `{"type":"text","text":` + quote(words) + `}` }

func toolUse(id, name, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, name, input)
}

func toolResult(id, words string) string {
	return fmt.Sprintf(`{"type":"tool_result","tool_use_id":%q,"content":%s}`, id, quote(words))
}

func chatCall(id, name, arguments string) string {
	return fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}`, id, name, quote(arguments))
}

func chatCalls(calls ...string) string {
	return `{"role":"assistant","content":"","tool_calls":` + list(calls...) + `}`
}

func chatResult(id, words string) string {
	return fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%s}`, id, quote(words))
}

func functionCall(id, name, arguments string) string {
	return fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, id, name, quote(arguments))
}

func functionOutput(id, words string) string {
	return fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":%s}`, id, quote(words))
}

const chatUsage = `"usage":{"prompt_tokens":100,"completion_tokens":9,"total_tokens":109,"prompt_tokens_details":{"cached_tokens":60}}`

func chatAnswer(finishReason, message string) string {
	return fmt.Sprintf(`{"choices":[{"index":0,"message":%s,"finish_reason":%q}],%s}`, message, finishReason, chatUsage)
}

func chunk(delta string) string { return `{"choices":[{"index":0,"delta":` + delta + `}]}` }

func callChunk(call string) string { return chunk(`{"tool_calls":[` + call + `]}`) }

func callStart(index int, id, name string) string {
	return callChunk(fmt.Sprintf(`{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":""}}`, index, id, name))
}

func callPiece(index int, arguments string) string {
	return callChunk(fmt.Sprintf(`{"index":%d,"function":{"arguments":%s}}`, index, quote(arguments)))
}

// chatStream adds the ending, in which the usage follows the reason.
func chatStream(finishReason string, chunks ...string) []string {
	ending := fmt.Sprintf(`{"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`, finishReason)
	return append(chunks, ending, `{"choices":[],`+chatUsage+`}`, "[DONE]")
}

const messagesUsage = `"usage":{"input_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":10,"output_tokens":9}`

func messagesAnswer(stopReason string, content ...string) string {
	return fmt.Sprintf(`{"type":"message","role":"assistant","content":%s,"stop_reason":%q,%s}`, list(content...), stopReason, messagesUsage)
}

const messageStart = `{"type":"message_start","message":{"type":"message","role":"assistant","content":[],` + messagesUsage + `}}`

// blockEvents returns the events of one block of Messages.
func blockEvents(index int, start string, deltas ...string) []string {
	events := []string{fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, start)}
	for _, delta := range deltas {
		events = append(events, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, index, delta))
	}
	return append(events, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
}

func messagesStream(stopReason string, eventsOfBlocks ...[]string) []string {
	events := []string{messageStart}
	for _, more := range eventsOfBlocks {
		events = append(events, more...)
	}
	return append(events, fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q},"usage":{"output_tokens":9}}`, stopReason), `{"type":"message_stop"}`)
}

func responsesAnswer(items ...string) string {
	return `{"object":"response","status":"completed","output":` + list(items...) +
		`,"usage":{"input_tokens":100,"output_tokens":9,"total_tokens":109,"input_tokens_details":{"cached_tokens":60}}}`
}

const responseCreated = `{"type":"response.created","response":{"status":"in_progress","output":[]}}`

func responseCompleted(items ...string) string {
	return `{"type":"response.completed","response":` + responsesAnswer(items...) + `}`
}

// readTool offers one function, in each API's form.
var readTool = map[api.Endpoint]string{
	chat:      `"tools":[{"type":"function","function":{"name":"read","parameters":{"type":"object","properties":{}}}}],`,
	responses: `"tools":[{"type":"function","name":"read","parameters":{"type":"object","properties":{}}}],`,
	messages:  `"tools":[{"name":"read","input_schema":{"type":"object","properties":{}}}],`,
}

var conversationIn = map[api.Endpoint]string{chat: "messages", responses: "input", messages: "messages"}
