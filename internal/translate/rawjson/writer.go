package rawjson

import "strconv"

// A Writer appends JSON to Bytes, and puts in the commas. Its methods take the name of a member,
// which is ignored inside an array and at the top.
type Writer struct {
	Bytes []byte

	closers    []byte // of the containers that are open
	needsComma bool
}

// Element is the name to give for a value that has none.
const Element = ""

func (w *Writer) name(name Text) {
	if len(w.closers) == 0 {
		return
	}
	if w.needsComma {
		w.Bytes = append(w.Bytes, ',')
	}
	w.needsComma = true
	if w.closers[len(w.closers)-1] == '}' {
		w.Bytes = append(append(append(w.Bytes, '"'), name...), '"', ':')
	}
}

func (w *Writer) open(name Text, opener, closer byte) *Writer {
	w.name(name)
	w.Bytes, w.closers, w.needsComma = append(w.Bytes, opener), append(w.closers, closer), false
	return w
}

// Object opens an object.
func (w *Writer) Object(name Text) *Writer { return w.open(name, '{', '}') }

// Typed opens an object, and writes its member "type".
func (w *Writer) Typed(name, kind Text) *Writer { return w.Object(name).Text("type", kind) }

// Array opens an array.
func (w *Writer) Array(name Text) *Writer { return w.open(name, '[', ']') }

// End closes the object or array that was opened last.
func (w *Writer) End() *Writer {
	last := len(w.closers) - 1
	w.Bytes, w.closers, w.needsComma = append(w.Bytes, w.closers[last]), w.closers[:last], true
	return w
}

// Text writes one string, made of the pieces.
func (w *Writer) Text(name Text, pieces ...Text) *Writer {
	w.name(name)
	w.Bytes = append(w.Bytes, '"')
	for _, piece := range pieces {
		w.Bytes = append(w.Bytes, piece...)
	}
	w.Bytes = append(w.Bytes, '"')
	return w
}

// TextIfAny writes a string unless it is empty.
func (w *Writer) TextIfAny(name, text Text) *Writer {
	if text == "" {
		return w
	}
	return w.Text(name, text)
}

// TextOrNull writes a string, or null if it is empty.
func (w *Writer) TextOrNull(name, text Text) *Writer {
	if text == "" {
		return w.Null(name)
	}
	return w.Text(name, text)
}

// Raw writes a value that is JSON already, unless it is "".
func (w *Writer) Raw(name Text, value string) *Writer {
	if value != "" {
		w.name(name)
		w.Bytes = append(w.Bytes, value...)
	}
	return w
}

// Null writes null.
func (w *Writer) Null(name Text) *Writer { return w.Raw(name, "null") }

// Bool writes true or false.
func (w *Writer) Bool(name Text, value bool) *Writer { return w.Raw(name, strconv.FormatBool(value)) }

// Int writes a number.
func (w *Writer) Int(name Text, value int64) *Writer {
	w.name(name)
	w.Bytes = strconv.AppendInt(w.Bytes, value, 10)
	return w
}

// Copy writes a value of a Document as it is, even null.
func (w *Writer) Copy(name Text, v Value) *Writer {
	if v.Exists() && !v.IsSet() {
		return w.Null(name)
	}
	return w.Raw(name, v.Raw())
}
