package bench

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/sse"
)

// The codes of calls that failed without the API saying why.
const (
	TimedOut    = "timeout"
	Unreachable = "unreachable"
	Cut         = "cut" // the connection or the stream ended before the answer did
	NotSent     = "not_sent"
	Interrupted = "interrupted"
)

const (
	maxHeaders = 1 << 20
	maxEvent   = 16 << 20
	// maxKeptAnswer is the start of a plain answer that is searched for an error.
	maxKeptAnswer = 16 << 10
)

// result is how one call ended. A success has a 2xx status and no code.
type result struct {
	status     int
	code       string
	message    string
	events     int
	firstToken time.Time
}

// call sends one call, and adds how it ended to the tally.
func (r *Run) call(ctx context.Context, number int, due time.Time) {
	var res result
	c, err := r.pool.take(ctx, due.Add(r.plan.Timeout))
	if err == nil {
		var reusable bool
		reusable, err = r.exchange(c, number, &res)
		if reusable && err == nil {
			r.pool.put(c)
		} else {
			c.discard()
		}
	}
	if err != nil && res.code == "" {
		res.code, res.message = classify(ctx, err, c != nil)
	}
	r.tally.add(res, due)
}

func classify(ctx context.Context, err error, connected bool) (code, message string) {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case ctx.Err() != nil:
		return Interrupted, ""
	case timeout != nil && timeout.Timeout():
		return TimedOut, "no whole answer within --timeout"
	case connected:
		return Cut, err.Error()
	default:
		return Unreachable, err.Error()
	}
}

func (r *Run) exchange(c *conn, number int, res *result) (reusable bool, err error) {
	c.start = r.request.appendStart(c.start[:0], number)
	// A server may refuse a large body and close before reading it, so its answer is read even after a failed write.
	_, writeErr := (&net.Buffers{c.start, r.request.rest}).WriteTo(c.Conn)
	response, err := c.readHeaders() //nolint:bodyclose // it is read to its end, or its connection is closed
	if err != nil {
		return false, cmp.Or(writeErr, err)
	}
	res.status = response.StatusCode
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		err = r.readStream(response.Body, number, res)
	} else {
		err = c.readPlain(response.Body, res)
	}
	return writeErr == nil && !response.Close, err
}

// readHeaders reads a response up to its body, passing over any 1xx.
func (c *conn) readHeaders() (*http.Response, error) {
	c.source.N = maxHeaders
	defer func() { c.source.N = math.MaxInt64 }()
	for {
		response, err := http.ReadResponse(c.reader, nil)
		if err != nil || response.StatusCode >= http.StatusOK {
			return response, err
		}
	}
}

func (c *conn) readPlain(body io.Reader, res *result) error {
	c.answer.Reset()
	n, err := c.answer.ReadFrom(io.LimitReader(body, maxKeptAnswer))
	if n == maxKeptAnswer {
		_, err = io.Copy(io.Discard, body)
	}
	if n == 0 && err == nil && res.status == http.StatusOK {
		return errors.New("the answer is empty")
	}
	res.noteError(c.answer.Bytes())
	return err
}

func (r *Run) readStream(body io.Reader, number int, res *result) error {
	var finished bool
	for events := sse.NewReader(body, maxEvent); ; {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF) && finished:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("the stream ended with neither a finish_reason nor [DONE]")
		case err != nil:
			return err
		case string(event.Data) == "[DONE]":
			finished = true
			continue
		}
		if r.plan.OnEvent != nil {
			r.plan.OnEvent(number, event.Data)
		}
		res.events++
		choice := gjson.GetBytes(event.Data, "choices.0")
		if res.firstToken.IsZero() && hasToken(choice.Get("delta")) {
			res.firstToken = time.Now()
		}
		finished = finished || choice.Get("finish_reason").Str != ""
		res.noteError(event.Data)
	}
}

// hasToken passes over a stream's opening event, which names the role and no more.
func hasToken(delta gjson.Result) bool {
	return delta.Get("content").Str != "" || delta.Get("reasoning_content").Str != "" ||
		delta.Get("reasoning").Str != "" || delta.Get("tool_calls.0").Exists()
}

// noteError finds an error in an answer or event, which a 200 can carry too.
func (res *result) noteError(data []byte) {
	if problem := gjson.GetBytes(data, "error"); problem.Type != gjson.Null && problem.Type != gjson.False {
		res.code = cmp.Or(problem.Get("code").String(), problem.Get("type").Str, "error")
		res.message = cmp.Or(problem.Get("message").Str, problem.Str)
	}
}
