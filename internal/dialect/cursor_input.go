package dialect

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
)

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

// chatHistory builds chat messages from input items.
type chatHistory struct {
	messages []chatMessage
	// attachments came in tool results, which in chat hold only text. They follow
	// the last result, since nothing may come between a call and its results.
	attachments []json.RawMessage
}

func translateInput(instructions string, input gjson.Result) ([]chatMessage, *apierror.Problem) {
	h := chatHistory{messages: []chatMessage{}}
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

func (h *chatHistory) add(m chatMessage) {
	if m.Role != "tool" {
		h.flush()
	}
	h.messages = append(h.messages, m)
}

func (h *chatHistory) flush() {
	if len(h.attachments) > 0 {
		h.messages = append(h.messages, chatMessage{Role: "user", Content: encode(h.attachments)})
		h.attachments = nil
	}
}

// assistantTurn returns the last message, if it is the assistant's.
func (h *chatHistory) assistantTurn() *chatMessage {
	if n := len(h.messages); n > 0 && h.messages[n-1].Role == "assistant" {
		return &h.messages[n-1]
	}
	return nil
}

func (h *chatHistory) addMessage(item gjson.Result) {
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
		h.addCall(gjson.Parse(withMember(call.Get("function"), "call_id", cmp.Or(call.Get("id").Raw, `""`))), call.Get("function.arguments").String())
	}
}

// addCall adds to the assistant's turn, since chat wants parallel calls in one message.
func (h *chatHistory) addCall(item gjson.Result, arguments string) {
	call := chatToolCall{ID: cmp.Or(item.Get("call_id").Str, item.Get("id").Str), Type: "function"}
	call.Function.Name, call.Function.Arguments = item.Get("name").Str, arguments
	if h.assistantTurn() == nil {
		h.add(chatMessage{Role: "assistant"})
	}
	turn := h.assistantTurn()
	turn.ToolCalls = append(turn.ToolCalls, call)
}

func (h *chatHistory) addResult(item gjson.Result) {
	c := translateContent(item.Get("output"))
	h.add(chatMessage{Role: "tool", Content: encode(c.text()), ToolCallID: item.Get("call_id").Str})
	h.attachments = append(h.attachments, c.attachments...)
}

// chatContent is a message's content: all its parts in chat's form, and the same sorted by kind.
type chatContent struct {
	parts       []json.RawMessage
	texts       []string
	attachments []json.RawMessage
}

func (c *chatContent) text() string { return strings.Join(c.texts, "\n") }

func translateContent(from gjson.Result) chatContent {
	if !from.IsArray() {
		return chatContent{texts: []string{from.String()}}
	}
	var c chatContent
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
