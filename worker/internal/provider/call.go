// Package provider makes one attempt at a provider, and judges how it went.
// It never retries: what happens next is the dispatcher's decision.
package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxAnswer bounds a plain answer, and one event of a stream.
	maxAnswer = 64 << 20
	// guessedSpeed is the tokens a second charged for a plain call whose answer was never seen.
	guessedSpeed = 50
)

var errTooLarge = fmt.Errorf("an answer over the limit of %d MB", maxAnswer>>20)

// Request is a job's call to one model.
type Request struct {
	Endpoint api.Endpoint
	Body     []byte // has passed dialect.Read; never written to
	Stream   bool
	Size     work.Size
	Name     string // from the job's chain; the provider is asked for Target.Upstream, or else this
	Target   *policy.Target
	Header   http.Header // the caller's headers that are to be sent on
	// Resume continues a stream that broke.
	Resume *attempt.Resume
	// MayResume says that a model of the chain has prefill. Only then is a stream's text kept.
	MayResume bool
}

// Result is how an attempt went.
type Result struct {
	// Verdict is Answered, Refused, Throttled, Faulted, Unusable, Unfit, Broke or Stopped.
	// A continuation is Broke only if it added to what the caller has, and is never Refused.
	Verdict attempt.Verdict
	// Status, ContentType and Body are the provider's, when Answered or Refused. An answered stream has no Body.
	Status      int
	ContentType string
	Body        []byte

	Usage work.Usage
	Spoke bool // the caller has been sent content, by this attempt or the one it continues
	// Blameless says that a stream Broke through no fault of the provider.
	Blameless  bool
	FirstToken time.Duration    // streams only
	Failure    *attempt.Failure // unless Answered or Stopped
	Limit      *attempt.Limit
	Resume     *attempt.Resume // all the text so far, if the stream can be continued
}

// Call is an attempt that is ready to leave. It can be made once.
type Call struct {
	client  *Client
	req     Request
	dialect dialect.Provider
	stream  dialect.Stream // nil for a plain call
	out     *http.Request

	began   time.Time
	written atomic.Bool // the provider has the whole request, and so may bill it
}

// Prepare does all the work that can be done before the call's turn.
func (c *Client) Prepare(r Request) (*Call, error) {
	spoken, err := dialect.ForProvider(r.Endpoint)
	if err != nil {
		return nil, err
	}
	call := &Call{client: c, req: r, dialect: spoken}
	provider, body := r.Target.Provider, r.Body
	if streamer, ok := call.dialect.(dialect.Streamer); ok && r.Stream {
		body, call.stream, err = streamer.Open(body, dialect.StreamOptions{
			AskUsage: provider.IncludeUsage, Choices: r.Size.Choices, KeepText: r.MayResume, Resume: r.Resume,
		})
		if err != nil {
			return nil, err
		}
	}
	body = dialect.Address(r.Endpoint, body, cmp.Or(r.Target.Upstream, r.Name), provider.Drop)
	call.req.Body = nil
	call.out, err = http.NewRequest(http.MethodPost, address(provider, r.Endpoint.Spec().ProviderPath, nil), bytes.NewReader(body))
	if err != nil {
		return nil, badURL(provider)
	}
	call.out.Header = header(provider, r.Header, call.dialect)
	call.out.Header.Set("Content-Type", "application/json")
	return call, nil
}

// silence is the cause of a call that ran into one of its model's timeouts.
type silence struct {
	what, setting string
	limit         time.Duration
}

func (s silence) Error() string {
	return fmt.Sprintf("%s within %s (timeouts.%s)", s.what, s.limit, s.setting)
}

// Do sends the call and sees it to its end.
//
// For a stream, emit gets whole events in wire form as they arrive, starting with the
// first content; it must not keep the slice. If ctx ends or emit fails, the call is Stopped.
func (c *Call) Do(ctx context.Context, emit func(events []byte) error) Result {
	c.began = time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if total := c.req.Target.Timeouts.Total; total > 0 {
		defer time.AfterFunc(total, func() { cancel(silence{"no complete answer", "total", total}) }).Stop()
	}
	if c.stream == nil {
		return c.plain(ctx)
	}
	return newRelay(c, emit, cancel).run(ctx)
}

