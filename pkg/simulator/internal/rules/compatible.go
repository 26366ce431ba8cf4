package rules

import "slices"

// GeminiChat checks a body for the chat route of Gemini 3, which wants the signatures of its calls back.
func GeminiChat(body []byte, signed Signed) error {
	return check(body, geminiChat, callsAreAnswered, chosenFunctionExists, func(request node) error { return callsAreSigned(request, signed) })
}

// DeepSeekChat checks a body for DeepSeek's chat route, which ignores unknown fields and thinks unless it is told not to.
func DeepSeekChat(body []byte, _ Signed) error {
	return check(body, deepSeekChat, needs("stream_options", "stream"), callsAreAnswered, chosenFunctionExists, chatMentionsJSON, deepSeekThinking)
}

// MistralChat checks a body for Mistral's chat route, which refuses unknown fields in messages too.
func MistralChat(body []byte, _ Signed) error {
	return check(body, mistralChat, callsAreAnswered, chosenFunctionExists, mistralOrder)
}

var (
	onlyFunctions = list(by("type", variants{"function": open(fields{"function*": open(fields{"name*": functionName})})}))
	plainChoice   = textOr(oneOf("none auto required"), by("type", variants{"function": functionChoice}))
	callingTurn   = all(saysOrCalls, open(fields{"content": onlyText, "tool_calls": all(filled, list(by("type", variants{"function": functionCall})))}))

	geminiChat = closed(fields{
		"model*": text,
		"messages*": all(filled, list(by("role", variants{
			"system developer": open(fields{"content*": onlyText}),
			"user":             open(fields{"content*": parts(variants{"text": textPart, "image_url input_audio": anything})}),
			"assistant":        callingTurn,
			"tool":             toolMessage,
		}))),
		"tools":            onlyFunctions,
		"tool_choice":      plainChoice,
		"reasoning_effort": oneOf("none minimal low medium high"),
		"temperature":      between(0, 2),
		"stop":             textOr(text, atMostItems(5)),
	}, "stream stream_options top_p max_tokens max_completion_tokens n presence_penalty response_format parallel_tool_calls "+
		"service_tier user modalities audio extra_body web_search_options")

	deepSeekChat = open(fields{
		"model*": text,
		"messages*": all(filled, list(by("role", variants{
			"system":    open(fields{"content*": onlyText}),
			"user":      open(fields{"content*": parts(variants{"text": textPart, "image_url": imagePart})}),
			"assistant": callingTurn,
			"tool":      toolMessage,
		}))),
		"tools":           all(filled, atMostItems(128), onlyFunctions),
		"tool_choice":     plainChoice,
		"response_format": by("type", variants{"text json_object": anything}),
		"thinking":        by("type", variants{"enabled disabled": anything}),
		"temperature":     between(0, 2),
		"n":               between(1, 1),
	})

	mistralID      = matching(`^[a-zA-Z0-9]{9}$`)
	mistralContent = parts(variants{
		"text":      closed(fields{"text*": text}, "type"),
		"image_url": closed(fields{"image_url*": anything}, "type"),
		"file":      closed(fields{"file_id*": text}, "type"),
		"document_url input_audio reference thinking": anything,
	})
	mistralChat = closed(fields{
		"model*": text,
		"messages*": all(filled, list(by("role", variants{
			"system user": closed(fields{"content*": mistralContent}, "role"),
			"assistant": closed(fields{
				"content":    mistralContent,
				"tool_calls": list(all(functionCall, closed(fields{"id*": mistralID}, "type function index"))),
			}, "role prefix"),
			"tool": closed(fields{"tool_call_id*": mistralID, "content*": mistralContent}, "role name"),
		}))),
		"tools":            onlyFunctions,
		"tool_choice":      textOr(oneOf("none auto any required"), plainChoice),
		"reasoning_effort": oneOf("none minimal low medium high xhigh"),
		"temperature":      between(0, 1.5),
	}, "top_p max_tokens stream stop random_seed metadata response_format presence_penalty frequency_penalty n prediction "+
		"parallel_tool_calls prompt_mode guardrails prompt_cache_key service_tier safe_prompt")
)

// callsAreSigned looks at the first call of each step since the user last spoke.
func callsAreSigned(request node, signed Signed) error {
	for _, message := range slices.Backward(request.at("messages").items()) {
		if message.str("role") == "user" {
			break
		}
		calls := message.at("tool_calls").items()
		if len(calls) == 0 {
			continue
		}
		switch signature := calls[0].at("extra_content").at("google").at("thought_signature"); {
		case !signature.given():
			return calls[0].refuse("function call is missing a thought_signature")
		case signature.Str != "skip_thought_signature_validator" && !signed(signature.Str, ""):
			return signature.refuse("corrupted thought signature")
		}
	}
	return nil
}

func deepSeekThinking(request node) error {
	if request.at("thinking").str("type") == "disabled" {
		return nil
	}
	if choice := request.at("tool_choice"); choice.IsObject() || choice.Str == "required" {
		return choice.refuse("thinking mode does not support this tool_choice")
	}
	for _, message := range request.at("messages").items() {
		if reasoning := message.at("reasoning_content"); message.at("tool_calls").given() && reasoning.Str == "" {
			return reasoning.refuse("in thinking mode it must be passed back to the API")
		}
	}
	return nil
}

func mistralOrder(request node) error {
	messages, previous := request.at("messages").items(), ""
	for _, message := range messages {
		role := message.str("role")
		if previous == "tool" && among(role, "user system") || previous == "assistant" && role == "system" {
			return message.refuse("unexpected role '%s' after role '%s'", role, previous)
		}
		if role == "assistant" && filled(message.at("content")) != nil && filled(message.at("tool_calls")) != nil {
			return message.refuse("an assistant message must have either content or tool_calls")
		}
		previous = role
	}
	if last := messages[len(messages)-1]; previous == "assistant" && !last.at("prefix").Bool() {
		return last.refuse("expected last role user or tool, or assistant with prefix true")
	}
	return nil
}
