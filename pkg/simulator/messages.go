package simulator

import (
	"fmt"
	"strings"
)

// messages is Anthropic's /v1/messages.
type messages struct{ anthropicErrors }

func (m messages) whole(a *answer) []byte {
	input := strings.Join(a.tokens, "")
	if a.truncated {
		input = "{}"
	}
	return m.message(a, m.block(a, a.quotedText(), input), m.stopReason(a), a.outputTokens())
}

func (m messages) begin(a *answer, w *eventWriter) {
	w.event("message_start", `{"type":"message_start","message":%s}`, m.message(a, "", "null", 0))
	w.event("content_block_start", `{"type":"content_block_start","index":0,"content_block":%s}`, m.block(a, quote(""), "{}"))
	w.event("ping", `{"type":"ping"}`)
}

func (messages) token(a *answer, text string, w *eventWriter) {
	kind := `"text_delta","text"`
	if a.tool != "" {
		kind = `"input_json_delta","partial_json"`
	}
	w.event("content_block_delta", `{"type":"content_block_delta","index":0,"delta":{"type":%s:%s}}`, kind, quote(text))
}

func (m messages) end(a *answer, w *eventWriter) {
	usage := ""
	if !a.noUsage {
		usage = fmt.Sprintf(`,"usage":{"output_tokens":%d}`, a.outputTokens())
	}
	w.event("content_block_stop", `{"type":"content_block_stop","index":0}`)
	w.event("message_delta", `{"type":"message_delta","delta":{"stop_reason":%s,"stop_sequence":null}%s}`, m.stopReason(a), usage)
	w.event("message_stop", `{"type":"message_stop"}`)
}

func (m messages) fail(_ *answer, p *problem, w *eventWriter) { w.event("error", "%s", m.errorBody(p)) }

func (messages) message(a *answer, content, stopReason string, outputTokens int) []byte {
	body := fmt.Appendf(nil, `{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,"stop_sequence":null`,
		a.id, quote(a.model), content, stopReason)
	if !a.noUsage {
		body = fmt.Appendf(body, `,"usage":{"input_tokens":%d,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}`,
			a.inputTokens-a.writtenTokens-a.cachedTokens, a.writtenTokens, a.cachedTokens, outputTokens)
	}
	return append(body, '}')
}

func (messages) block(a *answer, text []byte, toolInput string) string {
	if a.tool != "" {
		return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%s,"input":%s}`, a.id, quote(a.tool), toolInput)
	}
	return fmt.Sprintf(`{"type":"text","text":%s}`, text)
}

func (messages) stopReason(a *answer) string {
	return a.ending(`"end_turn"`, `"max_tokens"`, `"tool_use"`)
}

// countTokens is Anthropic's /v1/messages/count_tokens.
type countTokens struct{ anthropicErrors }

func (countTokens) whole(a *answer) []byte {
	return fmt.Appendf(nil, `{"input_tokens":%d}`, a.inputTokens)
}
