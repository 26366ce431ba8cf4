package batchrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/batchfile"
)

// MaxLines is the most requests that a batch may have.
const MaxLines = 50_000

var (
	emptyFile = batch.Fault{Code: "empty_file", Message: "The file has no requests. Put one JSON object on each line."}
	lostFile  = batch.Fault{Code: "input_file_lost", Message: "The input file is gone from Sluice's store. Upload it again, and send the lines that have no result."}
)

// A survey is what validation learns of a file.
type survey struct {
	lines  int
	model  string // empty if there are several
	faults []batch.Fault
}

// validate reads the whole file before any of its lines is sent.
func (r *run) validate(ctx context.Context) error {
	if r.batch().Status != batch.Validating {
		return nil
	}
	found, err := r.survey(ctx)
	switch {
	case r.sending.Err() != nil:
		return nil //nolint:nilerr // it was cancelled or has expired, and goes on to its end
	case errors.Is(err, batch.ErrLost):
		found.faults = []batch.Fault{lostFile}
	case err != nil:
		return err
	}
	return r.update(ctx, func(b *batch.Batch) {
		switch {
		case b.Status != batch.Validating:
		case len(found.faults) > 0:
			b.Faults = found.faults
			b.Reach(batch.Failed, r.Clock.Now())
		default:
			b.Total, b.Model = found.lines, found.model
			b.Reach(batch.InProgress, r.Clock.Now())
		}
	})
}

func (r *run) survey(ctx context.Context) (found survey, err error) {
	ctx, cancel := r.whileSending(ctx)
	defer cancel()
	if err := r.runners.validations.Acquire(ctx, 1); err != nil {
		return found, err
	}
	defer r.runners.validations.Release(1)

	b, models := r.batch(), map[string]bool{}
	file := r.Batches.Read(b.Input.Content).Bytes(ctx)
	bad, err := batchfile.Check(ctx, file, b.Endpoint, func(_ int, req batchfile.Request) *batchfile.Fault {
		found.lines++
		if found.lines > MaxLines {
			return &batchfile.Fault{Code: "too_many_lines", Message: fmt.Sprintf("a batch may have %d requests: split the file", MaxLines), WholeFile: true}
		}
		model, fault := r.checkLine(b, req)
		if model != "" && len(models) < 2 {
			models[model] = true
		}
		return fault
	})
	if len(models) == 1 {
		found.model = slices.Collect(maps.Keys(models))[0]
	}
	for _, line := range bad {
		found.faults = append(found.faults, batch.Fault{Code: string(line.Fault.Code), Message: line.Fault.Message, Line: line.Line})
	}
	if len(bad) == 0 && found.lines == 0 {
		found.faults = []batch.Fault{emptyFile}
	}
	return found, err
}

// checkLine refuses a line that would wait in vain. One with a mistake of its own fails alone, later, as at a provider.
func (r *run) checkLine(b *batch.Batch, req batchfile.Request) (model string, fault *batchfile.Fault) {
	if req.Endpoint != b.Endpoint {
		return "", &batchfile.Fault{
			Code:    batchfile.BadURL,
			Message: fmt.Sprintf("url is %s, and the batch's endpoint is %s: make a batch for each", req.Endpoint.Spec().Path, b.Endpoint.Spec().Path),
		}
	}
	model, problem := r.Queue.Check(b, req.Body)
	if problem == nil || isLinesOwn(problem) {
		return model, nil
	}
	return model, &batchfile.Fault{Code: batchfile.Code(problem.Code), Message: problem.Message}
}
