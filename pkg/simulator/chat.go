package simulator

import "fmt"

// chat is OpenAI's /v1/chat/completions.
type chat struct{ openAIErrors }

func (c chat) whole(a *answer) []byte {
	text := a.quotedText()
	body := fmt.Appendf(make([]byte, 0, 512+len(text)),
		`{"id":"chatcmpl-%s","object":"chat.completion","created":%d,"model":%s,"choices":[`, a.id, a.created, quote(a.model))
	for i := range a.choices {
		if i > 0 {
			body = append(body, ',')
		}
		body = fmt.Appendf(body, `{"index":%d,"finish_reason":"%s","message":{"role":"assistant","content":`, i, c.finishReason(a))
		if a.tool == "" {
			body = append(body, text...)
		} else {
			body = fmt.Appendf(body, `null,"tool_calls":[{"id":"call_%s-%d","type":"function","function":{"name":%s,"arguments":%s}}]`, a.id, i, quote(a.tool), text)
		}
		body = append(body, "}}"...)
	}
	if a.noUsage {
		return append(body, "]}"...)
	}
	return fmt.Appendf(body, `],"usage":%s}`, c.usage(a))
}

func (c chat) begin(a *answer, w *eventWriter) {
	for i := range a.choices {
		delta := `{"role":"assistant","content":""}`
		if a.tool != "" {
			delta = fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{"index":0,"id":"call_%s-%d","type":"function","function":{"name":%s,"arguments":""}}]}`, a.id, i, quote(a.tool))
		}
		c.chunk(a, w, i, delta, "null")
	}
}

func (c chat) token(a *answer, text string, w *eventWriter) {
	delta := `{"content":` + string(quote(text)) + `}`
	if a.tool != "" {
		delta = `{"tool_calls":[{"index":0,"function":{"arguments":` + string(quote(text)) + `}}]}`
	}
	for i := range a.choices {
		c.chunk(a, w, i, delta, "null")
	}
}

func (c chat) end(a *answer, w *eventWriter) {
	for i := range a.choices {
		c.chunk(a, w, i, "{}", `"`+c.finishReason(a)+`"`)
	}
	if a.includeUsage && !a.noUsage {
		w.event("", chunkHead+`"choices":[],"usage":%s}`, a.id, a.created, quote(a.model), c.usage(a))
	}
	w.done()
}

func (c chat) fail(_ *answer, p *problem, w *eventWriter) { w.event("", "%s", c.errorBody(p)) }

const chunkHead = `{"id":"chatcmpl-%s","object":"chat.completion.chunk","created":%d,"model":%s,`

func (chat) chunk(a *answer, w *eventWriter, index int, delta, finishReason string) {
	usage := ""
	if a.includeUsage {
		usage = `,"usage":null`
	}
	w.event("", chunkHead+`"choices":[{"index":%d,"delta":%s,"finish_reason":%s}]%s}`, a.id, a.created, quote(a.model), index, delta, finishReason, usage)
}

func (chat) finishReason(a *answer) string { return a.ending("stop", "length", "tool_calls") }

func (chat) usage(a *answer) string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, a.inputTokens, a.outputTokens(), a.inputTokens+a.outputTokens())
}
