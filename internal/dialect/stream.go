package dialect

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
)

// MaxResumeText is the most text that a broken stream can be continued from.
const MaxResumeText = 256 << 10

// ErrNoResume is returned for a request to continue a stream of an API that has no prefill.
var ErrNoResume = errors.New("a stream of this API cannot be continued")

// StreamOptions says how a stream is to be asked for and followed.
type StreamOptions struct {
	AskUsage bool // the provider accepts being asked for usage
	Choices  int64
	KeepText bool            // so that the stream can be continued if it breaks
	Resume   *attempt.Resume // of the stream that this one continues
}

// Kind is what an event means for the answer.
type Kind int

// The kinds.
const (
	// Filler shows only that the connection is open.
	Filler Kind = iota
	// Frame opens or closes the answer or a part of it. Until content follows, the caller need not see it.
	Frame
	// Content is something that the model produced: text, reasoning or a tool call.
	Content
	// End is the provider's last event, whether or not the answer is complete.
	End
)

// Stream follows one streamed answer.
type Stream interface {
	// Follow takes the provider's next event, and appends to out what the caller should get for it.
	// After a Fault or an End it must not be called again.
	Follow(out []byte, e sse.Event) ([]byte, Kind, *Fault)
	// Complete reports whether the whole answer has come, though usage and the final marker may not have.
	Complete() bool
	// Close appends the final marker of a complete answer.
	Close(out []byte) []byte
	// Tally returns what has been used so far.
	Tally() Tally
	// Resume returns what is needed to continue from here, or nil if that cannot be done.
	Resume() *attempt.Resume
}

// Tally is what an answer shows of its size.
type Tally struct {
	Reported work.Usage // zero where the provider said nothing
	Seen     int64      // an estimate of the output, from the answer itself
}

// meter builds a Tally.
type meter struct {
	reported work.Usage
	output   text
	pieces   int64 // each is at least a token
}

func (m *meter) Tally() Tally {
	return Tally{Reported: m.reported, Seen: max(m.output.tokens(), m.pieces)}
}

// count measures the strings in a value, less the labels that the model did not write.
func (m *meter) count(v gjson.Result) {
	if v.Type != gjson.JSON {
		m.output.addString(v.Str)
		return
	}
	for key, inner := range v.ForEach {
		switch key.Str {
		case "role", "type", "id", "call_id", "status", "format", "signature", "encrypted_content", "data", "url", "result":
		default:
			m.count(inner)
		}
	}
}

// piece counts one piece of a stream, and reports whether there was anything in it.
func (m *meter) piece(v gjson.Result) bool {
	before := m.output.bytes
	if m.count(v); m.output.bytes == before {
		return false
	}
	m.pieces++
	return true
}

// transcript is the text that a caller has been sent, over all attempts.
type transcript struct {
	keep   bool
	text   []byte
	id     string
	tokens int64  // of earlier attempts
	owed   string // white space that the caller has and the prefill lacks
	seam   bool   // this stream continues another
}

func newTranscript(o StreamOptions) transcript {
	if o.Resume == nil {
		return transcript{keep: o.KeepText && o.Choices <= 1}
	}
	r := o.Resume
	return transcript{keep: true, text: []byte(r.Text), id: r.ID, tokens: r.Tokens, owed: r.Text[len(prefillText(r)):], seam: true}
}

// add records the next text, and returns it less what the caller already has.
func (t *transcript) add(s string) string {
	for t.owed != "" && s != "" {
		_, size := utf8.DecodeRuneInString(t.owed)
		rest, repeated := strings.CutPrefix(s, t.owed[:size])
		if !repeated {
			t.owed = ""
			break
		}
		s, t.owed = rest, t.owed[size:]
	}
	if len(t.text)+len(s) > MaxResumeText {
		t.abandon()
	}
	if t.keep {
		t.text = append(t.text, s...)
	}
	return s
}

// abandon is for when the caller has been sent something that a prefill cannot stand for.
func (t *transcript) abandon() { t.keep, t.text = false, nil }

func (t *transcript) resume(produced int64, block int) *attempt.Resume {
	if !t.keep || len(t.text) == 0 {
		return nil
	}
	return &attempt.Resume{Text: string(t.text), Tokens: t.tokens + produced, ID: t.id, Block: block}
}

// prefillText leaves out trailing white space, which Anthropic refuses and other models stumble on.
func prefillText(r *attempt.Resume) string { return strings.TrimRightFunc(r.Text, unicode.IsSpace) }

// prefill makes a request ask for the rest of an answer.
func prefill(body []byte, caps []field, r *attempt.Resume) []byte {
	body, _ = changeCaps(body, caps, func(asked int64) int64 { return min(asked, max(1, asked-r.Tokens)) })
	written := prefillText(r)
	if written == "" {
		return body
	}
	last := "messages." + strconv.FormatInt(gjson.GetBytes(body, "messages.#").Int()-1, 10)
	message := gjson.GetBytes(body, last)
	switch content := message.Get("content"); {
	case message.Get("role").Str != "assistant":
		return setRaw(body, "messages.-1", string(set([]byte(`{"role":"assistant"}`), "content", written)))
	case content.IsArray(): // the caller's own prefill, which the answer was continuing
		return setRaw(body, last+".content.-1", string(set([]byte(`{"type":"text"}`), "text", written)))
	default:
		return set(body, last+".content", content.Str+written)
	}
}

// done ends a chat stream. Gateways also put it at the end of other APIs' streams.
const done = "[DONE]"

// parseEvent makes the checks that an event of any API must pass.
// It returns Frame for an event that its dialect must look into.
func parseEvent(e sse.Event) (gjson.Result, Kind, *Fault) {
	data := strings.TrimSpace(string(e.Data))
	switch {
	case e.Name == "error":
		return gjson.Result{}, End, ReadFault([]byte(data))
	case data == done:
		return gjson.Result{}, End, nil
	case isObject(e.Data):
		return gjson.Parse(data), Frame, nil
	case data == "" || e.Name == "ping" || e.Name == "keepalive":
		return gjson.Result{}, Filler, nil
	}
	if f := ReadFault([]byte(data)); f.Detail.Exists() {
		return gjson.Result{}, End, f
	}
	return gjson.Result{}, End, faultf("a malformed event")
}

// eventType returns the type of an event of the APIs that name theirs. It is safe to use as a name.
func eventType(e sse.Event, data gjson.Result) string {
	if name := data.Get("type").Str; !strings.ContainsAny(name, "\r\n") {
		return cmp.Or(name, e.Name)
	}
	return e.Name
}

// script collects the events that Replay makes, for the APIs that name theirs.
type script []sse.Event

// add appends an event made of a type and other members, each given as a name and its JSON.
func (s *script) add(name string, members ...member) {
	data := []byte(`{"type":"` + name + `"`)
	for _, m := range members {
		data = append(data, `,"`+m.name+`":`+cmp.Or(m.raw, "null")...)
	}
	*s = append(*s, sse.Event{Name: name, Data: append(data, '}')})
}

type member struct{ name, raw string }

// with returns a value with one member replaced.
func with(v gjson.Result, name, raw string) string { return string(setRaw([]byte(v.Raw), name, raw)) }
