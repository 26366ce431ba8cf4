package rawjson

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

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

// Decode returns the string that a Text stands for. Agents' histories are full of arguments to decode,
// so it copies whole runs between escapes, where a JSON library looks at each character.
func (t Text) Decode() string {
	rest := string(t)
	if !strings.Contains(rest, `\`) {
		return rest
	}
	var plain strings.Builder
	plain.Grow(len(rest))
	for {
		at := strings.IndexByte(rest, '\\')
		if at < 0 || at == len(rest)-1 {
			plain.WriteString(rest)
			return plain.String()
		}
		char, size := unescape(rest[at:])
		plain.WriteString(rest[:at])
		plain.WriteRune(char)
		rest = rest[at+size:]
	}
}

const codeEscapeSize = len(`\u0000`)

// unescape returns the character of the escape that s starts with, and the escape's length.
func unescape(s string) (char rune, size int) {
	if i := strings.IndexByte("nrtbf", s[1]); i >= 0 {
		return rune("\n\r\t\b\f"[i]), 2
	}
	first, isCode := escapedCode(s)
	if !isCode {
		return rune(s[1]), 2
	}
	second, _ := escapedCode(s[codeEscapeSize:])
	if pair := utf16.DecodeRune(first, second); pair != unicode.ReplacementChar {
		return pair, 2 * codeEscapeSize
	}
	return first, codeEscapeSize
}

func escapedCode(s string) (code rune, ok bool) {
	if len(s) < codeEscapeSize || !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	number, err := strconv.ParseUint(s[len(`\u`):codeEscapeSize], 16, 16)
	return rune(number), err == nil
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
			if code, _ := escapedCode(string(t)); !unicode.IsSpace(code) {
				return false
			}
			t = t[codeEscapeSize:]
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
