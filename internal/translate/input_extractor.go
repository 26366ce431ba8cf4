package translate

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// inputExtractor takes the arguments of the function that stands for a custom tool, piece by piece,
// and gives the text of their "input" as it comes.
type inputExtractor struct {
	held  []byte
	state extractorState
}

type extractorState int

const (
	beforeInput extractorState = iota
	inInput
	afterInput
)

var inputOpening = regexp.MustCompile(`^\s*\{\s*"input"\s*:\s*"`)

// next returns the text that a piece of the arguments adds.
func (x *inputExtractor) next(piece string) text {
	const maxOpening = 64
	if x.state == afterInput {
		return ""
	}
	mayOpen := x.state == beforeInput && len(x.held) < maxOpening
	x.held = append(x.held, piece...)
	if mayOpen {
		if opening := inputOpening.Find(x.held); opening != nil {
			x.held, x.state = x.held[len(opening):], inInput
		}
	}
	if x.state != inInput {
		return ""
	}
	return x.release()
}

// release gives what is held of the string, short of an escape that has not all come.
// Models do not always write valid JSON, so it escapes what they should have.
func (x *inputExtractor) release() text {
	var out strings.Builder
	for len(x.held) > 0 {
		size := 1
		switch c := x.held[0]; {
		case c == '"':
			x.held, x.state = nil, afterInput
			return text(out.String())
		case c < ' ':
			out.WriteString(string(rawjson.Escape(string(x.held[:1]))))
		case c != '\\':
			out.WriteByte(c)
		default:
			size = escapeSize(x.held)
			if size > len(x.held) {
				return text(out.String())
			}
			if size == 1 {
				out.WriteByte('\\')
			}
			out.Write(x.held[:size])
		}
		x.held = x.held[size:]
	}
	return text(out.String())
}

// escapeSize returns the length of the escape that s starts with, or 1 if it is none.
// It is more than len(s) if that is too short to tell. A surrogate pair is one escape, since half of one is no text.
func escapeSize(s []byte) int {
	const unit = len(`\u0000`)
	switch {
	case len(s) < 2 || strings.IndexByte(`"\/bfnrt`, s[1]) >= 0:
		return 2
	case s[1] != 'u':
		return 1
	case len(s) < unit:
		return unit
	}
	code, err := strconv.ParseUint(string(s[2:unit]), 16, 16)
	switch {
	case err != nil:
		return 1
	case code < 0xD800 || code > 0xDBFF || len(s) > unit && s[unit] != '\\':
		return unit
	case len(s) < 2*unit:
		return 2 * unit
	}
	if _, err := strconv.ParseUint(string(s[unit+2:2*unit]), 16, 16); err != nil || s[unit+1] != 'u' {
		return unit
	}
	return 2 * unit
}

// rest returns the text of arguments that did not start as expected: their "input" if they have one, and else all of them.
func (x *inputExtractor) rest() text {
	if x.state != beforeInput {
		return ""
	}
	whole := string(x.held)
	x.held, x.state = nil, afterInput
	if isObject(whole) {
		if input := parsed(whole).Get("input"); input.IsString() {
			return input.Text()
		}
	}
	return rawjson.Escape(whole)
}
