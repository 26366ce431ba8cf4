// Package sse reads and writes server-sent events.
package sse

import (
	"bytes"
	"errors"
	"io"
)

// ErrTooLarge is returned for an event over the reader's limit.
var ErrTooLarge = errors.New("event is too large")

// Event is one server-sent event. Ids and retry times are not carried: some SDKs fail on them.
type Event struct {
	Name string
	Data []byte
}

// Append appends the event's wire form to dst. Lines of Data are separated by "\n".
func (e Event) Append(dst []byte) []byte {
	if e.Name != "" {
		dst = append(dst, "event: "...)
		dst = append(dst, e.Name...)
		dst = append(dst, '\n')
	}
	for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
		dst = append(dst, "data: "...)
		dst = append(dst, line...)
		dst = append(dst, '\n')
	}
	return append(dst, '\n')
}

const (
	smallBuffer = 2 << 10
	// A source that fills the buffer at one read gets a larger one, up to busyBuffer.
	busyBuffer = 8 << 10
	// A buffer that grew beyond maxKeptBuffer for one event is let go after it.
	maxKeptBuffer = 32 << 10
	// maxLineOverhead is what a line may hold besides its data.
	maxLineOverhead = len("\ufeffdata: \r\n")
)

// Reader splits a stream into events. Between large events it holds a few kilobytes.
type Reader struct {
	src      io.Reader
	maxEvent int
	err      error // from src; returned once buf is used up

	buf      []byte // buf[start:] is unread
	start    int
	searched int  // so many unread bytes are known to hold no line end
	afterCR  bool // a "\n" that comes next belongs to the last line's end
	begun    bool // past the place of a byte order mark

	name string
	data []byte // the event's lines so far, each followed by "\n"
}

// NewReader returns a Reader that refuses events with more than maxEvent bytes of data.
func NewReader(src io.Reader, maxEvent int) *Reader {
	return &Reader{src: src, maxEvent: maxEvent}
}

// Next returns the next event that has data, or io.EOF. Its Data is valid until the next call.
// It reads from the source only when it holds no whole event.
//
// An event that lacks only its closing blank line is returned, since some servers end so.
// A stream that ends within a line gives what it had of that event with io.ErrUnexpectedEOF.
func (r *Reader) Next() (Event, error) {
	r.name, r.data = "", r.data[:0]
	if cap(r.data) > maxKeptBuffer {
		r.data = nil
	}
	for {
		line, err := r.line()
		if err != nil {
			return r.last(line, err)
		}
		if len(line) == 0 {
			if len(r.data) > 0 {
				return r.event(), nil
			}
			r.name = ""
		}
		r.field(line)
		if len(r.data)-1 > r.maxEvent {
			return Event{}, ErrTooLarge
		}
		if bytes.HasPrefix(line, []byte("error:")) {
			return r.event(), nil
		}
	}
}

// last deals with the end of the source. rest is what came after the last line end.
func (r *Reader) last(rest []byte, err error) (Event, error) {
	switch {
	case !errors.Is(err, io.EOF):
		return Event{}, err
	case len(rest) > 0:
		r.field(rest)
		return r.event(), io.ErrUnexpectedEOF
	case len(r.data) > 0:
		return r.event(), nil
	default:
		return Event{}, io.EOF
	}
}

func (r *Reader) event() Event {
	return Event{Name: r.name, Data: bytes.TrimSuffix(r.data, []byte("\n"))}
}

// field adds one line to the event being read. Comments and unknown fields are skipped.
func (r *Reader) field(line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "event":
		r.name = string(value)
	case "data":
		r.data = append(append(r.data, value...), '\n')
	case "error": // not in the standard: older llama.cpp sends an event of one such line
		r.name, r.data = "error", append(append(r.data[:0], value...), '\n')
	}
}

// line returns the next line without its end. With an error, it returns what was left.
func (r *Reader) line() ([]byte, error) {
	for {
		if r.afterCR && r.start < len(r.buf) {
			r.afterCR = false
			if r.buf[r.start] == '\n' {
				r.start++
			}
		}
		unread := r.buf[r.start:]
		if i := lineEnd(unread[r.searched:]); i >= 0 {
			end := r.searched + i
			r.afterCR = unread[end] == '\r'
			return r.take(end, 1), nil
		}
		r.searched = len(unread)
		if len(unread)-maxLineOverhead > r.maxEvent {
			return nil, ErrTooLarge
		}
		if r.err != nil {
			return r.take(len(unread), 0), r.err
		}
		r.fill()
	}
}

// take consumes a line of n bytes, and the skip bytes that end it.
func (r *Reader) take(n, skip int) []byte {
	line := r.buf[r.start : r.start+n]
	r.start, r.searched = r.start+n+skip, 0
	if !r.begun {
		r.begun = true
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	return line
}

// lineEnd returns the index of the first "\n" or "\r", or -1. It searches a window at a time: a stream
// uses only one of the two, and a search for the other would run through the whole buffer for every line.
func lineEnd(b []byte) int {
	const window = 512
	for from := 0; from < len(b); from += window {
		part := b[from:min(from+window, len(b))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return from + cr
		}
		if lf >= 0 {
			return from + lf
		}
	}
	return -1
}

// fill reads once from the source, after shrinking, growing or compacting the buffer as needed.
func (r *Reader) fill() {
	unread, size := r.buf[r.start:], cap(r.buf)
	switch {
	case size == 0, size > maxKeptBuffer && len(unread) < smallBuffer/2:
		r.buf = append(make([]byte, 0, smallBuffer), unread...)
	case len(unread) == size, len(r.buf) == size && size < busyBuffer:
		r.buf = append(make([]byte, 0, 2*size), unread...)
	case r.start > 0:
		r.buf = append(r.buf[:0], unread...)
	}
	r.start = 0
	var n int
	n, r.err = r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
}
