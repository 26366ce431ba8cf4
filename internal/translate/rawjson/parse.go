// Package rawjson reads, writes and edits JSON without decoding its strings.
//
// A prompt is nearly all string, and translation moves strings from one place to another. So a [Document]
// only notes where each value is, in one pass, and a [Text] keeps its escapes from reading to writing.
package rawjson

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/segmentio/encoding/json"
)

const (
	maxDepth = 1024
	// MaxValues bounds the index, which takes 20 bytes a value.
	MaxValues = 1 << 21
)

var (
	errSyntax   = errors.New("it is not valid JSON")
	errTooLarge = fmt.Errorf("it has more than %d values, or more than %d levels", MaxValues, maxDepth)
)

// A Document is an index of the values in a JSON text. The zero value is ready to use.
type Document struct {
	src   string
	nodes []node // in the order of the text, so that a container is followed by all that it holds
}

type node struct {
	keyStart, keyEnd int32 // inside the quotes; zero unless it is a member
	start, end       int32
	next             int32 // the first node that is not inside this one
}

// Parse indexes a text in a new Document.
func Parse(src string) (Value, error) {
	const usualValueBytes, maxGuess = 128, 4096
	d := &Document{nodes: make([]node, 0, min(len(src)/usualValueBytes+8, maxGuess))}
	return d.Parse(src)
}

// Valid reports whether a text is JSON that Parse can index.
func Valid(src string) bool {
	// Only the index bounds the depth, and few texts have enough brackets to need that.
	if len(src) > MaxValues || strings.Count(src, "{")+strings.Count(src, "[") > maxDepth {
		if _, err := Parse(src); err != nil {
			return false
		}
	}
	return json.Valid(unsafe.Slice(unsafe.StringData(src), len(src)))
}

// View returns bytes as a string without copying them. They must not change while it is in use.
func View(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Parse indexes a text, and makes the Values of the last one invalid. It checks the structure alone:
// what is inside a string or a number is passed on as it is, so the text must be known to be valid.
func (d *Document) Parse(src string) (Value, error) {
	if len(src) > math.MaxInt32 {
		return Value{}, errTooLarge
	}
	d.src, d.nodes = src, d.nodes[:0]
	end, err := d.value(d.skipSpace(0), node{}, 0)
	if err != nil {
		return Value{}, err
	}
	if d.skipSpace(end) != len(src) {
		return Value{}, errSyntax
	}
	return Value{doc: d}, nil
}

// Release lets go of the text, and of an index that is too large to be worth keeping for the next.
func (d *Document) Release() {
	const maxKept = 1 << 16
	d.src = ""
	if cap(d.nodes) > maxKept {
		d.nodes = nil
	}
}

// value indexes the value at pos, and returns where it ends.
func (d *Document) value(pos int, n node, depth int) (end int, err error) {
	at := len(d.nodes)
	if at == MaxValues || depth > maxDepth {
		return 0, errTooLarge
	}
	d.nodes = append(d.nodes, n)
	switch d.byteAt(pos) {
	case '"':
		end, err = d.quoted(pos)
	case '{':
		end, err = d.container(pos, '}', depth)
	case '[':
		end, err = d.container(pos, ']', depth)
	default:
		end, err = d.scalar(pos)
	}
	indexed := &d.nodes[at]
	indexed.start, indexed.end, indexed.next = int32(pos), int32(end), int32(len(d.nodes))
	return end, err
}

func (d *Document) container(pos int, closing byte, depth int) (end int, err error) {
	pos = d.skipSpace(pos + 1)
	if d.byteAt(pos) == closing {
		return pos + 1, nil
	}
	for {
		var n node
		if closing == '}' {
			n, pos, err = d.key(pos)
			if err != nil {
				return 0, err
			}
		}
		pos, err = d.value(pos, n, depth+1)
		if err != nil {
			return 0, err
		}
		pos = d.skipSpace(pos)
		switch d.byteAt(pos) {
		case ',':
			pos = d.skipSpace(pos + 1)
		case closing:
			return pos + 1, nil
		default:
			return 0, errSyntax
		}
	}
}

// key reads a key and its colon, and returns where the value starts.
func (d *Document) key(pos int) (node, int, error) {
	if d.byteAt(pos) != '"' {
		return node{}, 0, errSyntax
	}
	end, err := d.quoted(pos)
	colon := d.skipSpace(end)
	if err != nil || d.byteAt(colon) != ':' {
		return node{}, 0, errSyntax
	}
	return node{keyStart: int32(pos + 1), keyEnd: int32(end - 1)}, d.skipSpace(colon + 1), nil
}

// quoted finds the end of a string: the first quote that follows an even number of backslashes.
func (d *Document) quoted(pos int) (int, error) {
	for {
		distance := strings.IndexByte(d.src[pos+1:], '"')
		if distance < 0 {
			return 0, errSyntax
		}
		pos += 1 + distance
		backslashes := 0
		for d.src[pos-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return pos + 1, nil
		}
	}
}

func (d *Document) scalar(pos int) (int, error) {
	end := pos
	for c := d.byteAt(end); c > ' ' && c != ',' && c != '}' && c != ']'; c = d.byteAt(end) {
		end++
	}
	if end == pos {
		return 0, errSyntax
	}
	return end, nil
}

func (d *Document) skipSpace(pos int) int {
	for pos < len(d.src) && d.src[pos] <= ' ' {
		pos++
	}
	return pos
}

// byteAt returns 0 at the end of the text.
func (d *Document) byteAt(pos int) byte {
	if pos < len(d.src) {
		return d.src[pos]
	}
	return 0
}
