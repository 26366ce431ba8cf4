package dialect

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
)

// cursorFields is what translateCursor reads of a Responses body.
var cursorFields = slices.Concat([]field{fieldInput}, storedInputFields)

// translateCursor is chat's translator. Cursor's agent mode posts two kinds of body to the chat route
// that chat providers refuse: whole Responses bodies, and chat bodies with tools in the form of Responses.
// It expects a chat answer to both, so only calls of custom tools need translating back: see customToolUnwrapper.
func translateCursor(o *outline, body []byte) ([]byte, *apierror.Problem) {
	switch {
	case !o.has(fieldMessages) && o.has(fieldInput):
		return translateToChat(o, body)
	case o.find(fieldTools.name).hasWatchedKey:
		return nestFlatTools(o, body), nil
	default:
		return nil, nil
	}
}

// responsesOnly is the fields that chat refuses, or that are translated to others.
var responsesOnly = []string{
	"input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text", "max_output_tokens",
	"stream_options", "include_usage", "include", "store", "metadata", "truncation", "background", "max_tool_calls",
	"top_logprobs", "prompt_cache_retention", "context_management", "client_metadata",
	"previous_response_id", "conversation", "prompt",
}

// translateToChat rewrites a Responses body as a chat body.
func translateToChat(o *outline, body []byte) ([]byte, *apierror.Problem) {
	for _, f := range storedInputFields {
		if o.has(f) {
			return nil, invalid("%q cannot be used on the chat route; send the whole conversation, or post to /v1/responses.", f.name)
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

// tagged returns {"type": kind, kind: value}, which is how chat nests what Responses keeps flat.
func tagged(kind string, value json.RawMessage) json.RawMessage {
	return json.RawMessage(`{"type":"` + kind + `","` + kind + `":` + string(value) + `}`)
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
