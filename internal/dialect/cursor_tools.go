package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/tidwall/gjson"
)

// Cursor edits files with a custom tool, whose input is free text. Few providers have
// those in chat, and Cursor reads only function calls, with that text as the arguments.
// So the provider is shown a function of one string, and its calls are unwrapped on the way back.

// customParameters is that function's schema. It also marks the tool for the worker.
const customParameters = `{"type":"object","properties":{"input":{"type":"string","description":"The whole input of the tool, as plain text."}},"required":["input"],"additionalProperties":false}`

// maxCustomInput bounds the arguments that one stream holds in order to unwrap them.
const maxCustomInput = 16 << 20

// translateTools leaves out the provider's own tools, such as web search, which chat lacks.
func translateTools(from gjson.Result) []json.RawMessage {
	var tools []json.RawMessage
	for _, tool := range from.Array() {
		if function := asFunction(tool); function != nil {
			tools = append(tools, function)
		}
	}
	return tools
}

// asFunction returns a caller's tool as a function in chat's form, or nil for any other tool.
func asFunction(tool gjson.Result) json.RawMessage {
	kind := cmp.Or(tool.Get("type").Str, "function")
	if kind != "function" && kind != "custom" {
		return nil
	}
	if nested := tool.Get(kind); nested.IsObject() {
		tool = nested
	}
	function := pick(tool, "name", "description", "parameters", "strict")
	if function["name"] == nil {
		return nil
	}
	if schema := tool.Get("input_schema"); schema.Exists() {
		function.put("parameters", schema)
	} else if kind == "custom" {
		function["parameters"] = json.RawMessage(customParameters)
		if grammar := cmp.Or(tool.Get("format.definition").Str, tool.Get("format.grammar.definition").Str); grammar != "" {
			function["description"] = encode(tool.Get("description").Str + "\n\nThe input must follow this grammar:\n" + grammar)
		}
	}
	return tagged("function", function.join())
}

func translateToolChoice(choice gjson.Result) gjson.Result {
	if !choice.IsObject() {
		return choice
	}
	switch kind := choice.Get("type").Str; kind {
	case "function", "custom":
		if nested := choice.Get(kind); nested.IsObject() {
			choice = nested
		}
		return gjson.ParseBytes(tagged("function", pick(choice, "name").join()))
	case "allowed_tools":
		return choice.Get("mode")
	default:
		return gjson.Result{}
	}
}

// nestFlatTools mends a body that has chat's messages but some tools in the flat form of Responses.
// It returns nil if there are none.
func nestFlatTools(o *outline, body []byte) []byte {
	changed := false
	tools := editEach(o.get(fieldTools), func(tool gjson.Result) string {
		if function := asFunction(tool); function != nil && tool.Get("name").Exists() && !tool.Get("function").Exists() {
			changed = true
			return string(function)
		}
		return tool.Raw
	})
	if !changed {
		return nil
	}
	body = setRaw(body, "tools", tools)
	if choice := gjson.GetBytes(body, "tool_choice"); choice.Get("name").Exists() {
		body = setRaw(body, "tool_choice", cmp.Or(translateToolChoice(choice).Raw, `"auto"`))
	}
	return wrapCustomCalls(body)
}

// customTools returns the names of the functions in a chat body that stand for custom tools.
func customTools(body []byte) map[string]bool {
	if !bytes.Contains(body, []byte(customParameters)) {
		return nil
	}
	names := map[string]bool{}
	for _, tool := range gjson.GetBytes(body, "tools").ForEach {
		if tool.Get("function.parameters").Raw == customParameters {
			names[tool.Get("function.name").Str] = true
		}
	}
	return names
}

// wrapCustomCalls restores the arguments of earlier calls, which Cursor sends back as it got them.
func wrapCustomCalls(body []byte) []byte {
	custom, conversation := customTools(body), gjson.GetBytes(body, "messages")
	if !conversation.IsArray() {
		return body
	}
	wrap := func(call gjson.Result) string {
		if !custom[call.Get("function.name").Str] {
			return call.Raw
		}
		return withMember(call, "function.arguments", string(encode(customArguments(call.Get("function.arguments").Str))))
	}
	return setRaw(body, "messages", editEach(conversation, func(message gjson.Result) string {
		calls := message.Get("tool_calls")
		if !calls.IsArray() {
			return message.Raw
		}
		if message.Get("content").Raw == "[]" { // which Cursor sends and OpenAI refuses
			message = gjson.Parse(withMember(message, "content", "null"))
		}
		return withMember(message, "tool_calls", editEach(calls, wrap))
	}))
}

func customArguments(input string) string {
	if isObject([]byte(input)) && gjson.Get(input, "input").Type == gjson.String {
		return input
	}
	return string(set([]byte("{}"), "input", input))
}

// customToolUnwrapper turns the streamed arguments of calls to custom tools back into free text.
type customToolUnwrapper struct {
	custom map[string]bool
	open   map[int64][]byte // the arguments so far, by the call's index
	held   int
}

// unwrap holds back each call's arguments until they are whole, then puts their input in the chunk.
func (u *customToolUnwrapper) unwrap(data []byte, calls gjson.Result) []byte {
	for i, call := range calls.Array() {
		index := call.Get("index").Int()
		arguments, open := u.open[index]
		if !open && !u.custom[call.Get("function.name").Str] {
			continue
		}
		piece := call.Get("function.arguments").Str
		arguments = append(arguments, piece...)
		u.held += len(call.Raw)
		u.open[index] = arguments

		var text string
		trimmed := bytes.TrimSpace(arguments)
		whole := bytes.HasSuffix(trimmed, []byte("}")) && isObject(trimmed)
		if whole || u.held > maxCustomInput || (len(trimmed) > 0 && trimmed[0] != '{') {
			delete(u.open, index)
			text = string(arguments)
			if whole && gjson.Get(text, "input").Type == gjson.String {
				text = gjson.Get(text, "input").Str
			}
		}
		data = set(data, "choices.0.delta.tool_calls."+strconv.Itoa(i)+".function.arguments", text)
	}
	return data
}
