package translate

import "cmp"

// messagesReader relies on a stream's blocks coming one after another, but for the arguments of calls, which some servers mix.
type messagesReader struct {
	*answer
	callAt map[int64]*messagesCall

	thinkingAt int64 // the index of the thinking block that is open, or -1
	signature  text
}

type messagesCall struct {
	block *block
	input text // as it stood when the block began; it counts only if no delta follows
}

func newMessagesReader(a *answer) answerReader {
	return &messagesReader{answer: a, callAt: map[int64]*messagesCall{}, thinkingAt: -1}
}

func (r *messagesReader) whole(message value) {
	r.begin(message.Get("model").Text(), 0)
	for i, b := range message.Get("content").Elements {
		r.startBlock(int64(i), b)
		r.stopBlock(int64(i))
	}
	r.readStop(message)
}

func (r *messagesReader) event(name text, data value) {
	switch cmp.Or(data.Type(), name) {
	case "message_start":
		r.whole(data.Get("message"))
	case "content_block_start":
		r.startBlock(data.Get("index").Int(), data.Get("content_block"))
	case "content_block_delta":
		r.readDelta(data)
	case "content_block_stop":
		r.stopBlock(data.Get("index").Int())
	case "message_delta":
		r.endThinking()
		r.readStop(data.Get("delta"))
	}
}

// startBlock ignores the blocks of the provider's own tools.
func (r *messagesReader) startBlock(index int64, b value) {
	r.endThinking()
	switch b.Type() {
	case "text":
		r.say(blockText, b.Get("text").Text())
	case "thinking":
		r.thinkingAt, r.signature = index, b.Get("signature").Text()
		r.think(formSummary, b.Get("thinking").Text())
	case "redacted_thinking":
		r.sign(formRedacted, b.Get("data").Text())
	case "tool_use":
		r.callAt[index] = &messagesCall{r.call(b.Get("id").Text(), b.Get("name").Text(), false), jsonPart(b.Get("input")).text}
	}
}

func (r *messagesReader) readDelta(data value) {
	switch delta := data.Get("delta"); delta.Type() {
	case "text_delta":
		r.say(blockText, delta.Get("text").Text())
	case "thinking_delta":
		r.think(formSummary, delta.Get("thinking").Text())
	case "signature_delta":
		r.signature += delta.Get("signature").Text()
		r.size += len(r.signature)
	case "input_json_delta":
		if c, piece := r.callAt[data.Get("index").Int()], delta.Get("partial_json").Text(); c != nil && piece != "" {
			c.input = ""
			r.addArguments(c.block, piece)
		}
	}
}

func (r *messagesReader) stopBlock(index int64) {
	if index == r.thinkingAt {
		r.endThinking()
	}
	if c := r.callAt[index]; c != nil {
		r.addArguments(c.block, c.input)
		r.endCall(c.block)
		delete(r.callAt, index)
	}
}

func (r *messagesReader) endThinking() {
	if r.thinkingAt >= 0 && (r.signature != "" || r.thought() != "") {
		r.sign(formThinking, r.signature+" "+r.thought())
	}
	r.thinkingAt, r.signature = -1, ""
}

func (r *messagesReader) readStop(v value) {
	switch v.Get("stop_reason").Text() {
	case "max_tokens", "model_context_window_exceeded":
		r.stop = stopLength
	case "refusal":
		r.stop = stopFiltered
	case "stop_sequence":
		r.stop, r.stopSequence = stopSequence, v.Get("stop_sequence").Text()
	}
}
