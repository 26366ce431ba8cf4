package simulator

import (
	"fmt"
	"slices"
	"strings"
)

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
	output := append([]string{r.finishedItem(a)}, r.laterItems(a)...)
	if a.thought != "" {
		output = slices.Insert(output, 0, r.reasoning(a, r.summary(a.thought)))
	}
	return r.response(a, r.status(a), strings.Join(output, ","), more+a.tierMember())
}

// laterItems follow the text or the first call.
func (r responses) laterItems(a *answer) (items []string) {
	for n, call := range a.laterCalls {
		items = append(items, r.functionCall(a, n+1, "completed", call.Name, quote(call.Arguments)))
	}
	if a.wantsReasoning && a.vendor == "" {
		items = append(items, encryptedItem(a, "reasoning", "rs"))
	}
	return items
}

func (responses) reasoning(a *answer, summary string) string {
	encrypted := ""
	if a.wantsReasoning {
		encrypted = fmt.Sprintf(`,"encrypted_content":%q`, encrypt("rs_"+a.id))
	}
	return fmt.Sprintf(`{"id":"rs_%s","type":"reasoning","summary":[%s]%s}`, a.id, summary, encrypted)
}

func (responses) summary(text string) string {
	return fmt.Sprintf(`{"type":"summary_text","text":%s}`, quote(text))
}

func (r responses) streamThought(a *answer, w *eventWriter) {
	r.event(w, "response.output_item.added", `"output_index":0,"item":%s`, r.reasoning(a, ""))
	r.event(w, "response.reasoning_summary_part.added", inSummary+`"part":%s`, a.id, r.summary(""))
	r.event(w, "response.reasoning_summary_text.delta", inSummary+`"delta":%s`, a.id, quote(a.thought))
	r.event(w, "response.reasoning_summary_text.done", inSummary+`"text":%s`, a.id, quote(a.thought))
	r.event(w, "response.reasoning_summary_part.done", inSummary+`"part":%s`, a.id, r.summary(a.thought))
	r.event(w, "response.output_item.done", `"output_index":0,"item":%s`, r.reasoning(a, r.summary(a.thought)))
}

func (r responses) begin(a *answer, w *eventWriter) {
	started := r.response(a, "in_progress", "", `"error":null,"usage":null`)
	r.event(w, "response.created", `"response":%s`, started)
	r.event(w, "response.in_progress", `"response":%s`, started)
	if a.thought != "" {
		r.streamThought(a, w)
	}
	if a.tool != "" {
		r.event(w, "response.output_item.added", `"output_index":%d,"item":%s`, a.position(), r.functionCall(a, 0, "in_progress", a.tool, quote("")))
		return
	}
	r.event(w, "response.output_item.added", `"output_index":%d,"item":%s`, a.position(), r.message(a, "in_progress", ""))
	r.event(w, "response.content_part.added", inText+`"part":%s`, a.id, a.position(), r.part(quote("")))
}

// Where in the response an event belongs.
const (
	inText    = `"item_id":"msg_%s","output_index":%d,"content_index":0,`
	inCall    = `"item_id":"fc_%s","output_index":%d,`
	inSummary = `"item_id":"rs_%s","output_index":0,"summary_index":0,`
)

func (r responses) token(a *answer, text string, w *eventWriter) {
	if a.tool != "" {
		r.event(w, "response.function_call_arguments.delta", inCall+`"delta":%s`, a.id, a.position(), quote(text))
		return
	}
	r.event(w, "response.output_text.delta", inText+`"delta":%s,"logprobs":[]`, a.id, a.position(), quote(text))
}

func (r responses) end(a *answer, w *eventWriter) {
	text := a.quotedText()
	if a.tool != "" {
		r.event(w, "response.function_call_arguments.done", inCall+`"name":%s,"arguments":%s`, a.id, a.position(), quote(a.tool), text)
	} else {
		r.event(w, "response.output_text.done", inText+`"text":%s,"logprobs":[]`, a.id, a.position(), text)
		r.event(w, "response.content_part.done", inText+`"part":%s`, a.id, a.position(), r.part(text))
	}
	r.event(w, "response.output_item.done", `"output_index":%d,"item":%s`, a.position(), r.finishedItem(a))
	for n, item := range r.laterItems(a) {
		index := a.position() + n + 1
		if n < len(a.laterCalls) {
			call := a.laterCalls[n]
			r.event(w, "response.output_item.added", `"output_index":%d,"item":%s`, index, r.functionCall(a, n+1, "in_progress", call.Name, quote("")))
			r.event(w, "response.function_call_arguments.delta", inCall+`"delta":%s`, a.callID(a.id, n+1), index, quote(call.Arguments))
			r.event(w, "response.function_call_arguments.done", inCall+`"name":%s,"arguments":%s`, a.callID(a.id, n+1), index, quote(call.Name), quote(call.Arguments))
		} else {
			r.event(w, "response.output_item.added", `"output_index":%d,"item":%s`, index, item)
		}
		r.event(w, "response.output_item.done", `"output_index":%d,"item":%s`, index, item)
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
		return r.functionCall(a, 0, r.status(a), a.tool, a.quotedText())
	}
	return r.message(a, r.status(a), r.part(a.quotedText()))
}

func (responses) functionCall(a *answer, n int, status, name string, arguments []byte) string {
	return fmt.Sprintf(`{"id":%q,"type":"function_call","status":%q,"call_id":%q,"name":%s,"arguments":%s}`,
		a.callID("fc_"+a.id, n), status, a.callID("call_"+a.id, n), quote(name), arguments)
}

func (responses) message(a *answer, status, content string) string {
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","status":%q,"role":"assistant","content":[%s]}`, a.id, status, content)
}

func (responses) part(text []byte) string {
	return fmt.Sprintf(`{"type":"output_text","annotations":[],"text":%s}`, text)
}
