package batchfile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/api"
)

// maxReported is how many bad lines are worth naming: later ones mostly repeat them.
const maxReported = 10

// A Code names a kind of fault, for programs.
type Code string

// The kinds of fault that a line can have.
const (
	NotJSON     Code = "invalid_json_line"
	TooLong     Code = "line_too_long"
	BadRequest  Code = "invalid_request"
	BadMethod   Code = "invalid_method"
	BadURL      Code = "invalid_url"
	DuplicateID Code = "duplicate_custom_id"
)

// A Fault is what is wrong with a line.
type Fault struct {
	Code    Code
	Message string
	// WholeFile says that later lines would only repeat it.
	WholeFile bool
}

func faultf(code Code, format string, args ...any) *Fault {
	return &Fault{Code: code, Message: fmt.Sprintf(format, args...)}
}

// A LineError is a fault, and where it is.
type LineError struct {
	Line  int
	Fault *Fault
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Fault.Message) }

// Check reads a whole file, and returns its first few bad lines. It passes each good one to accept, which may
// find a fault of its own. The error is a failure to read.
func Check(ctx context.Context, file io.Reader, endpoint api.Endpoint, accept func(line int, req Request) *Fault) ([]*LineError, error) {
	var bad []*LineError
	seen := customIDs{}
	for line, err := range Lines(file) {
		if tooLong, ok := errors.AsType[*LineError](err); ok {
			return append(bad, tooLong), nil
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		req, fault := Parse(line.Text, endpoint)
		if fault == nil {
			fault = seen.add(req.CustomID, line.Number)
		}
		if fault == nil {
			fault = accept(line.Number, req)
		}
		if fault == nil {
			continue
		}
		bad = append(bad, &LineError{line.Number, fault})
		if len(bad) == maxReported || fault.WholeFile {
			break
		}
	}
	return bad, nil
}

// customIDs has the line of each custom_id, by a hash, since ids may be long.
type customIDs map[[16]byte]int

func (c customIDs) add(id string, line int) *Fault {
	if id == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(id))
	hash := [16]byte(sum[:])
	if first, taken := c[hash]; taken {
		return faultf(DuplicateID, "custom_id %q is already on line %d: give each line its own", id, first)
	}
	c[hash] = line
	return nil
}
