package translate

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// messagesDraft is a draft with the choices that a Messages request needs, which depend on each other.
type messagesDraft struct {
	*draft
	turns       []turn
	tools       []*tool
	choice      toolChoice
	maxOutput   int64
	thinks      bool
	marksToSkip int // Anthropic takes only so many cache marks, and the last ones cover the most
}

func writeMessagesRequest(base *draft) {
	d := messagesDraft{
		draft: base, turns: base.turnsFor(false), tools: base.tools, choice: base.choice,
		maxOutput: cmp.Or(base.maxOutput, base.target.MaxOutput, DefaultMaxOutput),
	}
	d.fitEnds()
	d.fitFormat()
	d.fitChoice()

	w := d.begin().Int("max_tokens", d.maxOutput)
	d.writeThinking()
	d.writeSampling()
	d.writeOutputConfig()
	d.writeCacheAtEnd()
	d.leaveOutHints()
	if d.user != "" {
		w.Object("metadata").Text("user_id", identifier(d.user)).End()
	}
	d.writeStop()
	d.writeTools()
	if slices.ContainsFunc(d.system, part.saysSomething) {
		w.Array("system")
		d.writeBlocks(d.system)
		w.End()
	}
	d.writeMessages()
	w.End()
}

// fitEnds makes the conversation start with the user, and end as the model allows.
func (d *messagesDraft) fitEnds() {
	if len(d.turns) == 0 || d.turns[0].role != roleUser {
		d.turns = slices.Insert(d.turns, 0, userSays(noContent))
	}
	if !endsWithPrefill(d.turns) {
		return
	}
	if d.traits.NoPrefill || d.format.isJSON || d.choice.forces() {
		d.turns = append(d.turns, userSays(goOn))
		return
	}
	last := &d.turns[len(d.turns)-1]
	var said strings.Builder
	for _, piece := range joinedText(last.parts) {
		said.WriteString(piece.Decode())
	}
	last.parts = []part{{text: rawjson.Escape(strings.TrimRightFunc(said.String(), unicode.IsSpace))}} // or it is refused
}

func (d *messagesDraft) writeMessages() {
	w := d.w.Array("messages")
	for i := 0; i < len(d.turns); i++ {
		t := d.turns[i]
		if t.role == roleUser {
			w.Object(element).Text("role", "user").Array("content")
			if d.writeBlocks(t.parts) == 0 {
				w.Typed(element, "text").Text("text", noContent).End()
			}
			w.End().End()
			continue
		}
		w.Object(element).Text("role", "assistant").Array("content")
		d.writeBlocks(t.parts)
		ids := d.writeCalls(t.calls)
		w.End().End()
		if len(t.calls) == 0 {
			continue
		}
		w.Object(element).Text("role", "user").Array("content")
		d.writeResults(t.calls, ids)
		if i+1 < len(d.turns) && d.turns[i+1].role == roleUser {
			i++
			d.writeBlocks(d.turns[i].parts)
		}
		w.End().End()
	}
	w.End()
}

// writeBlocks returns how many blocks it wrote. It leaves out blank ones, which are refused.
func (d *messagesDraft) writeBlocks(parts []part) (written int) {
	w := &d.w
	for _, p := range parts {
		switch {
		case p.kind == partText && !p.text.IsBlank():
			w.Typed(element, "text").Text("text", p.text)
		case p.kind == partImage:
			writeSource(w.Typed(element, "image"), p.media)
		case p.kind == partDocument:
			writeSource(w.Typed(element, "document").TextIfAny("title", p.media.filename), p.media)
		case p.kind == partReasoning && p.seal.form == formThinking:
			signature, thinking, _ := p.seal.payload.Cut(" ")
			w.Typed(element, "thinking").Text("thinking", thinking).Text("signature", signature)
		case p.kind == partReasoning && p.seal.form == formRedacted:
			w.Typed(element, "redacted_thinking").Text("data", p.seal.payload)
		default:
			continue
		}
		d.writeCacheMark(p.cacheMark)
		w.End()
		written++
	}
	return written
}

func writeSource(w *rawjson.Writer, m *media) {
	if m.url != "" {
		w.Typed("source", "url").Text("url", m.url).End()
	} else {
		w.Typed("source", "base64").Text("media_type", m.realType()).Text("data", m.data).End()
	}
}

func (d *messagesDraft) writeCalls(calls []*call) []text {
	ids := make([]text, len(calls))
	for i, c := range calls {
		ids[i] = d.ids.next(c.id)
		d.w.Typed(element, "tool_use").Text("id", ids[i]).Text("name", c.name).Raw("input", c.arguments.asObject())
		d.writeCacheMark(c.cacheMark)
		d.w.End()
	}
	return ids
}

func (d *messagesDraft) writeResults(calls []*call, ids []text) {
	for i, c := range calls {
		w := d.w.Typed(element, "tool_result").Text("tool_use_id", ids[i])
		if c.result.failed {
			w.Bool("is_error", true)
		}
		parts, mark := slices.Clone(c.result.parts), c.result.cacheMark
		for i := range parts { // a mark belongs on the result, and not inside it
			mark, parts[i].cacheMark = cmp.Or(mark, parts[i].cacheMark), ""
		}
		if slices.ContainsFunc(parts, part.isAttachment) {
			w.Array("content")
			d.writeBlocks(parts)
			w.End()
		} else if slices.ContainsFunc(parts, part.saysSomething) {
			w.Text("content", joinedText(parts)...)
		}
		d.writeCacheMark(mark)
		w.End()
	}
}

// writeCacheAtEnd gives callers of OpenAI's APIs the caching that they have there without asking. One mark moves with
// the end of the conversation. Another follows the system prompt, which other conversations share.
func (d *messagesDraft) writeCacheAtEnd() {
	const maxMarks = 4
	atEnd := d.cacheAtEnd
	if d.expectsCache() {
		atEnd = defaultCacheMark
		for i, p := range slices.Backward(d.Request.system) {
			if p.saysSomething() {
				d.system[i].cacheMark = defaultCacheMark
				break
			}
		}
	}
	d.marksToSkip = d.cacheMarks - maxMarks
	if atEnd != "" {
		d.marksToSkip++
	}
	d.w.Raw("cache_control", atEnd)
}

func (d *messagesDraft) writeCacheMark(mark string) {
	if mark != "" && d.marksToSkip > 0 {
		d.marksToSkip--
		return
	}
	d.w.Raw("cache_control", mark)
}
