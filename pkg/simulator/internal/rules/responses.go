package rules

import (
	"slices"
	"strings"
)

// OpenAIResponses checks a body for OpenAI's /v1/responses, which refuses unknown fields at any depth.
func OpenAIResponses(body []byte, _ Signed) error {
	return check(body, openAIResponses, callsHaveOutputs, reasoningIsUsable, func(request node) error {
		return isOffered(request.at("tool_choice").at("name"), request.at("tools"), "name")
	}, func(request node) error {
		return mentionsJSON(request.at("text").at("format"), request.at("input"))
	}, func(request node) error {
		return gptTakes(request, request.at("reasoning").at("effort"))
	})
}

func itemID(prefix string) rule { return all(upTo(64), matching(`^`+prefix+`[a-zA-Z0-9_-]*$`)) }

var (
	callID     = all(filled, upTo(64))
	inputParts = textOr(text, list(by("type", variants{
		"input_text":  closed(fields{"text*": text}, "type prompt_cache_breakpoint"),
		"input_image": closed(fields{"image_url": imageURL, "detail": oneOf("auto low high original")}, "type file_id prompt_cache_breakpoint"),
		"input_file": all(dataHasFilename,
			closed(fields{"file_data": matching(`^data:[^,]+;base64,`)}, "type file_id file_url filename detail prompt_cache_breakpoint")),
	})))
	outputParts = textOr(text, list(by("type", variants{
		"output_text": closed(fields{"text*": text}, "type annotations logprobs"),
		"refusal":     closed(fields{"refusal*": text}, "type"),
	})))

	inputMessage = by("role", variants{
		"user system developer": closed(fields{"content*": inputParts, "id": itemID("msg")}, "type role status"),
		"assistant":             closed(fields{"content*": outputParts, "id": itemID("msg")}, "type role status phase"),
	})
	inputItem = by("type", variants{
		"":        inputMessage,
		"message": inputMessage,
		"function_call": closed(fields{"id": itemID("fc"), "call_id*": callID, "name*": pastName, "arguments*": text},
			"type status namespace caller async"),
		"custom_tool_call": closed(fields{"id": itemID("ctc"), "call_id*": callID, "name*": pastName, "input*": text},
			"type status namespace caller async"),
		"function_call_output custom_tool_call_output": closed(fields{"call_id*": callID, "output*": inputParts}, "type id status name namespace caller"),
		"reasoning": closed(fields{
			"id":                itemID("rs"),
			"summary*":          list(closed(fields{"type*": oneOf("summary_text"), "text*": text}, "")),
			"content":           atMostItems(0),
			"encrypted_content": matching(`^gAAAAA`),
		}, "type status"),
		"item_reference compaction compaction_trigger additional_tools configuration_update program program_output " +
			"file_search_call web_search_call image_generation_call code_interpreter_call computer_call computer_call_output " +
			"tool_search_call tool_search_output local_shell_call local_shell_call_output shell_call shell_call_output " +
			"apply_patch_call apply_patch_call_output mcp_list_tools mcp_approval_request mcp_approval_response mcp_call": anything,
	})

	callersTools = variants{
		"function": all(function, closed(nil, "type name description parameters strict async defer_loading allowed_callers output_schema")),
		"custom":   closed(fields{"name*": functionName}, "type description format async defer_loading allowed_callers"),
	}
	responsesTool = by("type", variants{
		"function custom": by("type", callersTools),
		"namespace":       closed(fields{"name*": functionName, "description*": text, "tools*": list(by("type", callersTools))}, "type"),
		"file_search computer computer_use_preview web_search web_search_preview mcp code_interpreter programmatic_tool_calling " +
			"image_generation shell tool_search apply_patch": anything,
	})

	openAIResponses = closed(fields{
		"model*": text, "instructions": text,
		"input": textOr(text, all(filled, list(inputItem))),
		"tools": list(responsesTool),
		"tool_choice": textOr(oneOf("none auto required"), by("type", variants{
			"function custom": closed(fields{"name*": text}, "type"),
			"allowed_tools mcp shell apply_patch file_search web_search web_search_preview computer computer_use_preview image_generation code_interpreter": anything,
		})),
		"text": closed(fields{"verbosity": oneOf("low medium high"), "format": by("type", variants{
			"text json_object": closed(nil, "type"),
			"json_schema": all(closed(fields{"name*": functionName, "schema*": anyObject}, "type strict description"),
				ifStrict("schema", openAIStrictSchema)),
		})}, ""),
		"reasoning":         closed(fields{"effort": openAIEffort, "summary": oneOf("auto concise detailed")}, "context mode generate_summary"),
		"stream_options":    closed(nil, "include_obfuscation"),
		"max_output_tokens": atLeast(16),
		"temperature":       between(0, 2), "top_p": between(0, 1),
		"service_tier":     openAITier,
		"prompt_cache_key": upTo(64), "safety_identifier": upTo(64),
		"stream": boolean, "store": boolean, "parallel_tool_calls": boolean,
	}, "background background_options max_tool_calls previous_response_id conversation top_logprobs user context_management include "+
		"metadata client_metadata moderation prompt prompt_cache_retention prompt_cache_options truncation access_programs image")
)

// callsHaveOutputs pairs calls and outputs. A call may also be in a response that the provider has stored.
func callsHaveOutputs(request node) error {
	continues := request.at("previous_response_id").given() || request.at("conversation").given()
	var waiting []node
	for _, item := range request.at("input").items() {
		switch id := item.at("call_id"); item.str("type") {
		case "function_call", "custom_tool_call":
			waiting = append(waiting, item)
		case "item_reference":
			continues = true
		case "function_call_output", "custom_tool_call_output":
			call := slices.IndexFunc(waiting, func(call node) bool { return call.str("call_id") == id.Str })
			if call >= 0 {
				waiting = slices.Delete(waiting, call, call+1)
			} else if !continues {
				return id.refuse("no tool call found for the output with call_id %q", id.Str)
			}
		}
	}
	if len(waiting) > 0 {
		return waiting[0].refuse("no tool output found for call %q", waiting[0].str("call_id"))
	}
	return nil
}

// reasoningIsUsable checks the items that have an id, which ties them to the response that they came in.
func reasoningIsUsable(request node) error {
	items := request.at("input").items()
	for i, item := range items {
		if item.str("type") != "reasoning" || !item.at("id").given() || item.at("encrypted_content").given() {
			continue
		}
		if request.at("store").Raw == "false" {
			return item.at("id").refuse("item not found: items are not persisted when store is false")
		}
		if i+1 == len(items) || among(items[i+1].str("role"), "user system developer") || strings.HasSuffix(items[i+1].str("type"), "_output") {
			return item.refuse("reasoning was provided without its required following item")
		}
	}
	return nil
}
