package dialect

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
)

// MaxResumeText is the most text that a broken stream can be continued from.
const MaxResumeText = 256 << 10

// ErrNoResume is returned for a request to continue a stream of an API that has no prefill.
var ErrNoResume = errors.New("a stream of this API cannot be continued")

// transcript is the text that a caller has been sent, over all attempts. If the stream breaks, the next
// attempt sends it as the start of the assistant's message (a prefill), and the model goes on from there.
type transcript struct {
	keep         bool // the stream can still be continued
	text         []byte
	id           string // of the answer, which a continuation must keep
	tokens       int64  // of earlier attempts
	trimmedSpace string // white space that the caller has and the prefill lacks
	continues    bool   // this stream continues another
}

func newTranscript(o StreamOptions) transcript {
	if o.Resume == nil {
		return transcript{keep: o.KeepText && o.Choices <= 1}
	}
	r := o.Resume
	return transcript{keep: true, text: []byte(r.Text), id: r.ID, tokens: r.Tokens, trimmedSpace: r.Text[len(prefillText(r)):], continues: true}
}

// add records the next text, and returns it less what the caller already has.
func (t *transcript) add(s string) string {
	for t.trimmedSpace != "" && s != "" {
		_, size := utf8.DecodeRuneInString(t.trimmedSpace)
		rest, repeated := strings.CutPrefix(s, t.trimmedSpace[:size])
		if !repeated {
			t.trimmedSpace = ""
			break
		}
		s, t.trimmedSpace = rest, t.trimmedSpace[size:]
	}
	if len(t.text)+len(s) > MaxResumeText {
		t.abandon()
	}
	if t.keep {
		t.text = append(t.text, s...)
	}
	return s
}

// abandon gives up on continuing: the caller has been sent something that a prefill cannot stand for.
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
