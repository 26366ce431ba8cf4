package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

type chatReader struct {
	*answer
	started []*chatCall
}

// chatCall is a call that a stream has begun to tell of.
type chatCall struct {
	index int64
	id    text
	block *block // nil until it has a name
	early text   // the arguments that came before that
}

func newChatReader(a *answer) answerReader { return &chatReader{answer: a} }

func (r *chatReader) whole(body value) {
	r.begin(body.Get("model").Text(), body.Get("created").Int())
	choice := body.Get("choices").First()
	r.readMessage(choice.Get("message"))
	for _, v := range choice.Get("message").Get("tool_calls").Elements {
		c := &chatCall{}
		r.readCall(c, v)
		if c.block != nil {
			r.endCall(c.block)
		}
	}
	r.readFinish(choice)
}

func (r *chatReader) event(_ text, chunk value) {
	choice := chunk.Get("choices").First()
	if !choice.IsObject() {
		return
	}
	if !r.begun {
		r.begin(chunk.Get("model").Text(), chunk.Get("created").Int())
	}
	delta := choice.Get("delta")
	if choice.Get("index").Int() == 0 { // the caller gets one answer, though some servers number the choices of its calls
		r.readMessage(delta)
		r.readFinish(choice)
	}
	for _, v := range delta.Get("tool_calls").Elements {
		r.readCall(r.callOf(v), v)
	}
}

// readMessage takes all of a message or a delta but its calls.
func (r *chatReader) readMessage(message value) {
	r.readReasoning(message)
	content := message.Get("content")
	r.say(blockText, content.Text())
	for _, piece := range content.Elements { // as Mistral's models that reason send it
		for _, thought := range piece.Get("thinking").Elements {
			r.think(formSummary, thought.Get("text").Text())
		}
		r.say(blockText, piece.Get("text").Text())
	}
	if refusal := message.Get("refusal").Text(); refusal != "" {
		r.say(blockRefusal, refusal)
	}
}

// readReasoning takes the text from the first place that has it, since some servers give it in several.
func (r *chatReader) readReasoning(message value) {
	form, thought := formReasoningContent, message.Get(formReasoningContent).Text()
	if thought == "" {
		form, thought = formReasoning, message.Get(formReasoning).Text()
	}
	r.think(form, thought)
	for _, detail := range message.Get("reasoning_details").Elements {
		if thought == "" {
			r.think(formSummary, detail.Get("text").Or(detail.Get("summary")).Text())
		}
		r.readDetail(detail)
	}
}

// readDetail keeps those of OpenRouter's reasoning_details that the model behind it will check.
func (r *chatReader) readDetail(detail value) {
	if detail.Get("signature").IsZero() && detail.Get("data").IsZero() {
		return
	}
	var w rawjson.Writer
	w.Object(element)
	for name, v := range detail.Members {
		if name != "text" {
			w.Copy(name, v)
		}
	}
	if detail.Type() == "reasoning.text" { // a stream sends the text first, and then the signature alone
		w.Text("text", cmp.Or(r.thought(), detail.Get("text").Text()))
	}
	r.sign(formDetail, rawjson.Escape(string(w.End().Bytes)))
}

// callOf returns the call that a delta belongs to. Gemini leaves out the index or repeats it, and some servers repeat
// the name or change the id in each delta. So a call is new if it has a new index, or a name and a sign that the last is over.
func (r *chatReader) callOf(delta value) *chatCall {
	const maxInterleaved = 256
	index, id, details := delta.Get("index"), delta.Get("id").Text(), detailsOfCall(delta)
	var known *chatCall
	for _, c := range slices.Backward(r.started[max(0, len(r.started)-maxInterleaved):]) {
		if index.IsNumber() && c.index != index.Int() {
			continue
		}
		if known == nil || c.id == id && id != "" && known.id != id {
			known = c
		}
	}
	if known != nil && known.block != nil && details.Get("name").Text() != "" {
		startsAgain := argumentsIn(details).HasPrefix("{") && known.block.hasWholeArguments()
		if id != "" && id != known.id || startsAgain {
			r.endCall(known.block)
			known = nil
		}
	}
	if known == nil {
		known = &chatCall{index: index.Int()}
		r.started = append(r.started, known)
		r.size += blockOverhead
	}
	return known
}

func detailsOfCall(v value) value { return v.Get("function").Or(v.Get("custom")) }

func (r *chatReader) readCall(c *chatCall, v value) {
	if signature := v.Get("extra_content").Get("google").Get("thought_signature").Text(); signature != "" {
		r.sign(formThoughtSignature, signature)
	}
	details := detailsOfCall(v)
	c.id = cmp.Or(c.id, v.Get("id").Text())
	piece := argumentsIn(details)
	if name := details.Get("name").Text(); c.block == nil && name != "" {
		c.block, piece = r.call(c.id, name, v.Type() == "custom"), c.early+piece
	}
	if c.block == nil {
		c.early += piece
		r.size += len(c.early)
		return
	}
	r.addArguments(c.block, piece)
}

func (r *chatReader) readFinish(choice value) {
	reason, _, _ := choice.Get("finish_reason").Text().Cut(":") // after which Gemini says more
	switch strings.ToLower(string(reason)) {
	case "length", "max_tokens", "model_length", "model_context_window_exceeded":
		r.stop = stopLength
	case "content_filter", "refusal", "safety", "sensitive":
		r.stop = stopFiltered
	case "stop":
		// vLLM and SGLang say which sequence it was.
		if matched := choice.Get("stop_reason").Or(choice.Get("matched_stop")).Text(); matched != "" && r.reply.caller.hasStop {
			r.stop, r.stopSequence = stopSequence, matched
		}
	}
}
