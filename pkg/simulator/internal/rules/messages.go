package rules

import (
	"encoding/base64"
	"regexp"
)

// AnthropicMessages checks a body for Anthropic's /v1/messages, which refuses unknown fields at any depth.
func AnthropicMessages(body []byte, signed Signed) error {
	return check(body, open(fields{"max_tokens*": atLeast(0)}), anthropicRules(signed), budgetFits)
}

// AnthropicCount checks a body for /v1/messages/count_tokens.
func AnthropicCount(body []byte, signed Signed) error {
	return check(body, closed(nil, "model messages system tools tool_choice thinking output_config output_format "+
		"cache_control compaction context_management mcp_servers speed billing_policy"), anthropicRules(signed))
}

func anthropicRules(signed Signed) rule {
	return all(anthropicMessages, needs("tool_choice", "tools"), toolsAreKnown, turnsHaveContent, usesHaveResults, cacheMarksFit, claudeTakes, thinkingFits,
		func(request node) error { return thinkingIsSigned(request, signed) })
}

var (
	cacheMark  = closed(fields{"type*": oneOf("ephemeral"), "ttl": oneOf("5m 1h")}, "scope")
	toolUseID  = matching(`^[a-zA-Z0-9_-]+$`)
	webSource  = closed(fields{"url*": matching(`^https?://`)}, "type")
	fileSource = closed(fields{"file_id*": text}, "type")
	base64Data = must("base64 data", func(n node) bool {
		data, err := base64.StdEncoding.DecodeString(n.Str)
		return err == nil && len(data) > 0
	})
	emailAddress = regexp.MustCompile(`\w@\w+\.\w`)

	textBlock  = closed(fields{"text*": notBlank, "cache_control": cacheMark}, "type citations")
	imageBlock = closed(fields{"cache_control": cacheMark, "source*": by("type", variants{
		"base64": closed(fields{"media_type*": oneOf("image/jpeg image/png image/gif image/webp"), "data*": base64Data}, "type"),
		"url":    webSource,
		"file":   fileSource,
	})}, "type transformations")
	documentBlock = closed(fields{"cache_control": cacheMark, "title": filled, "source*": by("type", variants{
		"base64":  closed(fields{"media_type*": oneOf("application/pdf"), "data*": base64Data}, "type"),
		"text":    closed(fields{"media_type*": oneOf("text/plain"), "data*": text}, "type"),
		"content": anything,
		"url":     webSource,
		"file":    fileSource,
	})}, "type context citations")

	userBlock = by("type", variants{
		"text": textBlock, "image": imageBlock, "document": documentBlock,
		"tool_result": all(errorHasContent, closed(fields{
			"tool_use_id*": toolUseID, "is_error": boolean, "cache_control": cacheMark,
			"content": textOr(text, list(by("type", variants{
				"text": textBlock, "image": imageBlock, "document": documentBlock, "search_result tool_reference browser_state": anything,
			}))),
		}, "type toolset_name")),
		"search_result container_upload mcp_tool_result": anything,
	})
	assistantBlock = by("type", variants{
		"text":              textBlock,
		"thinking":          closed(fields{"thinking*": text, "signature*": text}, "type"),
		"redacted_thinking": closed(fields{"data*": text}, "type"),
		"tool_use":          closed(fields{"id*": toolUseID, "name*": all(filled, upTo(200)), "input*": anyObject, "cache_control": cacheMark}, "type caller toolset_name"),
		"server_tool_use web_search_tool_result web_fetch_tool_result advisor_tool_result code_execution_tool_result " +
			"bash_code_execution_tool_result text_editor_code_execution_tool_result tool_search_tool_result " +
			"mcp_tool_use mcp_tool_result mcp_tool_listing compaction fallback": anything,
	})

	customTool = all(closed(fields{
		"name*": matching(`^[a-zA-Z0-9_-]{1,128}$`), "description": text, "input_schema*": anthropicInputSchema, "strict": boolean, "cache_control": cacheMark,
	}, "type eager_input_streaming defer_loading allowed_callers input_examples"), ifStrict("input_schema", anthropicStrictSchema))
	datedTool    = open(fields{"type": matching(`^(mcp_toolset|tool_search_tool_\w+|\w+_\d{8})$`)})
	outputFormat = closed(fields{"type*": oneOf("json_schema"), "schema*": all(anyObject, anthropicStrictSchema)}, "")

	anthropicMessages = closed(fields{
		"model*": text,
		"system": textOr(text, list(by("type", variants{"text": textBlock}))),
		"messages*": all(filled, list(by("role", variants{
			"user":      closed(fields{"content*": textOr(text, list(userBlock))}, "role"),
			"assistant": closed(fields{"content*": textOr(text, list(assistantBlock))}, "role"),
			"system":    closed(nil, "role content clear_at output_config"),
		}))),
		"tools": list(anthropicTool),
		"tool_choice": by("type", variants{
			"auto any": closed(fields{"disable_parallel_tool_use": boolean}, "type"),
			"tool":     closed(fields{"name*": text, "disable_parallel_tool_use": boolean}, "type"),
			"none":     closed(nil, "type"),
		}),
		"thinking": by("type", variants{
			"enabled":                closed(fields{"budget_tokens*": atLeast(1024)}, "type display block_binding"),
			"adaptive":               closed(nil, "type display block_binding"),
			"disabled between_tools": closed(nil, "type"),
		}),
		"output_config":  closed(fields{"effort": oneOf("low medium high xhigh max"), "format": outputFormat}, "task_budget"),
		"output_format":  outputFormat,
		"metadata":       closed(fields{"user_id": all(upTo(512), must("no email address", func(n node) bool { return !emailAddress.MatchString(n.Str) }))}, ""),
		"stop_sequences": list(notBlank),
		"cache_control":  cacheMark,
		"service_tier":   oneOf("auto standard_only"),
		"temperature":    between(0, 1), "top_p": between(0, 1), "top_k": atLeast(0),
		"stream": boolean,
	}, "max_tokens inference_geo container speed diagnostics fallback_credit_token fallbacks thread billing_policy compaction context_management mcp_servers")
)

func anthropicTool(tool node) error {
	if kind := tool.str("type"); kind == "" || kind == "custom" {
		return customTool(tool)
	}
	return datedTool(tool)
}

func errorHasContent(result node) error {
	if content := result.at("content"); result.at("is_error").Bool() && filled(content) != nil {
		return content.refuse("cannot be empty if is_error is true")
	}
	return nil
}

func toolsAreKnown(request node) error {
	var names []node
	for _, tool := range request.at("tools").items() {
		if name := tool.at("name"); name.given() {
			names = append(names, name)
		}
	}
	if err := distinct(names); err != nil {
		return err
	}
	return isOffered(request.at("tool_choice").at("name"), request.at("tools"), "name")
}
