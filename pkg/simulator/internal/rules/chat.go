package rules

import (
	"slices"
	"strings"
)

// OpenAIChat checks a body for OpenAI's /v1/chat/completions, which refuses unknown fields only at the top.
func OpenAIChat(body []byte, _ Signed) error {
	return check(body, openAIChat, needs("tool_choice", "tools"), needs("parallel_tool_calls", "tools"), needs("stream_options", "stream"),
		needs("metadata", "store"), callsAreAnswered, chosenFunctionExists, chatMentionsJSON, gptTakesChat)
}

var (
	functionName = matching(`^[a-zA-Z0-9_-]{1,64}$`)
	pastName     = matching(`^[a-zA-Z0-9_-]+$`) // of a call in the history
	imageURL     = matching(`^(https?://|data:image/(png|jpeg|jpg|gif|webp);base64,)`)
	openAIEffort = oneOf("none minimal low medium high xhigh max")

	textPart  = open(fields{"text*": text})
	imagePart = open(fields{"image_url*": open(fields{"url*": imageURL, "detail": oneOf("auto low high original")})})
	filePart  = open(fields{"file*": all(open(fields{"file_data": matching(`^data:application/pdf;base64,`)}), dataHasFilename)})
	onlyText  = parts(variants{"text": textPart})

	function = all(open(fields{"name*": functionName, "description": text, "parameters": openAIParameters, "strict": boolean}),
		ifStrict("parameters", openAIStrictSchema))
	functionTool   = open(fields{"function*": function})
	functionChoice = open(fields{"function*": open(fields{"name*": text})})
	functionCall   = open(fields{"id*": filled, "function*": open(fields{"name*": pastName, "arguments*": text})})
	chatJSONSchema = open(fields{"json_schema*": all(open(fields{"name*": functionName}), ifStrict("schema", openAIStrictSchema))})
	toolMessage    = open(fields{"tool_call_id*": filled, "content*": onlyText})

	openAIChat = closed(fields{
		"model*": text,
		"messages*": all(filled, list(by("role", variants{
			"system developer": open(fields{"content*": onlyText}),
			"user":             open(fields{"content*": parts(variants{"text": textPart, "image_url": imagePart, "file": filePart, "input_audio": anything})}),
			"assistant": all(saysOrCalls, open(fields{
				"content":    parts(variants{"text": textPart, "refusal": anything}),
				"tool_calls": all(filled, list(all(open(fields{"id*": upTo(40)}), by("type", variants{"function": functionCall, "custom": anything})))),
			})),
			"tool":     toolMessage,
			"function": anything,
		}))),
		"tools":           all(filled, atMostItems(128), list(by("type", variants{"function": functionTool, "custom": open(fields{"custom*": anyObject})}))),
		"tool_choice":     textOr(oneOf("none auto required"), by("type", variants{"function": functionChoice, "custom allowed_tools": anything})),
		"response_format": by("type", variants{"text json_object": anything, "json_schema": chatJSONSchema}),
		"stream_options":  closed(fields{"include_usage": boolean}, "include_obfuscation"),
		"stop":            textOr(text, all(list(text), atMostItems(4))),
		"max_tokens":      atLeast(1), "max_completion_tokens": atLeast(1),
		"temperature": between(0, 2), "top_p": between(0, 1),
		"reasoning_effort": openAIEffort, "verbosity": oneOf("low medium high"),
		"service_tier":     openAITier,
		"prompt_cache_key": upTo(64), "safety_identifier": upTo(64),
		"stream": boolean, "store": boolean, "parallel_tool_calls": boolean,
	}, "frequency_penalty presence_penalty logprobs top_logprobs logit_bias n seed user audio metadata modalities moderation "+
		"prompt_cache_retention prompt_cache_options function_call functions prediction web_search_options")

	openAITier = oneOf("auto default flex scale priority fast")
)

// parts is a message's content: a string, or a list of these.
func parts(forms variants) rule { return textOr(text, all(filled, list(by("type", forms)))) }

func dataHasFilename(file node) error {
	if file.at("file_data").given() && file.str("filename") == "" {
		return file.at("filename").refuse("this field is required with file_data")
	}
	return nil
}

func saysOrCalls(message node) error {
	if !message.at("content").given() && !message.at("tool_calls").given() && !message.at("function_call").given() {
		return message.at("content").refuse("an assistant message needs content or tool_calls")
	}
	return nil
}

// callsAreAnswered wants one tool message for each call, straight after the message that made the calls.
func callsAreAnswered(request node) error {
	var waiting []node
	for _, message := range request.at("messages").items() {
		if message.str("role") == "tool" {
			id := message.at("tool_call_id")
			call := slices.IndexFunc(waiting, func(call node) bool { return call.str("id") == id.Str })
			if call < 0 {
				return id.refuse("%q answers none of the tool_calls of the preceding message", id.Str)
			}
			waiting = slices.Delete(waiting, call, call+1)
			continue
		}
		if len(waiting) > 0 {
			break
		}
		waiting = message.at("tool_calls").items()
	}
	if len(waiting) > 0 {
		return waiting[0].refuse("must be followed by a tool message that answers %q", waiting[0].str("id"))
	}
	return nil
}

func chosenFunctionExists(request node) error {
	return isOffered(request.at("tool_choice").at("function").at("name"), request.at("tools"), "function.name")
}

// isOffered refuses a name that none of the tools has at the given path.
func isOffered(name, tools node, path string) error {
	if name.given() && !slices.ContainsFunc(tools.items(), func(tool node) bool { return tool.Get(path).Str == name.Str }) {
		return name.refuse("no tool is named %q", name.Str)
	}
	return nil
}

func chatMentionsJSON(request node) error {
	return mentionsJSON(request.at("response_format"), request.at("messages"))
}

func mentionsJSON(format, prompt node) error {
	if format.str("type") == "json_object" && !strings.Contains(strings.ToLower(prompt.Raw), "json") {
		return format.refuse("%s must contain the word 'json' to use json_object", prompt.path)
	}
	return nil
}
