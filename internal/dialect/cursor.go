package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
)

// responsesOnly is the fields that chat refuses, or that are translated to others.
var responsesOnly = []string{
	"input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text", "max_output_tokens",
	"stream_options", "include_usage", "include", "store", "metadata", "truncation", "background", "max_tool_calls",
	"top_logprobs", "prompt_cache_retention", "context_management", "client_metadata",
	"previous_response_id", "conversation", "prompt",
}

// translateToChat rewrites a Responses body, as Cursor's agent mode posts to the chat route, as a chat body.
func translateToChat(o *outline, body []byte) ([]byte, *apierror.Problem) {
	for _, f := range responsesShape.recalls {
		if o.has(f) {
			return nil, invalid("%q cannot be used on the chat route; send the whole conversation, or post to /v1/responses.", f)
		}
	}
	from := gjson.ParseBytes(body)
	conversation, problem := translateInput(from.Get("instructions").Str, from.Get("input"))
	if problem != nil {
		return nil, problem
	}
	to := rawObject{}
	for key, value := range from.ForEach {
		if !slices.Contains(responsesOnly, key.Str) {
			to.put(key.Str, value)
		}
	}
	to["messages"] = encode(conversation)
	if tools := translateTools(from.Get("tools")); len(tools) > 0 {
		to["tools"] = encode(tools)
		to.put("parallel_tool_calls", from.Get("parallel_tool_calls"))
		to.put("tool_choice", translateToolChoice(from.Get("tool_choice")))
	}
	to.put("max_completion_tokens", from.Get("max_output_tokens"))
	to.put("reasoning_effort", from.Get("reasoning.effort"))
	to.put("verbosity", from.Get("text.verbosity"))
	to.put("response_format", translateFormat(from.Get("text.format")))
	if from.Get("stream").Bool() && (from.Get("stream_options.include_usage").Bool() || from.Get("include_usage").Bool()) {
		to["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	return wrapCustomCalls(to.join()), nil
}

// rawObject is a JSON object whose values are passed on unread.
type rawObject map[string]json.RawMessage

func (o rawObject) put(key string, value gjson.Result) {
	if value.Type != gjson.Null {
		o[key] = json.RawMessage(value.Raw)
	}
}

func (o rawObject) join() []byte {
	var members [][]byte
	for _, key := range slices.Sorted(maps.Keys(o)) {
		members = append(members, slices.Concat(encode(key), []byte(":"), o[key]))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// pick returns those of an object's members that are named and not null.
func pick(from gjson.Result, keys ...string) rawObject {
	picked := rawObject{}
	for _, key := range keys {
		picked.put(key, from.Get(key))
	}
	return picked
}

// tagged returns {"type": kind, kind: value}, which is how chat nests what Responses keeps flat.
func tagged(kind string, value json.RawMessage) json.RawMessage {
	return json.RawMessage(`{"type":"` + kind + `","` + kind + `":` + string(value) + `}`)
}

type chatMessage struct {
	Role       string          `json:"role"`
	Content    json.RawMessage `json:"content"`
	ToolCalls  []chatToolCall  `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`

	afterCalls []string // text between the calls and their results, which must join Content
}

type chatToolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// history builds chat messages from input items.
type history struct {
	messages []chatMessage
	// attachments came in tool results, which in chat hold only text. They follow
	// the last result, since nothing may come between a call and its results.
	attachments []json.RawMessage
}

func translateInput(instructions string, input gjson.Result) ([]chatMessage, *apierror.Problem) {
	h := history{messages: []chatMessage{}}
	if instructions != "" {
		h.add(chatMessage{Role: "system", Content: encode(instructions)})
	}
	if input.Type == gjson.String {
		return append(h.messages, chatMessage{Role: "user", Content: encode(input.Str)}), nil
	}
	if !input.IsArray() {
		return nil, invalid(`"input" must be a string or an array.`)
	}
	for i, item := range input.Array() {
		switch kind := cmp.Or(item.Get("type").Str, "message"); kind {
		case "message":
			if item.Get("role").Str == "" {
				return nil, invalid(`input[%d] must be an object with a "role" or a "type".`, i)
			}
			h.addMessage(item)
		case "function_call":
			arguments := item.Get("arguments").String()
			h.addCall(item, cmp.Or(arguments, "{}"))
		case "custom_tool_call":
			h.addCall(item, customArguments(item.Get("input").Str))
		case "function_call_output", "custom_tool_call_output":
			h.addResult(item)
		case "item_reference":
			return nil, invalid("input[%d] refers to a stored item, which the chat route cannot fetch; send the item itself.", i)
		default: // reasoning and the provider's own tools have no form in chat
		}
	}
	h.flush()
	for i, m := range h.messages {
		if len(m.afterCalls) > 0 {
			h.messages[i].Content = encode(gjson.ParseBytes(m.Content).Str + strings.Join(m.afterCalls, "\n"))
		}
	}
	return h.messages, nil
}

func (h *history) add(m chatMessage) {
	if m.Role != "tool" {
		h.flush()
	}
	h.messages = append(h.messages, m)
}

func (h *history) flush() {
	if len(h.attachments) > 0 {
		h.messages = append(h.messages, chatMessage{Role: "user", Content: encode(h.attachments)})
		h.attachments = nil
	}
}

// assistantTurn returns the last message, if it is the assistant's.
func (h *history) assistantTurn() *chatMessage {
	if n := len(h.messages); n > 0 && h.messages[n-1].Role == "assistant" {
		return &h.messages[n-1]
	}
	return nil
}

func (h *history) addMessage(item gjson.Result) {
	role := item.Get("role").Str
	if role == "developer" {
		role = "system" // which every provider knows
	}
	c := translateContent(item.Get("content"))
	if turn := h.assistantTurn(); role == "assistant" && turn != nil && len(turn.ToolCalls) > 0 {
		turn.afterCalls = append(turn.afterCalls, c.texts...)
		return
	}
	m := chatMessage{Role: role, Content: encode(c.text()), ToolCallID: item.Get("tool_call_id").Str}
	if role == "user" && len(c.attachments) > 0 {
		m.Content = encode(c.parts)
	}
	h.add(m)
	for _, call := range item.Get("tool_calls").Array() { // a message that is already in chat's form
		h.addCall(gjson.Parse(with(call.Get("function"), "call_id", cmp.Or(call.Get("id").Raw, `""`))), call.Get("function.arguments").String())
	}
}

// addCall adds to the assistant's turn, since chat wants parallel calls in one message.
func (h *history) addCall(item gjson.Result, arguments string) {
	call := chatToolCall{ID: cmp.Or(item.Get("call_id").Str, item.Get("id").Str), Type: "function"}
	call.Function.Name, call.Function.Arguments = item.Get("name").Str, arguments
	if h.assistantTurn() == nil {
		h.add(chatMessage{Role: "assistant"})
	}
	turn := h.assistantTurn()
	turn.ToolCalls = append(turn.ToolCalls, call)
}

func (h *history) addResult(item gjson.Result) {
	c := translateContent(item.Get("output"))
	h.add(chatMessage{Role: "tool", Content: encode(c.text()), ToolCallID: item.Get("call_id").Str})
	h.attachments = append(h.attachments, c.attachments...)
}

// content is a message's content: all its parts in chat's form, and the same sorted by kind.
type content struct {
	parts       []json.RawMessage
	texts       []string
	attachments []json.RawMessage
}

func (c *content) text() string { return strings.Join(c.texts, "\n") }

func translateContent(from gjson.Result) content {
	if !from.IsArray() {
		return content{texts: []string{from.String()}}
	}
	var c content
	for _, part := range from.Array() {
		if attachment := translateAttachment(part); attachment != nil {
			c.parts, c.attachments = append(c.parts, attachment), append(c.attachments, attachment)
		} else if written := cmp.Or(part.Str, part.Get("text").Str, part.Get("refusal").Str); written != "" {
			c.parts, c.texts = append(c.parts, tagged("text", encode(written))), append(c.texts, written)
		}
	}
	return c
}

func translateAttachment(part gjson.Result) json.RawMessage {
	switch part.Get("type").Str {
	case "input_image":
		if part.Get("image_url").Type == gjson.Null {
			return tagged("file", pick(part, "file_id").join())
		}
		image := rawObject{}
		image.put("url", part.Get("image_url"))
		image.put("url", part.Get("image_url.url"))
		if detail := part.Get("detail"); detail.Str != "original" { // which only Responses has
			image.put("detail", detail)
		}
		return tagged("image_url", image.join())
	case "input_file":
		return tagged("file", pick(part, "file_id", "file_data", "file_url", "filename").join())
	case "image_url", "file", "input_audio":
		return json.RawMessage(part.Raw)
	default:
		return nil
	}
}

func translateFormat(format gjson.Result) gjson.Result {
	switch format.Get("type").Str {
	case "json_schema":
		return gjson.ParseBytes(tagged("json_schema", pick(format, "name", "description", "schema", "strict").join()))
	case "json_object":
		return format
	default:
		return gjson.Result{}
	}
}
