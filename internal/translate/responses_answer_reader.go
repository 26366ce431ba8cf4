package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

type responsesReader struct {
	*answer
	// items has each item under its index, its id and its call's id, since servers differ in which they repeat.
	items map[string]*outputItem
	last  *outputItem
}

type outputItem struct {
	call     *block
	streamed bool  // some of its content has come in deltas
	part     int64 // the index of the summary that the last delta was of
	done     bool
}

func newResponsesReader(a *answer) answerReader {
	return &responsesReader{answer: a, items: map[string]*outputItem{}}
}

func (r *responsesReader) whole(response value) {
	r.begin(response.Get("model").Text(), response.Get("created_at").Int())
	// A stream has told of the items already, though some servers tell of calls or text only here, or do not finish them.
	toldText := r.blank != "" || slices.ContainsFunc(r.blocks, func(b *block) bool { return b.kind == blockText || b.kind == blockRefusal })
	toldItems, toldCalls := r.last != nil, slices.ContainsFunc(r.blocks, (*block).takesArguments)
	for _, v := range response.Get("output").Elements {
		if begun := r.items[v.Get("call_id").Raw()]; begun != nil {
			r.finishItem(begun, v)
		} else if !toldItems || !toldCalls && isCall(v) || !toldText && v.Type() == "message" {
			r.finishItem(&outputItem{}, v)
		}
	}
	switch reason := response.Get("incomplete_details").Get("reason").Text(); {
	case reason == "content_filter":
		r.stop = stopFiltered
	case reason != "" || response.Get("status").Text() == "incomplete":
		r.stop = stopLength
	}
}

func (r *responsesReader) event(name text, data value) {
	delta := data.Get("delta").Text()
	switch cmp.Or(data.Type(), name) {
	case "response.created", "response.in_progress":
		r.begin(data.Get("response").Get("model").Text(), data.Get("response").Get("created_at").Int())
	case "response.output_item.added":
		r.startCall(r.newItem(data), data.Get("item"))
	case "response.output_text.delta":
		r.itemOfDelta(data)
		r.say(blockText, delta)
	case "response.refusal.delta":
		r.itemOfDelta(data)
		r.say(blockRefusal, delta)
	case "response.reasoning_text.delta":
		r.itemOfDelta(data)
		r.think(formReasoningText, delta)
	case "response.reasoning_summary_text.delta":
		r.summarize(r.itemOfDelta(data), data.Get("summary_index").Int(), delta)
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		if item := r.itemOf(data); item.call != nil && delta != "" {
			item.streamed = true
			r.addArguments(item.call, delta)
		}
	case "response.function_call_arguments.done":
		r.catchUp(r.itemOf(data), data)
	case "response.output_item.done":
		r.finishItem(r.itemOf(data), data.Get("item"))
	case "response.completed", "response.incomplete":
		r.whole(data.Get("response"))
	}
}

// namesIn returns the names by which an event may refer to an item, the surest first.
func namesIn(event value) [3]string {
	item := event.Get("item")
	return [...]string{event.Get("output_index").Raw(), event.Get("item_id").Or(item.Get("id")).Raw(), item.Get("call_id").Raw()}
}

func (r *responsesReader) newItem(event value) *outputItem {
	r.last = &outputItem{}
	for _, name := range namesIn(event) {
		if name != "" {
			r.items[name] = r.last
			r.size += len(name) + blockOverhead
		}
	}
	return r.last
}

func (r *responsesReader) itemOf(event value) *outputItem {
	names := namesIn(event)
	for _, name := range names {
		if item := r.items[name]; item != nil {
			return item
		}
	}
	if r.last != nil && !r.last.done && names[0] == "" {
		return r.last
	}
	return r.newItem(event)
}

func (r *responsesReader) itemOfDelta(event value) *outputItem {
	item := r.itemOf(event)
	item.streamed = item.streamed || event.Get("delta").Text() != ""
	return item
}

func (r *responsesReader) summarize(item *outputItem, part int64, piece text) {
	if part != item.part && r.thought() != "" {
		r.think(formSummary, paragraphBreak)
	}
	item.part = part
	r.think(formSummary, piece)
}

func isCall(item value) bool {
	return item.Type() == "function_call" || item.Type() == "custom_tool_call"
}

func (r *responsesReader) startCall(item *outputItem, v value) {
	if name := v.Get("name").Text(); item.call == nil && name != "" && isCall(v) {
		item.call = r.call(v.Get("call_id").Or(v.Get("id")).Text(), name, v.Type() == "custom_tool_call")
	}
}

// finishItem takes a whole item, and tells whatever of it has not come in deltas. It ignores those of the provider's own tools.
func (r *responsesReader) finishItem(item *outputItem, v value) {
	if item.done {
		return
	}
	item.done = true
	r.startCall(item, v)
	if item.call != nil {
		r.catchUp(item, v)
	} else if !item.streamed {
		r.readContent(item, v)
	}
	if encrypted := v.Get("encrypted_content").Text(); encrypted != "" && v.Type() == "reasoning" {
		r.sign(formEncrypted, encrypted)
	}
	if item.call != nil {
		r.endCall(item.call)
	}
}

// catchUp takes all of a call's arguments, and tells the part that its deltas have not.
func (r *responsesReader) catchUp(item *outputItem, v value) {
	b, all := item.call, argumentsIn(v)
	switch {
	case b == nil || all == "":
	case !item.streamed:
		item.streamed = true
		r.addArguments(b, all)
	case !b.freeText && !b.hasWholeArguments():
		if rest, follows := strings.CutPrefix(all.Decode(), b.sent().Decode()); follows {
			r.addArguments(b, rawjson.Escape(rest))
		}
	}
}

func (r *responsesReader) readContent(item *outputItem, v value) {
	for i, summary := range v.Get("summary").Elements {
		r.summarize(item, int64(i), summary.Get("text").Text())
	}
	for _, content := range v.Get("content").Elements {
		switch {
		case v.Type() == "reasoning":
			r.think(formReasoningText, content.Get("text").Text())
		case content.Type() == "refusal":
			r.say(blockRefusal, content.Get("refusal").Text())
		case v.Type() == "message":
			r.say(blockText, content.Get("text").Text())
		}
	}
}
