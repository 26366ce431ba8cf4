package submit

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/batchfile"
)

const (
	maxRequests = 1_000_000
	maxReported = 10 // failed requests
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
	file, err := os.Open(o.Input)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var items []item
	repeats := map[digest]int{}
	bad, err := batchfile.Check(ctx, file, api.Endpoint(o.Endpoint), func(line int, req batchfile.Request) *batchfile.Fault {
		if len(items) == maxRequests {
			return &batchfile.Fault{Message: fmt.Sprintf("the file has more than %d requests: split it", maxRequests), WholeFile: true}
		}
		content := requestOf(req).content()
		repeats[content]++
		id := digestOf(content[:], fmt.Append(nil, repeats[content]), []byte(o.Run))
		items = append(items, item{line: line, content: content, id: id, bare: req.CustomID == ""})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(bad) > 0 {
		var problems []error
		for _, line := range bad {
			problems = append(problems, fmt.Errorf("%s, %w", o.Input, line))
		}
		return nil, fmt.Errorf("nothing was sent:\n%w", errors.Join(problems...))
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s has no requests: put one JSON object on each line", o.Input)
	}
	return items, nil
}
