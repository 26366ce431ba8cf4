// Package batchfile reads a file of requests, one on each line, as people save it.
// `sluice submit` and the Batch API both read theirs through it, so they agree on what a good file is.
package batchfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLine = 64 << 20

// byteOrderMark starts a later line too, where files that each had one have been joined.
var byteOrderMark = []byte("\ufeff")

// A Line is a line of a file that is not blank.
type Line struct {
	Number int    // from 1, as an editor counts
	Text   []byte // valid until the next line is read
}

// Lines yields a file's lines, and holds only one at a time. A line that is too long ends it with a *LineError.
func Lines(file io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		number := 1
		// After a failed read the scanner still offers what it has, which may be half a line.
		for ; scanner.Scan() && scanner.Err() == nil; number++ {
			text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), byteOrderMark))
			if len(text) > 0 && !yield(Line{number, text}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{}, &LineError{number, faultf(TooLong, "longer than 64 MiB: put one request on each line")})
		} else if err != nil {
			yield(Line{}, err)
		}
	}
}
