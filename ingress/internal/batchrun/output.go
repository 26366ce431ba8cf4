package batchrun

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A resultLine is a line of an output or error file, in OpenAI's form. It has a response or an error, never both.
type resultLine struct {
	ID       string     `json:"id"`
	CustomID string     `json:"custom_id"`
	Response *response  `json:"response"`
	Error    *lineError `json:"error"`
}

type response struct {
	StatusCode int             `json:"status_code"`
	RequestID  string          `json:"request_id"` // the job's id
	Body       json.RawMessage `json:"body"`
}

type lineError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

var (
	cancelledLine = lineError{"batch_cancelled", "The batch was cancelled before this request was answered."}
	expiredLine   = lineError{"batch_expired", "The batch expired before this request was answered."}
)

// An outcome is how a line has ended.
type outcome struct {
	response  *response
	unsent    *lineError
	succeeded bool
	usage     work.Usage
	cost      policy.Money
}

// An output adds lines to a batch's two files, and keeps their totals. It is safe for concurrent use.
type output struct {
	endpoint api.Endpoint

	mu                  sync.Mutex
	successes, failures *batch.Writer
	totals              batch.Progress
	ended               []*line
}

func newOutput(batches *batch.Store, b *batch.Batch) *output {
	return &output{
		endpoint: b.Endpoint, totals: b.Progress,
		successes: batches.Append(b.Progress.Successes.Content), failures: batches.Append(b.Progress.Failures.Content),
	}
}

func (o *output) addAnswer(ctx context.Context, l *line, result *store.Result, answer []byte) error {
	end := outcome{succeeded: result.JobStatus == work.Succeeded, cost: result.Cost}
	if provider, err := dialect.ForProvider(o.endpoint); err == nil && end.succeeded {
		tally, _ := provider.Inspect(answer) // the worker has judged it
		end.usage = tally.Reported
	}
	if !json.Valid(answer) { // a proxy's page
		answer, _ = json.Marshal(string(answer)) // a string always encodes
	}
	end.response = &response{result.Status, l.job, answer}
	return o.add(ctx, l, end)
}

// addProblem gives a line the answer that a plain call would have got from Sluice itself.
func (o *output) addProblem(ctx context.Context, l *line, problem *apierror.Problem, cost policy.Money) error {
	body := dialect.ForCaller(o.endpoint).ErrorBody(problem)
	return o.add(ctx, l, outcome{response: &response{problem.HTTPStatus(), l.job, body}, cost: cost})
}

// addUnsent takes errCancelled or errExpired.
func (o *output) addUnsent(ctx context.Context, l *line, why error, cost policy.Money) error {
	if errors.Is(why, errCancelled) {
		return o.add(ctx, l, outcome{unsent: &cancelledLine, cost: cost})
	}
	return o.add(ctx, l, outcome{unsent: &expiredLine, cost: cost})
}

func (o *output) add(ctx context.Context, l *line, end outcome) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text) // which puts an answer of many lines on one
	encoder.SetEscapeHTML(false)
	id := "batch_req_" + strings.TrimPrefix(l.job, "job_")
	if err := encoder.Encode(resultLine{id, l.customID, end.response, end.unsent}); err != nil {
		return err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	file, results := o.failures, &o.totals.Failures
	if end.succeeded {
		file, results = o.successes, &o.totals.Successes
	}
	results.Lines++
	if end.unsent != nil {
		o.totals.Unsent++
	}
	usage := &o.totals.Usage
	usage.Input, usage.Cached = usage.Input+end.usage.Input, usage.Cached+end.usage.Cached
	usage.Output, usage.Reasoning = usage.Output+end.usage.Output, usage.Reasoning+end.usage.Reasoning
	o.totals.Cost += end.cost
	o.ended = append(o.ended, l)
	return file.Write(ctx, text.Bytes())
}

// takeEnded returns the lines that were added since it was last called.
func (o *output) takeEnded() (ended []*line) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ended, o.ended = o.ended, nil
	return ended
}

// flush stores all that was added, and returns the totals.
func (o *output) flush(ctx context.Context) (totals batch.Progress, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	totals = o.totals
	totals.Successes.Content, err = o.successes.Flush(ctx)
	if err == nil {
		totals.Failures.Content, err = o.failures.Flush(ctx)
	}
	return totals, err
}
