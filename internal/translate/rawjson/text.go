package rawjson

import (
	"strings"
	"unicode"

	"github.com/segmentio/encoding/json"
)

// Text is what stands between the quotes of a JSON string, escapes and all.
// Texts can be joined, and cut at any character that is no part of an escape.
type Text string

// Escape returns a string as a Text.
func Escape(plain string) Text {
	quoted := json.AppendEscape(make([]byte, 0, len(plain)+len(plain)/8+8), plain, 0)
	return Text(View(quoted[1 : len(quoted)-1]))
}

// Decode returns the string that a Text stands for.
func (t Text) Decode() string {
	if !strings.Contains(string(t), `\`) {
		return string(t)
	}
	var plain string
	_, _ = json.Parse([]byte(`"`+t+`"`), &plain, json.DontCopyString) // a Text comes from valid JSON
	return plain
}

// Clone returns a copy, which does not keep its Document's text in memory.
func (t Text) Clone() Text { return Text(strings.Clone(string(t))) }

// HasPrefix reports whether the text starts with a prefix that needs no escapes.
func (t Text) HasPrefix(prefix string) bool { return strings.HasPrefix(string(t), prefix) }

// HasSuffix reports whether the text ends with a suffix that needs no escapes.
func (t Text) HasSuffix(suffix string) bool { return strings.HasSuffix(string(t), suffix) }

// Cut is strings.Cut.
func (t Text) Cut(separator string) (before, after Text, found bool) {
	head, tail, found := strings.Cut(string(t), separator)
	return Text(head), Text(tail), found
}

// IsBlank reports whether the text is only white space. It seldom needs to look beyond the start.
func (t Text) IsBlank() bool {
	for t != "" {
		switch {
		case t[0] == ' ':
			t = t[1:]
		case t.HasPrefix(`\n`) || t.HasPrefix(`\t`) || t.HasPrefix(`\r`) || t.HasPrefix(`\f`):
			t = t[2:]
		case t.HasPrefix(`\u`):
			const size = len(`\u0000`)
			if len(t) < size || strings.TrimSpace(t[:size].Decode()) != "" {
				return false
			}
			t = t[size:]
		default:
			rest := Text(strings.TrimLeftFunc(string(t), unicode.IsSpace))
			if len(rest) == len(t) {
				return false
			}
			t = rest
		}
	}
	return true
}
