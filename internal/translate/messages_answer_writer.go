package translate

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

type messagesWriter struct {
	a *answer
	w *eventWriter
}

func newMessagesWriter(a *answer, w *eventWriter) answerWriter { return messagesWriter{a, w} }

var stopReasons = [...]text{stopEnd: "end_turn", stopSequence: "stop_sequence", stopToolUse: "tool_use", stopLength: "max_tokens", stopFiltered: "refusal"}

func (m messagesWriter) whole() {
	w := m.writeHead(element).Array("content")
	for _, b := range m.a.blocks {
		switch b.kind {
		case blockReasoning:
			m.writeThinking(element, b.text(), b.seal.text())
		case blockCall:
			m.writeCall(element, b, m.a.argumentsObject(b))
		default:
			w.Typed(element, "text").Text("text", b.text()).End()
		}
	}
	w.End()
	m.writeStop()
	m.writeUsage().End()
}

func (m messagesWriter) writeHead(name text) *rawjson.Writer {
	return m.w.Object(name).Text("id", "msg_", m.a.id).Text("type", "message").Text("role", "assistant").Text("model", m.a.model)
}

func (m messagesWriter) writeThinking(name, thinking, signature text) {
	m.w.Typed(name, "thinking").Text("thinking", thinking).Text("signature", signature).End()
}

func (m messagesWriter) writeCall(name text, b *block, input string) {
	m.w.Typed(name, "tool_use").Text("id", b.id).Text("name", b.tool.name).Raw("input", input).End()
}

func (m messagesWriter) writeStop() *rawjson.Writer {
	stop, sequence := m.a.stop, m.a.stopSequence
	if stop == stopEnd && slices.ContainsFunc(m.a.blocks, func(b *block) bool { return b.kind == blockRefusal }) {
		stop = stopFiltered
	}
	if stop != stopSequence {
		sequence = ""
	}
	return m.w.Text("stop_reason", stopReasons[stop]).TextOrNull("stop_sequence", sequence)
}

// writeUsage takes the cached tokens out of the input, or clients would count them twice.
func (m messagesWriter) writeUsage() *rawjson.Writer {
	u := m.a.used
	w := m.w.Object("usage").Int("input_tokens", max(0, u.Input-u.Cached-u.CacheWrite))
	w.Int("cache_creation_input_tokens", u.CacheWrite).Int("cache_read_input_tokens", u.Cached).Int("output_tokens", u.Output)
	if u.Reasoning > 0 {
		w.Object("output_tokens_details").Int("thinking_tokens", u.Reasoning).End()
	}
	return w.End()
}

func (m messagesWriter) begin() {
	m.w.named("message_start")
	m.writeHead("message").Raw("content", "[]").Null("stop_reason").Null("stop_sequence")
	m.writeUsage().End()
	m.w.send()
}

func (m messagesWriter) open(b *block) {
	const name = "content_block"
	m.w.named("content_block_start").Int("index", b.index)
	switch b.kind {
	case blockReasoning:
		m.writeThinking(name, "", "")
	case blockCall:
		m.writeCall(name, b, "{}")
	default:
		m.w.Typed(name, "text").Text("text").End()
	}
	m.w.send()
}

func (m messagesWriter) add(b *block, piece text) {
	switch b.kind {
	case blockReasoning:
		m.sendDelta(b, "thinking_delta", "thinking", piece)
	case blockCall:
		if startsAnObject(b) {
			m.sendDelta(b, "input_json_delta", "partial_json", piece)
		}
	default:
		m.sendDelta(b, "text_delta", "text", piece)
	}
}

// startsAnObject reports whether a call's arguments can be sent as they come. Any others are sent inside an object, at their end.
func startsAnObject(b *block) bool {
	return strings.HasPrefix(strings.TrimLeft(string(b.text()), " "), "{")
}

func (m messagesWriter) sendDelta(b *block, kind, name, piece text) {
	m.w.named("content_block_delta").Int("index", b.index).Typed("delta", kind).Text(name, piece).End()
	m.w.send()
}

func (m messagesWriter) close(b *block) {
	switch {
	case b.kind == blockReasoning:
		m.sendDelta(b, "signature_delta", "signature", b.seal.text())
	case b.kind == blockCall && !startsAnObject(b):
		m.sendDelta(b, "input_json_delta", "partial_json", rawjson.Escape(m.a.argumentsObject(b)))
	}
	m.w.named("content_block_stop").Int("index", b.index)
	m.w.send()
}

func (m messagesWriter) end() {
	m.w.named("message_delta").Object("delta")
	m.writeStop().End()
	m.writeUsage()
	m.w.send()
	m.w.named("message_stop")
	m.w.send()
}
