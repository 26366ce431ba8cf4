package translate

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// Cursor's agent mode posts two kinds of body to the chat route that chat providers refuse: whole Responses bodies,
// and chat bodies with tools in the form of Responses. It expects a chat answer to both.
// They are made into chat requests as they arrive, before any target is chosen.
//
// It edits files with a custom tool, yet reads only function calls, with that tool's text as the arguments.
// The provider is shown a function of one string, whose schema also marks it, so that its calls can be unwrapped.

func standsForCustom(schema value) bool { return schema.Raw() == customParameters }

// responsesOnly is the fields that chat refuses, or that are written anew.
var responsesOnly = []text{
	"messages", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text", "max_output_tokens",
	"stream_options", "include_usage", "include", "store", "metadata", "truncation", "background", "max_tool_calls",
	"top_logprobs", "prompt_cache_retention", "context_management", "client_metadata",
	"previous_response_id", "conversation", "prompt",
}

// CursorBody rewrites a Responses body as a chat body. Since no target is known yet, it fits nothing to one,
// and passes on the fields that it does not know.
func CursorBody(body []byte) ([]byte, *Unsupported) {
	root, err := rawjson.Parse(rawjson.View(body))
	if err != nil {
		return nil, &Unsupported{Field: "body", Reason: err.Error()}
	}
	r := newRequestReader(api.Chat, root)
	r.keepsNames = true
	readResponsesRequest(r, root)
	r.finish()
	if r.failure != nil {
		return nil, r.failure
	}
	r.wrapCursorCalls()

	d := newDraft(r.Request, Target{API: api.Chat, Kind: &providerkind.Kind{Needs: providerkind.Needs{SystemAnywhere: true}}})
	w := d.w.Object(element)
	written := map[text]bool{}
	put := func(name text, v value) {
		if v.IsSet() && !written[name] {
			written[name] = true
			w.Copy(name, v)
		}
	}
	put("max_completion_tokens", root.Get("max_output_tokens"))
	put("reasoning_effort", root.Get("reasoning").Get("effort"))
	put("verbosity", root.Get("text").Get("verbosity"))
	if len(r.tools) > 0 {
		put("parallel_tool_calls", root.Get("parallel_tool_calls"))
	}
	written["response_format"] = r.format.isJSON
	for name, v := range root.Members {
		if !slices.Contains(responsesOnly, text(name.Decode())) {
			put(name, v)
		}
	}
	if r.stream && (r.streamsUsage || root.Get("include_usage").IsTrue()) {
		w.Raw("stream_options", `{"include_usage":true}`)
	}
	d.writeChatFormat()
	d.writeChatTools()
	d.writeChatMessages()
	return w.End().Bytes, nil
}

// wrapCursorCalls takes the arguments of earlier calls to custom tools for the text that Cursor was given.
func (r *requestReader) wrapCursorCalls() {
	for _, t := range r.turns {
		for _, c := range t.calls {
			if called := r.toolByName[c.name]; called != nil && called.kind == toolCustom && c.arguments.encoded != "" {
				c.arguments = customArguments(c.arguments.encoded)
			}
		}
	}
}

// customArguments takes the text of a call to a custom tool, which may be in its wrapping still.
func customArguments(given text) arguments {
	if plain := given.Decode(); isObject(plain) && parsed(plain).Get("input").IsString() {
		return arguments{encoded: given}
	}
	return arguments{freeText: &given}
}

// CursorTools mends a chat body that has some tools in the flat form of Responses. It returns nil if there are none.
func CursorTools(body []byte) []byte {
	root, _ := rawjson.Parse(rawjson.View(body)) // one that is too large has no tools to be found
	var edits rawjson.Edits
	custom := map[text]bool{}
	for _, v := range root.Get("tools").Elements {
		kind := v.Type()
		if v.Get("name").Text() == "" || v.Get("function").Exists() || kind != "" && kind != "function" && kind != "custom" {
			continue
		}
		t := openAITool(v)
		t.name, custom[t.callersName] = t.callersName, t.kind == toolCustom
		var w rawjson.Writer
		writeChatTool(&w, t, t.strict.IsTrue())
		edits.Replace(v, string(w.Bytes))
	}
	if !edits.Any() {
		return nil
	}
	if choice := root.Get("tool_choice"); choice.Get("name").IsSet() {
		var w rawjson.Writer
		writeChatChoice(&w, toolChoice{chooseNamed, choice.Get("name").Text()})
		edits.Replace(choice, string(w.Bytes))
	}
	for _, message := range root.Get("messages").Elements {
		for _, c := range message.Get("tool_calls").Elements {
			if content := message.Get("content"); content.IsArray() && content.IsZero() { // which OpenAI refuses
				edits.Replace(content, "null")
			}
			if function := c.Get("function"); custom[function.Get("name").Text()] {
				edits.Set(function, "arguments", quoted(customArguments(function.Get("arguments").Text()).asText()))
			}
		}
	}
	return edits.Apply(root)
}

// CursorCalls turns the arguments of calls to Cursor's custom tools back into free text, in a chat stream that is otherwise passed on.
type CursorCalls struct {
	custom map[text]bool
	open   map[int64]*inputExtractor // by the call's index
	held   int
}

// NewCursorCalls returns nil unless a chat request has custom tools that CursorBody or CursorTools made into functions.
func NewCursorCalls(body []byte) *CursorCalls {
	if !bytes.Contains(body, []byte(customParameters)) {
		return nil
	}
	root, _ := rawjson.Parse(rawjson.View(body))
	custom := map[text]bool{}
	for _, v := range root.Get("tools").Elements {
		if function := v.Get("function"); standsForCustom(function.Get("parameters")) {
			custom[rawjson.Escape(function.Get("name").Text().Decode())] = true // a copy, which lets go of the body
		}
	}
	if len(custom) == 0 {
		return nil
	}
	return &CursorCalls{custom: custom, open: map[int64]*inputExtractor{}}
}

// Unwrap returns a chunk as Cursor should get it.
func (u *CursorCalls) Unwrap(chunk []byte) []byte {
	root, _ := rawjson.Parse(string(chunk))
	var edits rawjson.Edits
	for _, c := range root.Get("choices").First().Get("delta").Get("tool_calls").Elements {
		index, function := c.Get("index").Int(), c.Get("function")
		if name := function.Get("name").Text(); name != "" && !u.custom[name] {
			delete(u.open, index)
		} else if name != "" && (u.open[index] == nil || u.open[index].state == afterInput) {
			u.open[index] = &inputExtractor{}
		}
		if x := u.open[index]; x != nil {
			u.held += len(c.Raw())
			edits.Set(function, "arguments", quoted(u.unwrapPiece(index, x, function.Get("arguments").Text())))
		}
	}
	if !edits.Any() {
		return chunk
	}
	return edits.Apply(root)
}

// unwrapPiece cannot wait for the end of a call, which no chunk marks. So it gives up on arguments that start unexpectedly
// once they are whole, or are plainly no JSON, or are too many.
func (u *CursorCalls) unwrapPiece(index int64, x *inputExtractor, piece text) text {
	out := x.next(piece.Decode())
	held := bytes.TrimSpace(x.held)
	if x.state != beforeInput || len(held) == 0 {
		return out
	}
	if held[0] != '{' || u.held > maxAnswerBytes || bytes.HasSuffix(held, []byte("}")) && isObject(string(held)) {
		delete(u.open, index)
		return x.rest()
	}
	return ""
}
