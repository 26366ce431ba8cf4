package translate

import (
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// call starts a tool call. freeText says that the provider sends the input of a custom tool, in place of JSON.
func (a *answer) call(id, name text, freeText bool) *block {
	b := &block{kind: blockCall, tool: a.reply.caller.tools[name], freeText: freeText}
	switch {
	case b.tool == nil: // the model has made it up, which is for the caller to tell it
		b.tool = &callable{kind: toolFunction, name: name}
	case b.tool.kind == toolAnswer:
		b.kind = blockText
		return a.push(b)
	case b.tool.takesText && !freeText:
		b.input = &inputExtractor{}
	}
	if a.calls == 0 { // some servers give the same id in every turn, and agents then take the call for done
		for used := range strings.FieldsSeq(a.reply.caller.usedIDs) {
			a.ids.take(text(used))
		}
	}
	a.calls++
	b.id = a.ids.next(id)
	a.push(b)
	if b.wrapsInput() {
		a.add(b, `{\"input\":\"`)
	}
	return b
}

// addArguments takes a piece of a call's arguments.
func (a *answer) addArguments(b *block, piece text) {
	switch {
	case b.closed:
	case b.input != nil:
		b.raw.WriteString(string(piece))
		a.size += len(piece)
		a.add(b, b.input.next(piece.Decode()))
	case b.wrapsInput():
		a.add(b, rawjson.Escape(string(piece)))
	case b.content.Len() > 0 || b.freeText || !piece.IsBlank():
		a.add(b, piece)
	}
	if int(b.index) == a.head && strings.Contains(string(piece), "}") {
		a.advance()
	}
}

// endCall says that a call has all its arguments.
func (a *answer) endCall(b *block) {
	b.ended = true
	a.advance()
}

func (b *block) takesArguments() bool { return b.tool != nil }

// wrapsInput reports whether the provider sends free text, and the caller expects JSON.
func (b *block) wrapsInput() bool {
	return b.kind == blockCall && b.freeText && b.tool.kind != toolCustom
}

// sent returns a function's arguments so far, in the provider's form.
func (b *block) sent() text {
	if b.input != nil {
		return text(b.raw.String())
	}
	return b.text()
}

// hasWholeArguments tells when a call can be closed in chat, which does not say so, and may mix the pieces of several.
func (b *block) hasWholeArguments() bool {
	sent := b.sent()
	const escapedSpace = ` \nrt` // the bytes that white space is written with
	return strings.HasSuffix(strings.TrimRight(string(sent), escapedSpace), "}") && isObject(sent.Decode())
}

// argumentsIn returns the arguments or the input that a call has, or a piece of them. Some servers give them as an object.
func argumentsIn(call value) text {
	given := call.Get("arguments").Or(call.Get("input"))
	if given.IsObject() {
		return jsonPart(given).text
	}
	return given.Text()
}

func (a *answer) completeArguments(b *block) {
	switch {
	case b.input != nil:
		a.add(b, b.input.rest())
	case b.wrapsInput():
		a.add(b, `\"}`)
	case b.content.Len() == 0 && !b.freeText: // which would fail to parse
		a.add(b, "{}")
	}
}

// argumentsObject returns a call's arguments where they must be an object.
func (a *answer) argumentsObject(b *block) string {
	if a.cutsOff(b) && !b.hasWholeArguments() {
		return "{}" // as the SDKs make of a stream that breaks off
	}
	return arguments{encoded: b.text()}.asObject()
}
