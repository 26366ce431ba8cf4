package rules

import (
	"slices"
	"strings"
	"unicode"
)

const maxCacheMarks = 4

// A turn is a run of messages of one role, which Anthropic joins. Content that is a string is one block, with no type.
type turn struct {
	role   string
	blocks []node
}

func turnsOf(request node) (turns []turn) {
	for _, message := range request.at("messages").items() {
		role, content := message.str("role"), message.at("content")
		if role == "system" {
			continue
		}
		if len(turns) == 0 || turns[len(turns)-1].role != role {
			turns = append(turns, turn{role: role})
		}
		last := &turns[len(turns)-1]
		if content.IsArray() {
			last.blocks = append(last.blocks, content.items()...)
		} else {
			last.blocks = append(last.blocks, content)
		}
	}
	return turns
}

func (t turn) has(kind string) bool {
	return slices.ContainsFunc(t.blocks, func(block node) bool { return block.str("type") == kind })
}

// turnsHaveContent lets only a prefill be empty, and no prefill end in white space.
func turnsHaveContent(request node) error {
	messages := request.at("messages").items()
	for i, message := range messages {
		content := message.at("content")
		if i == len(messages)-1 && message.str("role") == "assistant" {
			prefill := content.Str + content.Get("@reverse.0.text").Str
			if prefill != strings.TrimRightFunc(prefill, unicode.IsSpace) {
				return content.refuse("final assistant content cannot end with trailing whitespace")
			}
		} else if message.str("role") != "system" {
			if err := textOr(notBlank, filled)(content); err != nil {
				return err
			}
		}
	}
	return nil
}

// usesHaveResults wants the turn after a tool_use to begin with one result for each.
func usesHaveResults(request node) error {
	var ids, waiting []node
	for _, turn := range turnsOf(request) {
		for _, block := range turn.blocks {
			switch kind := block.str("type"); {
			case kind == "tool_use":
				ids, waiting = append(ids, block.at("id")), append(waiting, block.at("id"))
			case kind == "tool_result":
				id := block.at("tool_use_id")
				use := slices.IndexFunc(waiting, func(use node) bool { return use.Str == id.Str })
				if use < 0 {
					return id.refuse("%q has no tool_use block in the previous message", id.Str)
				}
				waiting = slices.Delete(waiting, use, use+1)
			case turn.role == "user" && len(waiting) > 0:
				return noResult(waiting[0])
			}
		}
		if turn.role == "user" && len(waiting) > 0 {
			break
		}
	}
	if len(waiting) > 0 {
		return noResult(waiting[0])
	}
	return distinct(ids)
}

func noResult(id node) error {
	return id.refuse("tool_use %q was found without a tool_result block immediately after", id.Str)
}

func cacheMarksFit(request node) error {
	blocks := slices.Concat(request.at("tools").items(), request.at("system").items())
	for _, message := range request.at("messages").items() {
		for _, block := range message.at("content").items() {
			blocks = append(append(blocks, block.at("content").items()...), block)
		}
	}
	count, sawShort := 0, false
	for _, block := range append(blocks, request) {
		mark := block.at("cache_control")
		if !mark.given() {
			continue
		}
		count++
		long := mark.str("ttl") == "1h"
		switch {
		case count > maxCacheMarks:
			return mark.refuse("a maximum of %d blocks with cache_control may be provided", maxCacheMarks)
		case long && sawShort:
			return mark.refuse("a ttl of 1h must not come after one of 5m")
		}
		sawShort = !long
	}
	return nil
}

func budgetFits(request node) error {
	if budget := request.at("thinking").at("budget_tokens"); budget.given() && budget.Int() >= request.at("max_tokens").Int() {
		return budget.refuse("must be less than max_tokens")
	}
	return nil
}

func thinkingFits(request node) error {
	switch request.at("thinking").str("type") {
	case "enabled":
		return all(samplingSuitsThinking, manualThinkingFits)(request)
	case "adaptive":
		return samplingSuitsThinking(request)
	default:
		return nil
	}
}

var samplingSuitsThinking = open(fields{
	"temperature": must("1 when thinking is on", func(n node) bool { return n.Num == 1 }),
	"top_p":       must("at least 0.95 when thinking is on", func(n node) bool { return n.Num >= 0.95 }),
	"top_k":       must("none when thinking is on", func(node) bool { return false }),
})

// manualThinkingFits wants a tool loop that is under way to have begun with thinking.
func manualThinkingFits(request node) error {
	if choice := request.at("tool_choice"); among(choice.str("type"), "any tool") {
		return choice.refuse("thinking may not be enabled when tool_choice forces tool use")
	}
	var opening node
	for _, turn := range slices.Backward(turnsOf(request)) {
		if turn.role == "user" && !turn.has("tool_result") {
			break
		}
		if turn.role == "assistant" && len(turn.blocks) > 0 {
			opening = turn.blocks[0]
		}
	}
	if opening.given() && !among(opening.str("type"), "thinking redacted_thinking") {
		return opening.refuse("when thinking is enabled, a final assistant message must start with a thinking block")
	}
	return nil
}

func thinkingIsSigned(request node, signed Signed) error {
	for _, turn := range turnsOf(request) {
		for _, block := range turn.blocks {
			switch kind := block.str("type"); {
			case kind == "thinking" && !signed(block.str("signature"), block.str("thinking")):
				return block.refuse("Invalid `signature` in `thinking` block")
			case kind == "redacted_thinking" && !signed(block.str("data"), ""):
				return block.refuse("Invalid `data` in `redacted_thinking` block")
			}
		}
	}
	return nil
}
