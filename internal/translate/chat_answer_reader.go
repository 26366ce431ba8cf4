package translate

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

type chatReader struct {
	*answer
	started []*chatCall
}

func newChatReader(a *answer) answerReader { return &chatReader{answer: a} }

func (r *chatReader) whole(body value) {
	r.begin(body.Get("model").Text(), body.Get("created").Int())
	choice := body.Get("choices").First()
	r.readMessage(choice.Get("message"))
	for _, v := range choice.Get("message").Get("tool_calls").Elements {
		c := &chatCall{}
		r.readCall(c, callDeltaOf(v))
		r.announce(c)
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
		r.readCallDelta(callDeltaOf(v))
	}
	if !choice.Get("finish_reason").IsZero() {
		for _, c := range r.recentCalls() {
			r.announce(c)
		}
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

// reasoningMembers is where servers put the text of reasoning, each with the form in which it goes back.
var reasoningMembers = [...]struct {
	name text
	form sealForm
}{
	{"reasoning_content", formReasoningContent}, {"reasoning", formReasoning}, {"reasoning_text", formSummary}, {"thinking", formSummary},
}

// readReasoning takes the text from the first place that has it, since some servers give it in several.
func (r *chatReader) readReasoning(message value) {
	var thought text
	for _, member := range reasoningMembers {
		if thought == "" {
			thought = message.Get(member.name).Text()
			r.think(member.form, thought)
		}
	}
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
