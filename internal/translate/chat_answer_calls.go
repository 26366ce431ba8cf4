package translate

import (
	"cmp"
	"slices"
)

// A chat stream does not say where a call starts or ends, and its index and id cannot be trusted to.
// Servers leave either out, give all calls the same, or change the id in each delta. Some repeat the name, and some cut it up.

// chatCall is a call that a stream has begun to tell of.
type chatCall struct {
	index    int64
	id, name text
	freeText bool
	block    *block // nil until it has its whole name
	early    text   // the arguments that came before that
}

// A callDelta is a piece of a call, or all of one.
type callDelta struct {
	index               value
	id, name, arguments text
	signature           text // Gemini's
	freeText            bool
}

func callDeltaOf(v value) callDelta {
	details := v.Get("function").Or(v.Get("custom"))
	return callDelta{
		index: v.Get("index"), id: v.Get("id").Text(), name: details.Get("name").Text(), arguments: argumentsIn(details),
		signature: v.Get("extra_content").Get("google").Get("thought_signature").Text(), freeText: v.Type() == "custom",
	}
}

func (r *chatReader) readCallDelta(d callDelta) {
	c := r.likeliestCall(d)
	if c != nil && c.isRepeatedBy(d) {
		return
	}
	if c != nil && r.startsAnother(c, d) {
		r.announce(c) // it does not end, since a delta with its id may yet add to it
		c = nil
	}
	if c == nil {
		c = &chatCall{index: d.index.Int()}
		r.started = append(r.started, c)
		r.size += blockOverhead
	}
	r.readCall(c, d)
}

func (r *chatReader) recentCalls() []*chatCall {
	const maxInterleaved = 256
	return r.started[max(0, len(r.started)-maxInterleaved):]
}

// likeliestCall returns the last call with the delta's index, or among several the last with its id.
func (r *chatReader) likeliestCall(d callDelta) (likeliest *chatCall) {
	for _, c := range slices.Backward(r.recentCalls()) {
		if d.index.IsNumber() && c.index != d.index.Int() {
			continue
		}
		if d.id != "" && c.id == d.id {
			return c
		}
		likeliest = cmp.Or(likeliest, c)
	}
	return likeliest
}

// isRepeatedBy reports whether a delta gives all of a call once more, which must not run twice.
func (c *chatCall) isRepeatedBy(d callDelta) bool {
	return c.block != nil && d.id != "" && d.id == c.id && d.name == c.name && d.arguments == c.block.sent() && c.block.hasWholeArguments()
}

// startsAnother reports whether a delta is the first of a call that follows c.
func (r *chatReader) startsAnother(c *chatCall, d callDelta) bool {
	newID, opensArguments := d.id != "" && d.id != c.id, d.arguments.HasPrefix("{")
	switch {
	case c.block == nil:
		return newID && c.id != "" && d.name != "" && c.name != "" && !r.startsToolName(c.name+d.name)
	case !newID && d.name == "":
		return false
	case c.block.hasWholeArguments():
		return newID || opensArguments || d.name != c.name
	case d.name == "":
		return false
	case d.name != c.name:
		return newID || r.isToolName(d.name)
	default: // the same tool, amid its arguments
		return newID && (d.arguments == "" || c.freeText || opensArguments && c.block.sent() != "")
	}
}

func (r *chatReader) isToolName(name text) bool { return r.reply.caller.tools[name] != nil }

// startsToolName reports whether a name is a tool's, or the start of one.
func (r *chatReader) startsToolName(name text) bool {
	for whole := range r.reply.caller.tools {
		if whole.HasPrefix(string(name)) {
			return true
		}
	}
	return false
}

func (r *chatReader) readCall(c *chatCall, d callDelta) {
	if d.signature != "" {
		r.sign(formThoughtSignature, d.signature)
	}
	c.id = cmp.Or(c.id, d.id)
	if c.block != nil {
		r.addArguments(c.block, d.arguments)
		return
	}
	if d.name != c.name {
		c.name += d.name
	}
	c.early, c.freeText = c.early+d.arguments, c.freeText || d.freeText
	if c.early != "" || r.isToolName(c.name) || !r.startsToolName(c.name) {
		r.announce(c)
	}
	r.size += len(c.early)
}

// announce gives a call its block, if it has a name and no block yet.
func (r *chatReader) announce(c *chatCall) {
	if c.block == nil && c.name != "" {
		c.block = r.call(c.id, c.name, c.freeText)
		r.addArguments(c.block, c.early)
		c.early = ""
	}
}
