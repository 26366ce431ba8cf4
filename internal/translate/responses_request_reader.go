package translate

import (
	"cmp"
	"strings"
)

func readResponsesRequest(r *requestReader, body value) {
	r.sayAs(roleSystem, r.readOpenAIContent(body.Get("instructions")))
	for _, v := range body.Get("tools").Elements {
		r.readOpenAITool(v, "")
	}
	for name, v := range body.Members {
		switch name {
		case "instructions", "tools", "input":
		case "tool_choice":
			r.readOpenAIChoice(v)
		case "text":
			r.readFormat(v.Get("format"))
			r.verbosity = v.Get("verbosity").Text()
		case "reasoning":
			r.readEffort(v.Get("effort"))
			r.thinking.visible = v.Get("summary").IsSet()
			if mode := v.Get("mode").Text(); mode != "" && mode != "standard" {
				r.leaveOut("reasoning.mode")
			}
		case "previous_response_id", "conversation", "prompt":
			if !v.IsZero() {
				r.fail(v, "it names something that only one provider has stored; send the whole conversation, or post to /v1/responses at that provider")
			}
		case "include":
			for _, wanted := range v.Elements {
				if wanted.Text() == "message.output_text.logprobs" {
					r.bar(v, "logprobs do not carry over")
				}
			}
		case "truncation":
			if v.Text() == "auto" {
				r.leaveOut(name)
			}
		default:
			r.readSetting(name, v)
		}
	}
	r.readInput(body.Get("input"))
}

func (r *requestReader) readInput(input value) {
	switch {
	case input.IsString():
		r.say(roleUser, part{text: input.Text()})
	case !input.IsArray():
		r.failure = cmp.Or(r.failure, &Unsupported{Field: "input", Reason: "it must be a string or an array"}) // it may be absent, and so have no path
	}
	for _, item := range input.Elements {
		r.readItem(item)
	}
}

func (r *requestReader) readItem(item value) {
	id := item.Get("call_id").Or(item.Get("id")).Text()
	switch kind := cmp.Or(item.Type(), "message"); kind {
	case "message":
		r.readChatMessage(item) // of which it is a simpler case, and Cursor mixes the two
	case "reasoning":
		r.addReasoning(item.Get("summary").First().Get("text").Text(), item.Get("encrypted_content").Text())
	case "function_call":
		r.addCall(&call{id: id, name: r.nameIn(item), arguments: readArguments(item.Get("arguments"))})
	case "custom_tool_call":
		r.addCall(&call{id: id, name: r.nameIn(item), arguments: arguments{freeText: new(item.Get("input").Text())}})
	case "function_call_output", "custom_tool_call_output":
		r.addResult(id, result{parts: r.readOpenAIContent(item.Get("output"))})
	case "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call":
		if item.Get("execution").Text() != "server" {
			input := item.Get("action").Or(item.Get("operation")).Or(item.Get("arguments"))
			r.addCall(&call{id: id, name: kind[:len(kind)-len("_call")], arguments: readArguments(input)})
		}
	case "local_shell_call_output", "shell_call_output", "apply_patch_call_output":
		output := item.Get("output").Or(item.Get("status"))
		r.addResult(id, result{parts: []part{{text: cmp.Or(output.Text(), jsonPart(output).text)}}})
	case "additional_tools", "tool_search_output":
		r.readMoreTools(item)
	case "configuration_update":
		r.readEffort(item.Get("reasoning").Get("effort"))
	case "item_reference":
		r.fail(item, "it is an item_reference, which only one provider can look up; send the item itself")
	case "compaction", "compaction_trigger", "computer_call", "computer_call_output", "mcp_approval_response":
		r.bar(item, "only a provider of Responses can read an item of the type "+string(kind))
	default: // the work of a provider's own tools, whose outcome is in the text that follows
		r.leaveOut("input." + kind)
	}
}

// readMoreTools takes an item that adds tools in mid-conversation. The other APIs have only one list of them.
func (r *requestReader) readMoreTools(item value) {
	found := []string{"These tools can now be called:"}
	for _, v := range item.Get("tools").Elements {
		r.readOpenAITool(v, "")
		found = append(found, string(v.Get("name").Text()))
	}
	if item.Type() == "tool_search_output" && item.Get("execution").Text() != "server" {
		r.addResult(item.Get("call_id").Text(), result{parts: []part{{text: text(strings.Join(found, " "))}}})
	}
}
