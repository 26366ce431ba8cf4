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
	"github.com/sluice/sluice/internal/providerkind"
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
	repeat       repeatGuard
}

func newTranscript(request []byte, o StreamOptions) transcript {
	if o.Resume == nil {
		return transcript{keep: o.KeepText && o.Choices <= 1 && !constrainsOutput(request)}
	}
	r := o.Resume
	return transcript{
		keep: true, text: []byte(r.Text), id: r.ID, tokens: r.Tokens,
		trimmedSpace: r.Text[len(prefillText(r)):], continues: true, repeat: newRepeatGuard(r.Text),
	}
}

// constrainsOutput reports whether a request holds the model to a format or a grammar.
// That applies from the first token that a call generates, so the model would start its value again.
func constrainsOutput(request []byte) bool {
	for key, value := range gjson.ParseBytes(request).ForEach {
		switch key.Str {
		case "response_format":
			if cmp.Or(value.Get("type").Str, "text") != "text" {
				return true
			}
		case "output_config":
			if value.Get("format").IsObject() {
				return true
			}
		case "output_format", "grammar", "json_schema", "structured_outputs", "structural_tag", "regex", "ebnf",
			"guided_json", "guided_regex", "guided_choice", "guided_grammar":
			if value.Str != "" || value.Type == gjson.JSON {
				return true
			}
		}
	}
	return false
}

// add takes the next text, and returns what the caller should get for it, which it records.
// last says that no more text follows at once, so that none may be held back.
func (t *transcript) add(s string, last bool) (string, *Fault) {
	s, fault := t.repeat.filter(s, last)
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
	return s, fault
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
	last := lastMessage(body)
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

// markPrefill tells a chat provider, in its own way, to continue the last message if that is the assistant's.
func markPrefill(body []byte, form providerkind.PrefillForm) []byte {
	last := lastMessage(body)
	if gjson.GetBytes(body, last+".role").Str != "assistant" {
		return body
	}
	switch form {
	case providerkind.PrefillPrefix:
		return set(body, last+".prefix", true)
	case providerkind.PrefillContinue:
		return set(set(body, "continue_final_message", true), "add_generation_prompt", false)
	default:
		return body
	}
}

// lastMessage returns the path of a request's last message.
func lastMessage(body []byte) string {
	return "messages." + strconv.FormatInt(gjson.GetBytes(body, "messages.#").Int()-1, 10)
}
