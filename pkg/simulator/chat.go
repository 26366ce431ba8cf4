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
		body = fmt.Appendf(body, `{"index":%d,"finish_reason":%s,"message":{"role":"assistant",%s"content":`, i, c.finishReason(a), c.thought(a))
		if a.tool == "" {
			body = append(body, text...)
		} else {
			body = fmt.Appendf(body, `null,"tool_calls":[{%s}`, c.call(a, i, 0, a.tool, text))
			for n, call := range a.laterCalls {
				body = fmt.Appendf(body, `,{%s}`, c.call(a, i, n+1, call.Name, quote(call.Arguments)))
			}
			body = append(body, ']')
		}
		if a.vendor == OpenAI { // callers send these back, and some providers refuse them
			body = append(body, `,"refusal":null,"annotations":[]`...)
		}
		body = append(body, "}}"...)
	}
	if a.noUsage {
		return append(body, "]}"...)
	}
	return fmt.Appendf(body, `],"usage":%s%s}`, c.usage(a), a.tierMember())
}

// thought returns a member of a message, with its comma.
func (chat) thought(a *answer) string {
	if a.thought == "" {
		return ""
	}
	return fmt.Sprintf(`"reasoning_content":%s,`, quote(a.thought))
}

// call returns the members of a choice's nth tool call.
func (chat) call(a *answer, choice, n int, name string, arguments []byte) string {
	id := a.callID(fmt.Sprintf("call_%s-%d", a.id, choice), n)
	members := fmt.Sprintf(`"id":%q,"type":"function","function":{"name":%s,"arguments":%s}`, id, quote(name), arguments)
	if n == 0 && a.signature != "" {
		members += fmt.Sprintf(`,"extra_content":{"google":{"thought_signature":%q}}`, a.signature)
	}
	return members
}

// callIndex returns a member of a streamed call, with its comma. Gemini leaves it out.
func (chat) callIndex(a *answer, n int) string {
	if a.vendor == Gemini {
		return ""
	}
	return fmt.Sprintf(`"index":%d,`, n)
}

func (c chat) begin(a *answer, w *eventWriter) {
	for i := range a.choices {
		if a.thought != "" {
			c.chunk(a, w, i, `{"role":"assistant",`+c.thought(a)+`"content":null}`, "null")
		}
		delta := `{"role":"assistant","content":""}`
		if a.tool != "" {
			delta = fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{%s%s}]}`, c.callIndex(a, 0), c.call(a, i, 0, a.tool, quote("")))
		}
		c.chunk(a, w, i, delta, "null")
	}
	if a.fault == Timings {
		c.chunkWith(a, w, `"choices":[{"index":0,"delta":{"role":"assistant","content":null},"finish_reason":null}],`+
			`"prompt_progress":{"total":%d,"cache":0,"processed":%[1]d,"time_ms":1}`, a.inputTokens)
	}
}

func (c chat) token(a *answer, text string, w *eventWriter) {
	delta := `{"content":` + string(quote(text)) + `}`
	if a.tool != "" {
		delta = `{"tool_calls":[{` + c.callIndex(a, 0) + `"function":{"arguments":` + string(quote(text)) + `}}]}`
	}
	for i := range a.choices {
		c.chunk(a, w, i, delta, "null")
	}
}

func (c chat) end(a *answer, w *eventWriter) {
	for i := range a.choices {
		for n, call := range a.laterCalls {
			c.chunk(a, w, i, `{"tool_calls":[{`+c.callIndex(a, n+1)+c.call(a, i, n+1, call.Name, quote(call.Arguments))+`}]}`, "null")
		}
		if a.fault == Timings && !a.includeUsage { // llama.cpp puts them on whichever chunk is last
			c.chunkWith(a, w, `"choices":[{"index":%d,"delta":{},"finish_reason":%s}],"timings":%s`, i, c.finishReason(a), timings(a))
		} else {
			c.chunk(a, w, i, "{}", c.finishReason(a))
		}
	}
	if a.fault == ModerationChunk {
		c.chunkWith(a, w, `"choices":[],"moderation":{"input":%s,"output":%[1]s}`, moderationVerdict)
	}
	c.closingChunk(a, w)
	w.done()
}

const moderationVerdict = `{"type":"moderation_results","model":"` + defaultModerator + `","results":[` + notFlagged + `]}`

// closingChunk writes the chunk that holds the usage, if there is one.
func (c chat) closingChunk(a *answer, w *eventWriter) {
	switch {
	case a.fault == ErrorWithUsage:
		c.chunkWith(a, w, `"error":{"code":400,"message":"Token limit reached"},`+
			`"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}],"usage":%s`, c.usage(a))
	case !a.includeUsage || a.noUsage:
	case a.fault == BareUsage:
		c.chunkWith(a, w, `"usage":%s`, c.usage(a))
	case a.fault == Timings:
		c.chunkWith(a, w, `"choices":[],"usage":%s,"timings":%s`, c.usage(a), timings(a))
	default:
		c.chunkWith(a, w, `"choices":[],"usage":%s`, c.usage(a))
	}
}

func timings(a *answer) string {
	return fmt.Sprintf(`{"cache_n":0,"prompt_n":%d,"prompt_ms":1.0,"predicted_n":%d,"predicted_ms":1.0}`, a.inputTokens, a.outputTokens())
}

func (c chat) fail(_ *answer, p *problem, w *eventWriter) { w.event("", "%s", c.errorBody(p)) }

const chunkHead = `{"id":"chatcmpl-%s","object":"chat.completion.chunk","created":%d,"model":%s,`

func (chat) chunkWith(a *answer, w *eventWriter, fields string, args ...any) {
	w.event("", chunkHead+"%s%s}", a.id, a.created, quote(a.model), fmt.Appendf(nil, fields, args...), a.tierMember())
}

func (chat) chunk(a *answer, w *eventWriter, index int, delta, finishReason string) {
	more := a.tierMember()
	if a.includeUsage {
		more += `,"usage":null`
	}
	w.event("", chunkHead+`"choices":[{"index":%d,"delta":%s,"finish_reason":%s}]%s}`, a.id, a.created, quote(a.model), index, delta, finishReason, more)
}

// finishReason returns JSON.
func (chat) finishReason(a *answer) string {
	switch {
	case a.fault == Aborted:
		return `"abort"`
	case a.fault == Unfinished:
		return "null"
	case a.vendor == Gemini && a.stream:
		return a.ending(`"stop"`, `"length"`, `"stop"`)
	default:
		return a.ending(`"stop"`, `"length"`, `"tool_calls"`)
	}
}

func (chat) usage(a *answer) string {
	if a.fault == Unfinished {
		return `{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`
	}
	details := ""
	if a.cachedTokens > 0 || a.reportsWrites {
		details = fmt.Sprintf(`,"prompt_tokens_details":{"cached_tokens":%d%s}`, a.cachedTokens, a.writesMember())
	}
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d%s}`, a.inputTokens, a.outputTokens(), a.inputTokens+a.outputTokens(), details)
}
