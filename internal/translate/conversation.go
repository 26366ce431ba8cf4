package translate

import (
	"slices"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// What stands in where a provider demands words and the conversation has none.
const (
	noContent   = "(empty)"
	noResult    = "(the call gave no result)"
	strayResult = "The result of an earlier tool call:"
	goOn        = "Go on from exactly where your last message stops, without repeating any of it."
)

// paragraphBreak joins texts where an API takes only one.
const paragraphBreak = `\n\n`

// say adds parts to the conversation. Messages of one role that follow each other make one turn,
// or else a call would be parted from its result. System messages are moved to the front only if they
// are there already, since a prompt that changed with each turn could not be cached.
func (r *requestReader) say(who role, parts ...part) {
	if who == roleSystem && len(r.turns) == 0 {
		r.system = append(r.system, parts...)
		return
	}
	t := r.turnOf(who)
	t.parts = append(t.parts, parts...)
}

func (r *requestReader) turnOf(who role) *turn {
	if len(r.turns) == 0 || r.turns[len(r.turns)-1].role != who || r.turnEnded {
		r.turns, r.turnEnded = append(r.turns, &turn{role: who}), false
	}
	return r.turns[len(r.turns)-1]
}

// readRole takes the role of a message that is not a tool's.
func (r *requestReader) readRole(message value) role {
	switch message.Get("role").Text() {
	case "user":
		return roleUser
	case "assistant":
		return roleAssistant
	case "system", "developer":
		return roleSystem
	default:
		r.fail(message, `it must be an object whose "role" is user, assistant or system`)
		return roleUser
	}
}

// sayAs is say for parts of any kind, though only users can send more than text in every API.
func (r *requestReader) sayAs(who role, parts []part) {
	for _, p := range parts {
		if who != roleUser && p.media != nil {
			r.bar(p.media.field, "only a user's message can hold an image or a file")
		}
	}
	r.say(who, parts...)
}

func (p part) isAttachment() bool { return p.kind != partText && p.kind != partReasoning }

// addReasoning takes the reasoning of an earlier turn. Unless the gateway sealed it, it came from
// a provider of the caller's own API, and no other can use it.
func (r *requestReader) addReasoning(visible, sealed text) {
	if s, ok := openSeal(sealed); ok {
		r.say(roleAssistant, part{kind: partReasoning, text: visible, seal: &s})
	}
}

func (r *requestReader) addCall(c *call) {
	t := r.turnOf(roleAssistant)
	if r.unanswered == nil {
		r.unanswered = map[text][]*call{}
	}
	if len(t.calls) == 0 {
		delete(r.unanswered, c.id) // some servers give the same id in every turn
	}
	t.calls, r.unanswered[c.id] = append(t.calls, c), append(r.unanswered[c.id], c)
}

// addResult gives a result to its call. One whose call has been trimmed from the history becomes the user's words.
func (r *requestReader) addResult(id text, res result) {
	waiting := r.unanswered[id]
	if len(waiting) == 0 {
		r.say(roleUser, append([]part{{text: strayResult}}, res.parts...)...)
		return
	}
	waiting[0].answered, waiting[0].result, r.unanswered[id] = true, res, waiting[1:]
	r.turnEnded = r.turns[len(r.turns)-1].role == roleAssistant
}

func (r *requestReader) finishConversation() {
	for _, t := range r.turns {
		for _, c := range t.calls {
			if !c.answered {
				c.result.parts = []part{{text: noResult}}
			}
		}
	}
}

// turnsFor returns the conversation as a target can take it: without others' reasoning, without the turns that
// are then empty, and with system messages as the user's words if they may not stay where they are.
func (d *draft) turnsFor(systemAnywhere bool) []turn {
	turns := make([]turn, 0, len(d.turns)+1)
	for _, original := range d.turns {
		t := *original
		if slices.ContainsFunc(t.parts, d.isForeign) {
			t.parts = slices.DeleteFunc(slices.Clone(t.parts), d.isForeign)
		}
		if t.role != roleUser && len(t.calls) == 0 && !slices.ContainsFunc(t.parts, part.saysSomething) {
			continue
		}
		if t.role == roleSystem && !systemAnywhere {
			t.role = roleUser
		}
		if last := len(turns) - 1; last >= 0 && turns[last].role == t.role && len(turns[last].calls) == 0 {
			turns[last].parts, turns[last].calls = append(turns[last].parts, t.parts...), t.calls
			continue
		}
		t.parts = slices.Clip(t.parts) // so that a merge copies them, and leaves the Request as it is
		turns = append(turns, t)
	}
	return turns
}

func (d *draft) isForeign(p part) bool {
	return p.kind == partReasoning && (d.target.NoReasoning || p.seal.issuer != d.issuer)
}

func (p part) saysSomething() bool {
	return p.isAttachment() || p.kind == partText && !p.text.IsBlank()
}

// endsWithPrefill reports whether the assistant has the last word.
func endsWithPrefill(turns []turn) bool {
	last := len(turns) - 1
	return last >= 0 && turns[last].role == roleAssistant && len(turns[last].calls) == 0
}

func userSays(words text) turn { return turn{role: roleUser, parts: []part{{text: words}}} }

// joinedText returns the pieces of one string that has the text of all the parts.
func joinedText(parts []part) []text {
	var pieces []text
	for _, p := range parts {
		if p.kind != partText || p.text == "" {
			continue
		}
		if len(pieces) > 0 {
			pieces = append(pieces, paragraphBreak)
		}
		pieces = append(pieces, p.text)
	}
	return pieces
}

// marked returns a result's parts for the APIs that have no flag for a failure.
func (res result) marked() []part {
	switch {
	case !res.failed:
		return res.parts
	case len(res.parts) == 0 || res.parts[0].kind != partText:
		return append([]part{{text: "Error"}}, res.parts...)
	default:
		return append([]part{{text: "Error: " + res.parts[0].text}}, res.parts[1:]...)
	}
}

// readArguments takes the arguments of a function, which lenient servers also accept as an object.
func readArguments(v value) arguments {
	if v.IsString() {
		return arguments{encoded: v.Text()}
	}
	return arguments{object: v}
}

// asObject returns the arguments as a JSON object. Any that are not one, as when an answer was cut off,
// are put inside one, since they would fail every later turn.
func (a arguments) asObject() string {
	switch {
	case a.freeText != nil:
		return `{"input":"` + string(*a.freeText) + `"}`
	case a.object.IsObject():
		return a.object.Compact()
	case a.object.IsSet():
		return `{"arguments":` + a.object.Compact() + `}`
	case a.encoded.IsBlank() || a.encoded == "null":
		return "{}"
	}
	if decoded := a.encoded.Decode(); isObject(decoded) {
		return decoded
	}
	return `{"arguments":"` + string(a.encoded) + `"}`
}

// asText returns asObject in a string.
func (a arguments) asText() text {
	if a.encoded != "" && isObject(a.encoded.Decode()) {
		return a.encoded
	}
	return rawjson.Escape(a.asObject())
}
