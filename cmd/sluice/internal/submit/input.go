package submit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/api"
)

const (
	maxLine     = 64 << 20
	maxRequests = 1_000_000
	maxCustomID = 1024
	maxReported = 10 // bad lines
)

// An item is what is kept in memory of a request.
type item struct {
	line    int
	content digest
	id      digest // tells apart lines of the same content
	bare    bool
}

// checkInput checks the whole input and lists its requests.
func checkInput(ctx context.Context, o Options) ([]item, error) {
	var (
		items     []item
		problems  []error
		repeats   = map[digest]int{}
		customIDs = map[digest]int{}
	)
	for l, err := range lines(o.Input) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		req, err := parseRequest(l.text, api.Endpoint(o.Endpoint))
		if err == nil && req.customID != "" {
			id := digestOf([]byte(req.customID))
			if first, taken := customIDs[id]; taken {
				err = fmt.Errorf("custom_id %q is already on line %d: give each line its own", req.customID, first)
			} else {
				customIDs[id] = l.number
			}
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s, line %d: %w", o.Input, l.number, err))
			if len(problems) == maxReported || errors.Is(err, errNotJSONLines) {
				break
			}
			continue
		}
		if len(items) == maxRequests {
			return nil, fmt.Errorf("%s has more than %d requests: split it", o.Input, maxRequests)
		}
		content := req.content()
		repeats[content]++
		id := digestOf(content[:], fmt.Append(nil, repeats[content]), []byte(o.Run))
		items = append(items, item{line: l.number, content: content, id: id, bare: req.customID == ""})
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("nothing was sent:\n%w", errors.Join(problems...))
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s has no requests: put one JSON object on each line", o.Input)
	}
	return items, nil
}

type line struct {
	number int
	text   []byte // valid until the next line is read
}

// lines yields the lines of a file that are not blank.
func lines(path string) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(line{}, err)
			return
		}
		defer file.Close()
		scanner := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		number := 1
		for ; scanner.Scan(); number++ {
			if text := bytes.TrimSpace(scanner.Bytes()); len(text) > 0 && !yield(line{number, text}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line{}, fmt.Errorf("%s, line %d: longer than 64 MiB: put one request on each line", path, number))
		} else if err != nil {
			yield(line{}, err)
		}
	}
}
