package dialect

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth is how deeply a request's JSON may nest.
const MaxDepth = 256

// maxAnswerDepth is greater, because answers echo parts of requests.
const maxAnswerDepth = 2 * MaxDepth

// elementDepth is the depth of an object in an array that is a top-level value.
const elementDepth = 3

// scanner checks a JSON text and outlines it in the same pass, without copying it.
// It knows no API: it is told which fields to find, and size.go says what an attachment looks like.
//
// Every prompt passes through it, so it is written by hand. BenchmarkRead compares it with encoding/json.
type scanner struct {
	src      []byte
	fields   []field
	maxDepth int

	pos     int
	outline outline
	tooDeep bool

	watchedKey    string // of the field being scanned
	sawWatchedKey bool
}

// run reports whether src is one JSON value. If not, pos is where it goes wrong.
func (s *scanner) run() bool {
	if !s.value(0, false) {
		return false
	}
	s.peek()
	return s.pos == len(s.src)
}

// isObject reports whether a provider sent a JSON object.
func isObject(data []byte) bool {
	s := scanner{src: data, maxDepth: maxAnswerDepth}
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

// token consumes c if it comes next after any white space.
func (s *scanner) token(c byte) bool { return s.peek() == c && s.skip(c) }

// skip consumes c if it is the very next byte.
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
		return s.quoted(&s.outline.input.text)
	case '{', '[':
		if depth == s.maxDepth {
			s.tooDeep = true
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
			s.outline.input.numbers++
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
	outer := s.outline.input.enter()
	var partType []byte
	for more := true; more; more = s.token(',') {
		key, ok := s.key(depth)
		if !ok {
			return false
		}
		first, start := s.peek(), s.pos
		switch {
		case depth == 1 && len(s.fields) > 0:
			ok = s.topLevelValue(key)
		case inPrompt && first == '"' && holdsMedia(key):
			ok = s.quoted(&s.outline.input.part.payload)
		default:
			ok = s.value(depth, inPrompt && !holdsToolInput(key))
		}
		if !ok {
			return false
		}
		s.outline.marksCache = s.outline.marksCache || string(key) == `"cache_control"`
		if inPrompt && holdsPartType(key) {
			partType = s.src[start:s.pos]
		}
		if inPrompt && first == '"' && holdsFileID(key) {
			s.outline.namesFile = true
		}
		if depth == elementDepth && string(key) == s.watchedKey {
			s.sawWatchedKey = true
		}
	}
	s.outline.input.leave(outer, partType)
	return s.skip('}')
}

// key scans a key and its colon, and returns the key with its quotes.
func (s *scanner) key(depth int) ([]byte, bool) {
	count := &s.outline.input.text
	if depth == 1 {
		count = new(textSize) // the model does not see top-level keys
	}
	first, start := s.peek(), s.pos
	if first != '"' || !s.quoted(count) {
		return nil, false
	}
	key := s.src[start:s.pos]
	return key, s.token(':')
}

// topLevelValue scans the value of a top-level key, and records it if it is one of the fields.
func (s *scanner) topLevelValue(quotedKey []byte) bool {
	f, known := s.lookUp(quotedKey)
	start, textBefore := s.pos, s.outline.input.text
	s.watchedKey, s.sawWatchedKey = f.watchedKey, false
	if !s.value(1, f.role == rolePrompt) {
		return false
	}
	if !known {
		return true
	}
	isFirst := s.outline.add(foundField{name: f.name, raw: s.src[start:s.pos], hasWatchedKey: s.sawWatchedKey})
	if !f.isHint && (!isFirst || string(quotedKey[1:len(quotedKey)-1]) != f.name) {
		s.outline.ambiguous = f.name
	}
	if f.role == roleSetting {
		s.outline.input.text = textBefore
	}
	return true
}

// lookUp matches a key as the most lenient parser would: after decoding its escapes, and in any case.
func (s *scanner) lookUp(quotedKey []byte) (field, bool) {
	name := quotedKey[1 : len(quotedKey)-1]
	if bytes.IndexByte(name, '\\') >= 0 {
		name = []byte(gjson.ParseBytes(quotedKey).Str)
	}
	for i := range s.fields {
		// Fields' names are ASCII in lower case, so no spelling of one is shorter, and an ASCII initial must be its own.
		f := &s.fields[i]
		if len(name) >= len(f.name) && (name[0]|0x20 == f.name[0] || name[0] >= utf8.RuneSelf) && bytes.EqualFold(name, []byte(f.name)) {
			return *f, true
		}
	}
	return field{}, false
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

// quoted scans a string and adds its decoded size to count.
func (s *scanner) quoted(count *textSize) bool {
	s.pos++
	for {
		n, nonASCII := plainRun(s.src[s.pos:])
		s.pos += n
		count.bytes += int64(n)
		count.nonASCII += int64(nonASCII)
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

func (s *scanner) escape(count *textSize) bool {
	rest := s.src[s.pos:]
	if len(rest) == 0 {
		return false
	}
	switch rest[0] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		s.pos++
		s.outline.input.escaping++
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
		s.outline.input.escaping += int64(len(`\u0000`)) - count.addUnit(binary.BigEndian.Uint16(unit[:]))
		return true
	default:
		return false
	}
}

// plainRun returns how many bytes come before the first quote, backslash or control
// character, and how many of those are not ASCII. Prompts are nearly all string, so
// it looks at eight bytes at a time.
func plainRun(b []byte) (n, nonASCII int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(b); n += 8 {
		w := binary.LittleEndian.Uint64(b[n:])
		// Subtracting borrows into the high bit of an ASCII byte that is zero, or below a space.
		stops := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highs
		if stops != 0 {
			before := stops&-stops - 1
			return n + bits.TrailingZeros64(stops)/8, nonASCII + bits.OnesCount64(w&highs&before)
		}
		nonASCII += bits.OnesCount64(w & highs)
	}
	for ; n < len(b) && b[n] != '"' && b[n] != '\\' && b[n] >= ' '; n++ {
		nonASCII += int(b[n] >> 7)
	}
	return n, nonASCII
}
