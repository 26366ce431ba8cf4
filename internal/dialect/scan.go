package dialect

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"strings"

	"github.com/tidwall/gjson"
)

// MaxDepth is how deeply a request's JSON may nest.
const MaxDepth = 256

// A field is a top-level key that Sluice reads.
type field int

const (
	fieldModel field = iota
	fieldStream
	fieldStreamOptions
	fieldN
	fieldMaxTokens
	fieldMaxCompletionTokens
	fieldMaxOutputTokens
	fieldMessages
	fieldInput
	fieldTools
	fieldUser
	fieldMetadata
	fieldBackground
	fieldPreviousResponse
	fieldConversation
	fieldPrompt
	fieldCount
)

var fieldNames = [fieldCount]string{
	"model", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens", "max_output_tokens",
	"messages", "input", "tools", "user", "metadata", "background", "previous_response_id", "conversation", "prompt",
}

func (f field) String() string { return fieldNames[f] }

// outline is what one pass learns of a JSON text.
type outline struct {
	values [fieldCount][]byte // slices of the text
	// ambiguous is a field's name, if the text has it twice or in a spelling that only some parsers match.
	ambiguous string
	flatTool  bool // an element of "tools" has a name of its own
	load      load
}

// has reports whether a field is present and not null.
func (o *outline) has(f field) bool { return len(o.values[f]) > 0 && o.values[f][0] != 'n' }

// is reports whether a field's value starts with one of the given bytes, which tells its type.
func (o *outline) is(f field, starts string) bool {
	return o.has(f) && strings.IndexByte(starts, o.values[f][0]) >= 0
}

func (o *outline) get(f field) gjson.Result { return gjson.ParseBytes(o.values[f]) }

// scanner checks a JSON text and outlines it in the same pass, without copying it.
type scanner struct {
	outline

	src      []byte
	pos      int
	maxDepth int
	tooDeep  bool
	inTools  bool
}

// run reports whether src is one JSON value. If not, pos is where it goes wrong.
func (s *scanner) run() bool {
	if !s.value(0, false) {
		return false
	}
	s.peek()
	return s.pos == len(s.src)
}

// isObject reports whether a provider sent a JSON object. Answers echo parts of requests, so they may nest deeper.
func isObject(data []byte) bool {
	s := scanner{src: data, maxDepth: 2 * MaxDepth}
	return s.peek() == '{' && s.run()
}