func (c *Call) send(ctx context.Context) (*http.Response, error) {
	trace := &httptrace.ClientTrace{WroteRequest: func(w httptrace.WroteRequestInfo) { c.written.Store(w.Err == nil) }}
	out := c.out.WithContext(httptrace.WithClientTrace(ctx, trace))
	return c.client.transport.RoundTrip(out)
}

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

func (c *Call) plain(ctx context.Context) Result {
	resp, err := c.send(ctx)
	if err != nil {
		return c.unanswered(ctx, 0, err, c.guess())
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return c.rejected(resp)
	}
	body, err := readAll(resp.Body, resp.ContentLength)
	if err != nil {
		return c.unanswered(ctx, resp.StatusCode, err, c.guess())
	}
	tally, fault := c.dialect.Inspect(body)
	if fault != nil {
		return c.failedWithin(resp, fault, tally)
	}
	return Result{
		Verdict: attempt.Answered, Status: resp.StatusCode, Body: body, Usage: c.usage(tally, true),
		ContentType: contentType(resp, true),
	}
}

// readAll reads an answer of a length that is -1 if unknown.
func readAll(r io.Reader, length int64) ([]byte, error) {
	if length > maxAnswer {
		return nil, errTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, max(0, length)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(r, maxAnswer+1))
	if body.Len() > maxAnswer {
		return nil, errTooLarge
	}
	return body.Bytes(), err
}

// unanswered judges a call that ended with no word from the provider on why.
func (c *Call) unanswered(ctx context.Context, status int, err error, tally dialect.Tally) Result {
	r := Result{Verdict: attempt.Faulted}
	if status != 0 || c.written.Load() {
		r.Usage = c.usage(tally, false)
	}
	var quiet silence
	switch {
	case errors.As(context.Cause(ctx), &quiet):
		r.Verdict, err = attempt.Unusable, quiet
	case ctx.Err() != nil:
		r.Verdict = attempt.Stopped
		return r
	case errors.Is(err, errTooLarge):
		r.Verdict = attempt.Unfit // it would be as large the next time, and paid for again
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the connection closed before the answer was complete")
	}
	r.Failure = &attempt.Failure{Status: status, Message: safeMessage(c.req.Target.Provider, err.Error())}
	return r
}

// guess stands in for the output of a plain call that was not seen to its end.
func (c *Call) guess() dialect.Tally {
	return dialect.Tally{Seen: int64(time.Since(c.began).Seconds()*guessedSpeed) * c.req.Size.Choices}
}

// usage fills in by estimate what the provider did not report.
// What it reported of an answer that is not complete is only a floor.
func (c *Call) usage(t dialect.Tally, complete bool) work.Usage {
	if c.req.Endpoint.Spec().Free {
		return work.Usage{}
	}
	size, u := c.req.Size, t.Reported
	if size.Choices == 0 {
		u.Output = 0
	} else if !complete || (u.Output == 0 && (t.Seen > 0 || u.Input == 0)) {
		estimate := max(1, t.Seen)
		if most := size.MaxOutput(c.req.Target); most > 0 {
			estimate = min(estimate, most)
		}
		u.Output, u.Estimated = max(u.Output, estimate), true
	}
	if u.Input == 0 {
		u.Input, u.Estimated = max(1, size.Input), true
		if c.req.Resume != nil {
			u.Input += c.req.Resume.Tokens
		}
	}
	return u
}

// contentType is the provider's, unless it mislabelled JSON, which SDKs would then leave unparsed.
func contentType(resp *http.Response, isJSON bool) string {
	given := resp.Header.Get("Content-Type")
	if isJSON && !strings.Contains(given, "json") {
		return "application/json"
	}
	return given
}
