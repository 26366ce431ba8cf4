package simulator

import (
	"cmp"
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
	content := m.block(a, a.quotedText(), input)
	if a.thought != "" {
		content = fmt.Sprintf(`{"type":"thinking","thinking":%s,"signature":%q},%s`, quote(a.thought), a.signature, content)
	}
	for n, call := range a.laterCalls {
		content += "," + m.toolUse(a, n+1, call.Name, call.Arguments)
	}
	return m.message(a, content, m.stopReason(a), a.outputTokens())
}

func (m messages) begin(a *answer, w *eventWriter) {
	w.event("message_start", `{"type":"message_start","message":%s}`, m.message(a, "", "null", 0))
	if a.thought != "" {
		m.startBlock(w, 0, `{"type":"thinking","thinking":"","signature":""}`)
		m.delta(w, 0, `"thinking_delta","thinking"`, a.thought)
		m.delta(w, 0, `"signature_delta","signature"`, a.signature)
		m.stopBlock(w, 0)
	}
	m.startBlock(w, a.position(), m.block(a, quote(""), "{}"))
	w.event("ping", `{"type":"ping"}`)
}

func (messages) startBlock(w *eventWriter, index int, block string) {
	w.event("content_block_start", `{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func (messages) delta(w *eventWriter, index int, kind, text string) {
	w.event("content_block_delta", `{"type":"content_block_delta","index":%d,"delta":{"type":%s:%s}}`, index, kind, quote(text))
}

func (messages) stopBlock(w *eventWriter, index int) {
	w.event("content_block_stop", `{"type":"content_block_stop","index":%d}`, index)
}

const inputDelta = `"input_json_delta","partial_json"`

func (m messages) token(a *answer, text string, w *eventWriter) {
	kind := `"text_delta","text"`
	if a.tool != "" {
		kind = inputDelta
	}
	m.delta(w, a.position(), kind, text)
}

func (m messages) end(a *answer, w *eventWriter) {
	usage := ""
	if !a.noUsage {
		usage = fmt.Sprintf(`,"usage":{"output_tokens":%d%s}`, a.outputTokens(), m.iterations(a))
	}
	m.stopBlock(w, a.position())
	for n, call := range a.laterCalls {
		index := a.position() + n + 1
		m.startBlock(w, index, m.toolUse(a, n+1, call.Name, "{}"))
		m.delta(w, index, inputDelta, call.Arguments)
		m.stopBlock(w, index)
	}
	w.event("message_delta", `{"type":"message_delta","delta":{"stop_reason":%s,"stop_sequence":null}%s}`, m.stopReason(a), usage)
	w.event("message_stop", `{"type":"message_stop"}`)
}

func (m messages) fail(_ *answer, p *problem, w *eventWriter) { w.event("error", "%s", m.errorBody(p)) }

func (m messages) message(a *answer, content, stopReason string, outputTokens int) []byte {
	body := fmt.Appendf(nil, `{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,"stop_sequence":null`,
		a.id, quote(a.model), content, stopReason)
	if !a.noUsage {
		own := pass{a.inputTokens, a.cachedTokens, a.writtenTokens, outputTokens}
		body = fmt.Appendf(body, `,"usage":{%s`, m.counts(a, own))
		if a.speed != "" {
			body = fmt.Appendf(body, `,"speed":%s`, quote(cmp.Or(a.servedTier, "standard")))
		}
		if stopReason != "null" {
			body = append(body, m.iterations(a)...)
		}
		body = append(body, '}')
	}
	return append(body, '}')
}

// counts returns the members of a usage object for one pass.
func (messages) counts(a *answer, p pass) string {
	counts := fmt.Sprintf(`"input_tokens":%d,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d`,
		p.input-p.written-p.cached, p.written, p.cached, p.output)
	if a.cachesForAnHour {
		counts += fmt.Sprintf(`,"cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":%d}`, p.written)
	}
	return counts
}

// iterations returns the member of a usage object that alone tells of a compaction.
func (m messages) iterations(a *answer) string {
	if a.compaction == (pass{}) {
		return ""
	}
	return fmt.Sprintf(`,"iterations":[{"type":"compaction",%s},{"type":"message",%s}]`,
		m.counts(a, a.compaction), m.counts(a, pass{input: a.inputTokens, output: a.outputTokens()}))
}

func (messages) toolUse(a *answer, n int, name, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":%s}`, a.callID("toolu_"+a.id, n), quote(name), input)
}

func (m messages) block(a *answer, text []byte, toolInput string) string {
	if a.tool != "" {
		return m.toolUse(a, 0, a.tool, toolInput)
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