// complaint says why run failed, without quoting the text.
func (s *scanner) complaint() string {
	switch {
	case s.tooDeep:
		return fmt.Sprintf("is nested more than %d levels deep at byte %d; flatten it", s.maxDepth, s.pos)
	case s.pos >= len(s.src):
		return fmt.Sprintf("is not valid JSON: it ends too early, at byte %d; check that all of it was sent", len(s.src))
	default:
		return fmt.Sprintf("is not valid JSON: unexpected %+q at byte %d; check quotes, commas and escapes there",
			s.src[s.pos:s.pos+1], s.pos)
	}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.src); s.pos++ {
		if c := s.src[s.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) token(c byte) bool { return s.peek() == c && s.skip(c) }

func (s *scanner) skip(c byte) bool {
	if s.pos < len(s.src) && s.src[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

// value scans any value. inPrompt says that objects here may be images or files.
func (s *scanner) value(depth int, inPrompt bool) bool {
	switch c := s.peek(); c {
	case '"':
		return s.quoted(&s.load.text)
	case '{', '[':
		if s.tooDeep = depth == s.maxDepth; s.tooDeep {
			return false
		}
		s.pos++
		if c == '{' {
			return s.object(depth+1, inPrompt)
		}
		return s.array(depth+1, inPrompt)
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	default:
		if inPrompt {
			s.load.numbers++
		}
		return s.number()
	}
}

func (s *scanner) array(depth int, inPrompt bool) bool {
	if s.token(']') {
		return true
	}
	for s.value(depth, inPrompt) {
		if !s.token(',') {
			return s.skip(']')
		}
	}
	return false
}

func (s *scanner) object(depth int, inPrompt bool) bool {
	if s.token('}') {
		return true
	}
	outer := s.load.enter()
	var kind []byte
	for more := true; more; more = s.token(',') {
		key, ok := s.key(depth)
		if !ok {
			return false
		}
		first, start := s.peek(), s.pos
		switch {
		case depth == 1:
			ok = s.member(key)
		case inPrompt && first == '"' && holdsMedia(key):
			ok = s.quoted(&s.load.part.payload)
		default:
			// A tool call's input is shown to the model as text, whatever it looks like.
			ok = s.value(depth, inPrompt && string(key) != `"input"`)
		}
		if !ok {
			return false
		}
		if inPrompt && string(key) == `"type"` {
			kind = s.src[start:s.pos]
		}
		s.flatTool = s.flatTool || (s.inTools && depth == 3 && string(key) == `"name"`)
	}
	s.load.leave(outer, kind)
	return s.skip('}')
}

// key scans a key and its colon, and returns the key with its quotes.
func (s *scanner) key(depth int) ([]byte, bool) {
	count := &s.load.text
	if depth == 1 {
		count = new(text)
	}
	first, start := s.peek(), s.pos
	if first != '"' || !s.quoted(count) {
		return nil, false
	}
	key := s.src[start:s.pos]
	return key, s.token(':')
}

// member scans the value of a top-level key, and notes it if Sluice reads it.
func (s *scanner) member(key []byte) bool {
	written := key[1 : len(key)-1]
	name := written
	if bytes.IndexByte(name, '\\') >= 0 {
		name = []byte(gjson.ParseBytes(key).Str)
	}
	start, before := s.pos, s.load.text
	s.inTools = string(name) == "tools"
	if !s.value(1, string(name) == "messages" || string(name) == "input") {
		return false
	}
	for f, known := range fieldNames {
		if len(name) < len(known) || !bytes.EqualFold(name, []byte(known)) {
			continue
		}
		if s.values[f] != nil || string(written) != known {
			s.ambiguous = known
		}
		s.values[f] = s.src[start:s.pos]
		if f := field(f); f == fieldModel || f == fieldUser || f == fieldMetadata || f == fieldStreamOptions {
			s.load.text = before // the model never sees these
		}
		break
	}
	return true
}

func (s *scanner) word(w string) bool {
	for i := range len(w) {
		if !s.skip(w[i]) {
			return false
		}
	}
	return true
}

func (s *scanner) number() bool {
	s.skip('-')
	if !s.skip('0') && !s.digits() {
		return false
	}
	if s.skip('.') && !s.digits() {
		return false
	}
	if s.skip('e') || s.skip('E') {
		_ = s.skip('+') || s.skip('-')
		return s.digits()
	}
	return true
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.src) && s.src[s.pos]-'0' <= 9 {
		s.pos++
	}
	return s.pos > start
}

// quoted scans a string and adds what it decodes to to count.
func (s *scanner) quoted(count *text) bool {
	s.pos++
	for {
		n, wide := plainRun(s.src[s.pos:])
		s.pos += n
		count.bytes += int64(n)
		count.wide += int64(wide)
		if s.skip('"') {
			return true
		}
		if !s.skip('\\') {
			return false
		}
		for more := true; more; more = s.skip('\\') {
			if !s.escape(count) {
				return false
			}
		}
	}
}

func (s *scanner) escape(count *text) bool {
	rest := s.src[s.pos:]
	if len(rest) == 0 {
		return false
	}
	switch rest[0] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		s.pos++
		s.load.escaping++
		count.bytes++
		return true
	case 'u':
		if len(rest) < len("u0000") {
			return false
		}
		var unit [2]byte
		if _, err := hex.Decode(unit[:], rest[1:5]); err != nil {
			return false
		}
		s.pos += len("u0000")
		s.load.escaping += int64(len(`\u0000`)) - count.addUnit(binary.BigEndian.Uint16(unit[:]))
		return true
	default:
		return false
	}
}

// plainRun returns how many bytes come before the first quote, backslash or control
// character, and how many of those are not ASCII. Prompts are nearly all string, so
// it looks at eight bytes at a time.
func plainRun(b []byte) (n, wide int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(b); n += 8 {
		w := binary.LittleEndian.Uint64(b[n:])
		// Subtracting borrows into the high bit of an ASCII byte that is zero, or below a space.
		stops := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highs
		if stops != 0 {
			before := stops&-stops - 1
			return n + bits.TrailingZeros64(stops)/8, wide + bits.OnesCount64(w&highs&before)
		}
		wide += bits.OnesCount64(w & highs)
	}
	for ; n < len(b) && b[n] != '"' && b[n] != '\\' && b[n] >= ' '; n++ {
		wide += int(b[n] >> 7)
	}
	return n, wide
}
