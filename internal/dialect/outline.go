package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A field is a top-level key that a dialect reads.
type field struct {
	name string
	role fieldRole
	// watchedKey is a key, with its quotes, to look out for in the objects that the field lists.
	watchedKey string
	// isHint says that no limit rests on the field, so a second copy of it does no harm.
	isHint bool
}

// fieldRole says how a field's value counts towards the size of a request's input.
type fieldRole int

const (
	roleText    fieldRole = iota // its strings count as text, as those of unknown fields do
	rolePrompt                   // it may also hold images, files and token ids
	roleSetting                  // the model never sees it
)

// The first byte of a JSON value tells its type.
const (
	jsonString = `"`
	jsonArray  = "["
	jsonObject = "{"
	jsonTrue   = "t"
	jsonFalse  = "f"
	jsonNull   = "n"
)

// outline is what one pass of the scanner learns of a request.
type outline struct {
	found []foundField
	// ambiguous is a field's name, if the text has it twice or in a spelling that only some parsers match.
	ambiguous  string
	input      inputSize
	marksCache bool
	namesFile  bool // its prompt has the id of an uploaded file
}

type foundField struct {
	name          string
	raw           []byte // a slice of the text
	hasWatchedKey bool
}

// add records a field, and reports whether it is the first of its name.
func (o *outline) add(f foundField) bool {
	if o.find(f.name).raw != nil {
		return false
	}
	if o.found == nil {
		const usualFields = 8
		o.found = make([]foundField, 0, usualFields)
	}
	o.found = append(o.found, f)
	return true
}

func (o *outline) find(name string) foundField {
	for _, f := range o.found {
		if f.name == name {
			return f
		}
	}
	return foundField{}
}

func (o *outline) raw(f field) []byte { return o.find(f.name).raw }

func (o *outline) get(f field) gjson.Result { return gjson.ParseBytes(o.raw(f)) }

// has reports whether a field is present and not null.
func (o *outline) has(f field) bool { return len(o.raw(f)) > 0 && !o.is(f, jsonNull) }

// is reports whether a field's value has one of the given types, as in jsonArray+jsonString.
func (o *outline) is(f field, types string) bool {
	raw := o.raw(f)
	return len(raw) > 0 && strings.IndexByte(types, raw[0]) >= 0
}
