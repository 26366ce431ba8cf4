package translate

import (
	"slices"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

type chatWriter struct {
	a *answer
	w *eventWriter

	calls, seals int64 // how many have been closed, which is the index of the next
}

func newChatWriter(a *answer, w *eventWriter) answerWriter { return &chatWriter{a: a, w: w} }

var (
	finishReasons = [...]text{stopEnd: "stop", stopSequence: "stop", stopToolUse: "tool_calls", stopLength: "length", stopFiltered: "content_filter"}
	chatMembers   = [...]text{blockText: "content", blockRefusal: "refusal", blockReasoning: "reasoning_content"}
)

func (c *chatWriter) whole() {
	var pieces [len(chatMembers)][]text
	for _, b := range c.a.blocks {
		if b.kind != blockCall && b.content.Len() > 0 {
			pieces[b.kind] = append(pieces[b.kind], b.text())
		}
	}
	w := c.writeHead(c.w.Object(element), "chat.completion").Array("choices").Object(element).Int("index", 0)
	w.Object("message").Text("role", "assistant")
	for kind, name := range chatMembers {
		switch {
		case len(pieces[kind]) > 0 || blockKind(kind) == blockText && c.a.calls == 0 && len(pieces[blockRefusal]) == 0:
			w.Text(name, pieces[kind]...)
		case blockKind(kind) != blockReasoning:
			w.Null(name)
		}
	}
	c.writeEach("reasoning_details", (*block).canGoBack, c.writeSeal)
	c.writeEach("tool_calls", func(b *block) bool { return b.kind == blockCall }, func(b *block) {
		c.writeCall(w.Object(element), b, b.text()).End()
	})
	w.End().Null("logprobs").Text("finish_reason", finishReasons[c.a.stop]).End().End()
	c.writeUsage().End()
}

// writeEach writes an array of the blocks that belong in it, if there are any.
func (c *chatWriter) writeEach(name text, belongs func(*block) bool, write func(*block)) {
	if !slices.ContainsFunc(c.a.blocks, belongs) {
		return
	}
	c.w.Array(name)
	for _, b := range c.a.blocks {
		if belongs(b) {
			write(b)
		}
	}
	c.w.End()
}

// canGoBack reports whether a block is reasoning that its provider would take in the next turn.
func (b *block) canGoBack() bool { return b.kind == blockReasoning && b.seal.form != formSummary }

// writeSeal uses OpenRouter's form, which several agents send back.
func (c *chatWriter) writeSeal(b *block) {
	c.w.Typed(element, "reasoning.encrypted").Text("data", b.seal.text()).Int("index", c.seals).End()
	c.seals++
}

func (c *chatWriter) writeHead(w *rawjson.Writer, object text) *rawjson.Writer {
	return w.Text("id", "chatcmpl-", c.a.id).Text("object", object).Int("created", c.a.created).Text("model", c.a.model)
}

// chatCallMembers returns the names under which a call has its details, and among those its arguments.
func chatCallMembers(b *block) (details, arguments text) {
	if b.tool.kind == toolCustom {
		return "custom", "input"
	}
	return "function", "arguments"
}

func (c *chatWriter) writeCall(w *rawjson.Writer, b *block, given text) *rawjson.Writer {
	details, arguments := chatCallMembers(b)
	return w.Text("id", b.id).Text("type", details).Object(details).Text("name", b.tool.name).Text(arguments, given).End()
}

func (c *chatWriter) writeUsage() *rawjson.Writer {
	u := c.a.used
	w := c.w.Object("usage").Int("prompt_tokens", u.Input).Int("completion_tokens", u.Output).Int("total_tokens", u.Input+u.Output)
	w.Object("prompt_tokens_details").Int("cached_tokens", u.Cached).Int("cache_write_tokens", u.CacheWrite).End()
	return w.Object("completion_tokens_details").Int("reasoning_tokens", u.Reasoning).End().End()
}

// delta opens a chunk as far as its delta, and sendDelta closes it from there.
func (c *chatWriter) delta() *rawjson.Writer {
	return c.writeHead(c.w.unnamed(), "chat.completion.chunk").Array("choices").Object(element).Int("index", 0).Object("delta")
}

func (c *chatWriter) sendDelta(finishReason text) {
	c.w.End().TextOrNull("finish_reason", finishReason).End().End()
	c.w.send()
}

func (c *chatWriter) begin() {
	c.delta().Text("role", "assistant").Text("content")
	c.sendDelta("")
}

func (c *chatWriter) open(b *block) {
	if b.kind == blockCall {
		c.writeCall(c.delta().Array("tool_calls").Object(element).Int("index", c.calls), b, "").End().End()
		c.sendDelta("")
	}
}

func (c *chatWriter) add(b *block, piece text) {
	if b.kind == blockCall {
		details, arguments := chatCallMembers(b)
		c.delta().Array("tool_calls").Object(element).Int("index", c.calls).Object(details).Text(arguments, piece).End().End().End()
	} else {
		c.delta().Text(chatMembers[b.kind], piece)
	}
	c.sendDelta("")
}

func (c *chatWriter) close(b *block) {
	switch {
	case b.kind == blockCall:
		c.calls++
	case b.canGoBack():
		c.delta().Array("reasoning_details")
		c.writeSeal(b)
		c.w.End()
		c.sendDelta("")
	}
}

func (c *chatWriter) end() {
	c.delta()
	c.sendDelta(finishReasons[c.a.stop])
	if c.a.reply.caller.streamsUsage {
		c.writeHead(c.w.unnamed(), "chat.completion.chunk").Raw("choices", "[]")
		c.writeUsage()
		c.w.send()
	}
	c.w.Bytes = append(c.w.Bytes, "data: [DONE]\n\n"...)
}
