package translate

import (
	"strconv"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// ownItem is in the id of every item that the gateway makes. No provider has stored those.
const ownItem = "_" + ownName

// responsesWriter makes an item of each block, and sends each item's whole series of events, without which Codex ignores it.
type responsesWriter struct {
	a *answer
	w *eventWriter

	sequence int64
	openID   text // of the item that is open
}

func newResponsesWriter(a *answer, w *eventWriter) answerWriter {
	return &responsesWriter{a: a, w: w}
}

// An itemForm is how Responses writes one kind of block.
type itemForm struct {
	kind, idPrefix text
	member         text // holds the content, in its part if it has one
	delta, done    text // the events of its content

	// Of a form whose content is in a part.
	list, partKind, partIndex text
	partAdded, partDone       text
}

var (
	textItem = itemForm{
		kind: "message", idPrefix: "msg", member: "text", delta: "response.output_text.delta", done: "response.output_text.done",
		list: "content", partKind: "output_text", partIndex: "content_index", partAdded: "response.content_part.added", partDone: "response.content_part.done",
	}
	refusalItem = itemForm{
		kind: "message", idPrefix: "msg", member: "refusal", delta: "response.refusal.delta", done: "response.refusal.done",
		list: "content", partKind: "refusal", partIndex: "content_index", partAdded: "response.content_part.added", partDone: "response.content_part.done",
	}
	reasoningItem = itemForm{
		kind: "reasoning", idPrefix: "rs", member: "text", delta: "response.reasoning_summary_text.delta", done: "response.reasoning_summary_text.done",
		list: "summary", partKind: "summary_text", partIndex: "summary_index",
		partAdded: "response.reasoning_summary_part.added", partDone: "response.reasoning_summary_part.done",
	}
	functionItem = itemForm{
		kind: "function_call", idPrefix: "fc", member: "arguments",
		delta: "response.function_call_arguments.delta", done: "response.function_call_arguments.done",
	}
	customItem = itemForm{
		kind: "custom_tool_call", idPrefix: "ctc", member: "input",
		delta: "response.custom_tool_call_input.delta", done: "response.custom_tool_call_input.done",
	}
	searchItem = itemForm{kind: "tool_search_call", idPrefix: "tsc"}
)

func formOf(b *block) *itemForm {
	switch {
	case b.kind == blockText:
		return &textItem
	case b.kind == blockRefusal:
		return &refusalItem
	case b.kind == blockReasoning:
		return &reasoningItem
	case b.tool.kind == toolCustom:
		return &customItem
	case b.tool.kind == toolSearch:
		return &searchItem
	default:
		return &functionItem
	}
}

func (r *responsesWriter) idOf(b *block) text {
	return formOf(b).idPrefix + ownItem + r.a.id + text(strconv.FormatInt(b.index, 10))
}

func (r *responsesWriter) whole() { r.writeResponse(element, true) }

func (r *responsesWriter) status() text {
	if r.a.isCutOff() {
		return "incomplete"
	}
	return "completed"
}

func (r *responsesWriter) writeResponse(name text, done bool) {
	a, asked := r.a, &r.a.reply.caller
	w := r.w.Object(name).Text("id", "resp", ownItem, a.id).Text("object", "response").Int("created_at", a.created).Text("model", a.model)
	w.Null("error").Bool("store", false).Bool("parallel_tool_calls", !asked.oneCall)
	w.Null("instructions").Null("temperature").Null("top_p").Raw("metadata", "{}") // strict decoders demand them
	w.Raw("tool_choice", asked.choiceJSON).Raw("tools", asked.toolsJSON)
	if !done {
		w.Text("status", "in_progress").Null("incomplete_details").Raw("output", "[]").Null("usage").End()
		return
	}
	w.Text("status", r.status())
	switch a.stop {
	case stopLength:
		w.Object("incomplete_details").Text("reason", "max_output_tokens").End()
	case stopFiltered:
		w.Object("incomplete_details").Text("reason", "content_filter").End()
	default:
		w.Null("incomplete_details")
	}
	w.Array("output")
	for _, b := range a.blocks {
		r.writeItem(element, b, true)
	}
	w.End()
	u := a.used
	w.Object("usage").Int("input_tokens", u.Input).Int("output_tokens", u.Output).Int("total_tokens", u.Input+u.Output)
	w.Object("input_tokens_details").Int("cached_tokens", u.Cached).Int("cache_write_tokens", u.CacheWrite).End()
	w.Object("output_tokens_details").Int("reasoning_tokens", u.Reasoning).End().End().End()
}

// writeItem writes an item as it is when it is done, or else as it is before any content.
func (r *responsesWriter) writeItem(name text, b *block, done bool) {
	form := formOf(b)
	content, status := text(""), text("in_progress")
	if done {
		content, status = b.text(), "completed"
	}
	if done && r.a.cutsOff(b) {
		status = "incomplete"
	}
	w := r.w.Object(name).Text("id", r.idOf(b)).Text("type", form.kind)
	switch {
	case form == &reasoningItem && done:
		w.Text("encrypted_content", b.seal.text())
	case form == &reasoningItem:
	case b.kind != blockCall:
		w.Text("status", status).Text("role", "assistant")
	case form == &searchItem:
		input := arguments{encoded: content}.asObject()
		w.Text("status", status).Text("call_id", b.id).Text("execution", "client").Raw("arguments", parsed(input).Compact())
	default:
		w.Text("status", status).Text("call_id", b.id).TextIfAny("namespace", b.tool.namespace)
		w.Text("name", b.tool.name).Text(form.member, content)
	}
	if form.list != "" {
		w.Array(form.list)
		if content != "" {
			r.writePart(element, form, content)
		}
		w.End()
	}
	w.End()
}

func (r *responsesWriter) writePart(name text, form *itemForm, content text) {
	r.w.Typed(name, form.partKind).Text(form.member, content)
	if form == &textItem {
		r.w.Raw("annotations", "[]").Raw("logprobs", "[]")
	}
	r.w.End()
}

func (r *responsesWriter) event(name text) *rawjson.Writer {
	r.sequence++
	return r.w.named(name).Int("sequence_number", r.sequence-1)
}

// contentEvent opens an event about the content of the item that is open.
func (r *responsesWriter) contentEvent(name text, b *block) *rawjson.Writer {
	w, form := r.event(name).Text("item_id", r.openID).Int("output_index", b.index), formOf(b)
	if form.list != "" {
		w.Int(form.partIndex, 0)
	}
	if name == textItem.delta || name == textItem.done {
		w.Raw("logprobs", "[]")
	}
	return w
}

func (r *responsesWriter) sendResponse(name text, done bool) {
	r.event(name)
	r.writeResponse("response", done)
	r.w.send()
}

func (r *responsesWriter) sendItem(name text, b *block, done bool) {
	r.event(name).Int("output_index", b.index)
	r.writeItem("item", b, done)
	r.w.send()
}

func (r *responsesWriter) sendPart(name text, b *block, content text) {
	r.contentEvent(name, b)
	r.writePart("part", formOf(b), content)
	r.w.send()
}

func (r *responsesWriter) begin() {
	r.sendResponse("response.created", false)
	r.sendResponse("response.in_progress", false)
}

func (r *responsesWriter) open(b *block) {
	r.openID = r.idOf(b)
	r.sendItem("response.output_item.added", b, false)
}

func (r *responsesWriter) add(b *block, piece text) {
	form := formOf(b)
	if form.list != "" && len(piece) == b.content.Len() { // the first piece: reasoning may have none
		r.sendPart(form.partAdded, b, "")
	}
	if form.delta != "" {
		r.contentEvent(form.delta, b).Text("delta", piece)
		r.w.send()
	}
}

func (r *responsesWriter) close(b *block) {
	form := formOf(b)
	hasPart := form.list != "" && b.content.Len() > 0
	if hasPart || form.list == "" && form.done != "" {
		w := r.contentEvent(form.done, b).Text(form.member, b.text())
		if form == &functionItem {
			w.Text("name", b.tool.name)
		}
		r.w.send()
	}
	if hasPart {
		r.sendPart(form.partDone, b, b.text())
	}
	r.sendItem("response.output_item.done", b, true)
}

func (r *responsesWriter) end() { r.sendResponse("response."+r.status(), true) }
