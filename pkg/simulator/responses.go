package simulator

import "fmt"

// responses is OpenAI's /v1/responses.
type responses struct{ openAIErrors }

func (r responses) whole(a *answer) []byte {
	more := `"error":null,"incomplete_details":null`
	if a.truncated {
		more = `"error":null,"incomplete_details":{"reason":"max_output_tokens"}`
	}
	if !a.noUsage {
		more += fmt.Sprintf(`,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d%s},"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`,
			a.inputTokens, a.cachedTokens, a.writesMember(), a.outputTokens(), a.inputTokens+a.outputTokens())
	}
	output := r.finishedItem(a)
	if a.wantsReasoning {
		output += "," + encryptedItem(a, "reasoning", "rs")
	}
	return r.response(a, r.status(a), output, more+a.tierMember())
}

func (r responses) begin(a *answer, w *eventWriter) {
	started := r.response(a, "in_progress", "", `"error":null,"usage":null`)
	r.event(w, "response.created", `"response":%s`, started)
	r.event(w, "response.in_progress", `"response":%s`, started)
	if a.tool != "" {
		r.event(w, "response.output_item.added", `"output_index":0,"item":%s`, r.functionCall(a, "in_progress", quote("")))
		return
	}
	r.event(w, "response.output_item.added", `"output_index":0,"item":%s`, r.message(a, "in_progress", ""))
	r.event(w, "response.content_part.added", inText+`"part":%s`, a.id, r.part(quote("")))
}

// Where in the response an event belongs.
const (
	inText = `"item_id":"msg_%s","output_index":0,"content_index":0,`
	inCall = `"item_id":"fc_%s","output_index":0,`
)

func (r responses) token(a *answer, text string, w *eventWriter) {
	if a.tool != "" {
		r.event(w, "response.function_call_arguments.delta", inCall+`"delta":%s`, a.id, quote(text))
		return
	}
	r.event(w, "response.output_text.delta", inText+`"delta":%s,"logprobs":[]`, a.id, quote(text))
}

func (r responses) end(a *answer, w *eventWriter) {
	text := a.quotedText()
	if a.tool != "" {
		r.event(w, "response.function_call_arguments.done", inCall+`"name":%s,"arguments":%s`, a.id, quote(a.tool), text)
	} else {
		r.event(w, "response.output_text.done", inText+`"text":%s,"logprobs":[]`, a.id, text)
		r.event(w, "response.content_part.done", inText+`"part":%s`, a.id, r.part(text))
	}
	r.event(w, "response.output_item.done", `"output_index":0,"item":%s`, r.finishedItem(a))
	if a.wantsReasoning {
		r.event(w, "response.output_item.added", `"output_index":1,"item":%s`, encryptedItem(a, "reasoning", "rs"))
		r.event(w, "response.output_item.done", `"output_index":1,"item":%s`, encryptedItem(a, "reasoning", "rs"))
	}
	r.event(w, "response."+r.status(a), `"response":%s`, r.whole(a))
}

func (r responses) fail(a *answer, p *problem, w *eventWriter) {
	if a.fault == ResponseError {
		r.event(w, "error", `"code":%s,"message":%s,"param":null`, quote(p.code), quote(p.message))
		return
	}
	reason := fmt.Sprintf(`"error":{"code":%s,"message":%s}`, quote(p.code), quote(p.message))
	r.event(w, "response.failed", `"response":%s`, r.response(a, "failed", "", reason))
}

func (responses) event(w *eventWriter, name, fields string, args ...any) {
	w.event(name, `{"type":"%s","sequence_number":%d,%s}`, name, w.count, fmt.Appendf(nil, fields, args...))
}

func (responses) status(a *answer) string { return a.ending("completed", "incomplete", "completed") }

func (responses) response(a *answer, status, output, more string) []byte {
	return fmt.Appendf(nil, `{"id":"resp_%s","object":"response","created_at":%d,"status":%q,"model":%s,"output":[%s],%s}`,
		a.id, a.created, status, quote(a.model), output, more)
}

func (r responses) finishedItem(a *answer) string {
	if a.tool != "" {
		return r.functionCall(a, r.status(a), a.quotedText())
	}
	return r.message(a, r.status(a), r.part(a.quotedText()))
}

func (responses) functionCall(a *answer, status string, arguments []byte) string {
	return fmt.Sprintf(`{"id":"fc_%s","type":"function_call","status":%q,"call_id":"call_%s","name":%s,"arguments":%s}`, a.id, status, a.id, quote(a.tool), arguments)
}

func (responses) message(a *answer, status, content string) string {
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","status":%q,"role":"assistant","content":[%s]}`, a.id, status, content)
}

func (responses) part(text []byte) string {
	return fmt.Sprintf(`{"type":"output_text","annotations":[],"text":%s}`, text)
}
