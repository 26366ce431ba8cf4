package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A reader checks a provider's JSON while its caller picks values from it, all in one pass.
// It is for what comes with every token. Elsewhere, isObject and gjson are simpler.
//
// Within a loop over members or elements, the caller may read the value at hand, or leave it to be skipped.
// It may not break out of the loop.
type reader struct {
	scanner scanner
	text    string // the scanner's source, of which each result is a part
	depth   int
	failed  bool
}

func newReader(data []byte) reader {
	return reader{scanner: scanner{src: data, maxDepth: maxAnswerDepth}, text: string(data)}
}

// readWhole reports whether the text was one valid value, which has been read.
func (r *reader) readWhole() bool { return !r.failed && r.offset() == len(r.text) }

// offset returns where the next value starts.
func (r *reader) offset() int {
	r.scanner.peek()
	return r.scanner.pos
}

// at reports whether the next value has one of the given types, as in jsonArray+jsonObject.
func (r *reader) at(types string) bool { return strings.IndexByte(types, r.scanner.peek()) >= 0 }

func (r *reader) skip() { r.failed = r.failed || !r.scanner.value(r.depth, false) }

func (r *reader) value() gjson.Result {
	start := r.offset()
	r.skip()
	return r.since(start)
}

// since returns the value that has been read from an offset on.
func (r *reader) since(offset int) gjson.Result { return gjson.Parse(r.text[offset:r.scanner.pos]) }

// members ranges over the names in an object. Any other value has none.
func (r *reader) members(yield func(name string) bool) {
	for more := r.enter('{', '}'); more; more = r.next('}') {
		start := r.offset()
		key, ok := r.scanner.key(r.depth)
		if !ok {
			r.failed = true
			return
		}
		name := r.text[start+1 : start+len(key)-1]
		if strings.Contains(name, `\`) {
			name = gjson.ParseBytes(key).Str
		}
		start = r.offset()
		yield(name)
		r.skipIfUnread(start)
	}
}

// elements ranges over the indexes of an array. Any other value has none.
func (r *reader) elements(yield func(index int) bool) {
	for index, more := 0, r.enter('[', ']'); more; index, more = index+1, r.next(']') {
		start := r.offset()
		yield(index)
		r.skipIfUnread(start)
	}
}

func (r *reader) skipIfUnread(start int) {
	if r.scanner.pos == start {
		r.skip()
	}
}

// enter goes into an object or an array, and reports whether there is anything in it.
func (r *reader) enter(opening, closing byte) bool {
	if !r.scanner.token(opening) {
		r.skip()
		return false
	}
	if r.scanner.token(closing) {
		return false
	}
	r.depth++
	return true
}

// next moves past a comma and reports true, or else leaves the object or array.
func (r *reader) next(closing byte) bool {
	if !r.failed && r.scanner.token(',') {
		return true
	}
	r.depth--
	r.failed = r.failed || !r.scanner.token(closing)
	return false
}
