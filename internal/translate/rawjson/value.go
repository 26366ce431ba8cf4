package rawjson

import (
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Value is a place in a Document. The zero Value is one that is absent, and reads as null does.
// Asking a value for another type than its own gives that type's zero.
type Value struct {
	doc *Document
	at  int32
}

// Raw returns the value's JSON, or "" if it is absent or null.
func (v Value) Raw() string {
	if !v.IsSet() {
		return ""
	}
	n := &v.doc.nodes[v.at]
	return v.doc.src[n.start:n.end]
}

// Compact returns Raw without the white space between its tokens.
func (v Value) Compact() string {
	raw := v.Raw()
	if !strings.ContainsAny(raw, " \t\r\n") {
		return raw
	}
	return gjson.Get(raw, "@ugly").Raw
}

func (v Value) initial() byte {
	if v.doc == nil {
		return 'n'
	}
	return v.doc.src[v.doc.nodes[v.at].start]
}

// Exists reports whether the value is there, even as null.
func (v Value) Exists() bool { return v.doc != nil }

// IsSet reports whether the value is there and is not null.
func (v Value) IsSet() bool { return v.initial() != 'n' }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return v.initial() == '"' }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v.initial() == '{' }

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return v.initial() == '[' }

// IsTrue reports whether the value is true.
func (v Value) IsTrue() bool { return v.initial() == 't' }

// IsFalse reports whether the value is false, which one that is absent is not.
func (v Value) IsFalse() bool { return v.initial() == 'f' }

// IsNumber reports whether the value is a number.
func (v Value) IsNumber() bool { return v.initial() == '-' || v.initial()-'0' <= 9 }

// IsZero reports whether the value says nothing: it is absent, null, false, 0 or empty.
func (v Value) IsZero() bool {
	switch {
	case v.IsObject() || v.IsArray():
		return v.doc.nodes[v.at].next == v.at+1
	case v.IsNumber():
		return v.Float() == 0
	default:
		return v.Text() == "" && !v.IsTrue()
	}
}

// Text returns a string with its escapes.
func (v Value) Text() Text {
	if !v.IsString() {
		return ""
	}
	n := &v.doc.nodes[v.at]
	return Text(v.doc.src[n.start+1 : n.end-1])
}

// Float returns a number.
func (v Value) Float() float64 {
	if !v.IsNumber() {
		return 0
	}
	number, _ := strconv.ParseFloat(v.Raw(), 64) // one that is out of range is infinite
	return number
}

// Int returns a number, cut to a whole one within the range of an int32.
func (v Value) Int() int64 { return int64(max(math.MinInt32, min(v.Float(), math.MaxInt32))) }

// Get returns an object's first member of a name.
func (v Value) Get(name Text) Value {
	for key, member := range v.Members {
		if key == name {
			return member
		}
	}
	return Value{}
}

// Type returns the member "type", by which all three APIs tell their objects apart.
func (v Value) Type() Text { return v.Get("type").Text() }

// Or returns the value if it is set, and else the other.
func (v Value) Or(other Value) Value {
	if v.IsSet() {
		return v
	}
	return other
}

// First returns an array's first element.
func (v Value) First() Value {
	if !v.IsArray() || v.IsZero() {
		return Value{}
	}
	return Value{v.doc, v.at + 1}
}

// Path says where the value is in its Document, as in "messages[2].content". It passes all that comes before the value on each level.
func (v Value) Path() string {
	if v.doc == nil {
		return ""
	}
	var path strings.Builder
	nodes := v.doc.nodes
	for holder := int32(0); holder != v.at; {
		index, at := 0, holder+1
		for nodes[at].next <= v.at {
			index, at = index+1, nodes[at].next
		}
		if (Value{v.doc, holder}).IsArray() {
			path.WriteString("[" + strconv.Itoa(index) + "]")
		} else {
			path.WriteString("." + v.doc.src[nodes[at].keyStart:nodes[at].keyEnd])
		}
		holder = at
	}
	return strings.TrimPrefix(path.String(), ".")
}

// Members ranges over an object.
func (v Value) Members(yield func(Text, Value) bool) {
	if !v.IsObject() {
		return
	}
	nodes := v.doc.nodes
	for at := v.at + 1; at < nodes[v.at].next; at = nodes[at].next {
		if !yield(Text(v.doc.src[nodes[at].keyStart:nodes[at].keyEnd]), Value{v.doc, at}) {
			return
		}
	}
}

// Elements ranges over an array.
func (v Value) Elements(yield func(int, Value) bool) {
	if !v.IsArray() {
		return
	}
	nodes := v.doc.nodes
	for i, at := 0, v.at+1; at < nodes[v.at].next; i, at = i+1, nodes[at].next {
		if !yield(i, Value{v.doc, at}) {
			return
		}
	}
}
