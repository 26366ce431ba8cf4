// Package provider makes one attempt at a provider, and judges how it went.
// It never retries: what happens next is the dispatcher's decision.
//
// [Client.Prepare] builds a call, and [Call.Do] sends it and returns a [Report]. A target of another
// API than the caller's gets a translation. A stream passes through a relay. An error becomes evidence,
// which is matched against the table in package providerkind to reach a verdict.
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
	"github.com/sluice/sluice/internal/memory"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxAnswer bounds a plain answer, and one event of a stream.
const maxAnswer = 64 << 20

var errTooLarge = fmt.Errorf("an answer over the limit of %d MB", maxAnswer>>20)

// CallSpec says what to send, and to which target.
type CallSpec struct {
	Endpoint api.Endpoint // the caller's
	Body     []byte       // has passed dialect.Read; never written to
	Stream   bool
	Size     work.Size
	Name     string // from the job's chain; the provider is asked for Target.Upstream, or else this
	Target   *policy.Target
	Header   http.Header // the caller's headers that are to be sent on
	// Fallback says that the target is not of the model that the caller asked for.
	Fallback bool
	// CapBinds says that a tier or a budget relies on the body's cap on output.
	CapBinds bool
	// DefaultCap is sent as the cap of a body that has none, so that its hold is true.
	DefaultCap int64
	// NoDefaultCap says that the target has refused the cap that Sluice chose.
	NoDefaultCap bool
	// NoReasoning leaves the earlier reasoning out of the history, since the target has refused it.
	NoReasoning bool
	// Resume continues a stream that broke.
	Resume *attempt.Resume
	// MayResume says that a model of the chain has prefill. Only then is a stream's text kept.
	MayResume bool
	// Sent, if set, is called when the call lets a large Body go before its end. Reload gets it back, or nil.
	Sent   func()
	Reload func() []byte
	// AnswerMemory, if set, grows with a plain answer as it is read.
	AnswerMemory *memory.Claim
	// Gate has the last word on whether the call leaves; nil lets it.
	Gate *Gate
}

// Call is an attempt that is ready to leave. It can be made once.
type Call struct {
	client  *Client
	spec    CallSpec
	via     api.Endpoint // the one that is called, whose dialect this is
	dialect dialect.Provider
	stream  dialect.Stream // nil for a plain call
	request *http.Request
	upload  upload

	reply    *translate.Reply // nil unless the call is translated
	estimate []byte           // the answer, to a count of tokens that needs no call

	began     time.Time
	status    int
	requestID string
	billing   work.Billing // of the latest usage
	silence   silence
	late      bool        // its gate turned it back
	connected atomic.Bool // a failure before this cannot be the request's doing
	written   atomic.Bool // the provider has the whole request, and so may bill it
}

// Prepare builds a call. It is apart from Do so that the call can leave the moment that the pace allows.
// If the target cannot carry the request, the error is an [*UntranslatableError].
func (c *Client) Prepare(spec CallSpec) (*Call, error) {
	provider := spec.Target.Provider
	call := &Call{client: c, spec: spec, via: cmp.Or(work.Route{Endpoint: spec.Endpoint}.Via(provider), spec.Endpoint)}
	var body []byte
	var err error
	call.dialect, err = dialect.ForProvider(call.via)
	switch {
	case err != nil:
	case !call.Translated():
		body, err = call.ownBody()
	case spec.Endpoint == api.CountTokens:
		call.estimate = dialect.EstimateCount(spec.Body)
		return call, nil
	default:
		body, err = call.translatedBody()
		spec.Header = translatableHeaders(spec.Header, call.via)
	}
	if err != nil {
		return nil, err
	}
	call.spec.Body = nil // only the edited copy need stay in memory
	call.request, err = http.NewRequest(call.via.Spec().Method(), callAddress(&spec, call.via), nil)
	if err != nil {
		return nil, badURL(provider)
	}
	call.request.Header = header(provider, spec.Header, call.dialect)
	if !call.via.Spec().TakesID() {
		call.upload.sent = spec.Sent
		call.upload.attach(call.request, body)
		call.request.Header.Set("Content-Type", "application/json")
	}
	return call, nil
}

// fitBody returns a body as the call's target must get it, and opens the call's stream if it has one.
func (c *Call) fitBody(body []byte) (_ []byte, err error) {
	spec, provider := &c.spec, c.spec.Target.Provider
	if streamer, ok := c.dialect.(dialect.Streamer); ok && spec.Stream {
		options := dialect.StreamOptions{AskUsage: provider.IncludeUsage, Choices: spec.Size.Choices, Prefill: providerkind.Named(provider.Kind).Prefill}
		if c.Translated() {
			options.Prefilled = spec.Resume != nil
		} else {
			options.KeepText, options.Resume = spec.MayResume, spec.Resume
		}
		body, c.stream, err = streamer.Open(body, options)
		if err != nil {
			return nil, err
		}
	}
	body = dialect.Address(c.via, body, cmp.Or(spec.Target.Upstream, spec.Name), provider.Drop)
	return dialect.FitCap(c.via, body, dialect.CapRule{
		Asked: spec.Size.Output, Default: spec.DefaultCap, MaxOutput: spec.Target.MaxOutput, Field: provider.CapField, Drop: provider.Drop, Binding: spec.CapBinds,
	}), nil
}

// timeoutError is why a call was cancelled, if it ran into one of its target's timeouts.
type timeoutError struct {
	what, setting string
	limit         time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("%s within %s (timeouts.%s)", e.what, e.limit, e.setting)
}

// Do sends the call and sees it to its end.
//
// For a stream, emit gets whole events in wire form as they arrive, starting with the
// first content; it must not keep the slice. If ctx ends or emit fails, the call is Stopped.
func (c *Call) Do(ctx context.Context, emit func(events []byte) error) Report {
	if c.estimate != nil {
		return countReport(c.estimate)
	}
	c.began = time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer c.upload.forget()
	if total := c.spec.Target.Timeouts.Total; total > 0 {
		defer time.AfterFunc(total, func() { cancel(timeoutError{"no complete answer", "total", total}) }).Stop()
	}
	var report Report
	if c.stream == nil {
		report = c.plain(ctx)
	} else {
		report = newRelay(c, emit, cancel).run(ctx)
	}
	if c.late {
		return Report{Verdict: attempt.Returned, Connecting: !c.connected.Load()}
	}
	if c.via == api.CountTokens {
		return c.orEstimate(report)
	}
	report.Billing = c.billing
	return report
}

func (c *Call) send(ctx context.Context) (*http.Response, error) {
	trace := &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { c.connected.Store(true) },
		WroteRequest: func(w httptrace.WroteRequestInfo) {
			c.written.Store(w.Err == nil)
			c.upload.forgetSoon()
		},
	}
	resp, err := c.client.sendThrough(httptrace.WithClientTrace(ctx, trace), c.spec.Gate, c.request)
	c.late = errors.Is(err, errLate)
	if err == nil {
		c.hear(resp)
	}
	if err == nil && succeeded(resp) { // an error is first compared with the request, which it may quote
		c.upload.forget()
	}
	return resp, err
}

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

func (c *Call) plain(ctx context.Context) Report {
	resp, err := c.send(ctx)
	if err != nil {
		return c.unanswered(ctx, 0, err, c.guessOutput())
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return c.rejected(resp)
	}
	body, err := c.readAnswer(ctx, resp)
	if err != nil {
		return c.unanswered(ctx, resp.StatusCode, err, c.guessOutput())
	}
	tally, fault := c.dialect.Inspect(body)
	if fault != nil {
		return c.failedWithin(resp, fault, tally)
	}
	used := c.usage(tally, true)
	if c.reply != nil {
		body, err = c.reply.Whole(body, used)
	}
	if err != nil {
		return c.failedWithin(resp, dialect.Untranslatable(err), tally)
	}
	return Report{Verdict: attempt.Answered, Status: resp.StatusCode, Body: body, Usage: used, ContentType: contentType(resp, true)}
}

// readAnswer reads a plain answer within the memory that all answers share.
func (c *Call) readAnswer(ctx context.Context, resp *http.Response) ([]byte, error) {
	claim := func(bytes int) error { return c.spec.AnswerMemory.Grow(ctx, bytes) }
	if resp.ContentLength < 0 {
		return readAll(claimingReader{resp.Body, claim}, -1)
	}
	if resp.ContentLength <= maxAnswer {
		if err := claim(int(resp.ContentLength)); err != nil {
			return nil, err
		}
	}
	return readAll(resp.Body, resp.ContentLength)
}

// claimingReader claims memory for what it has read: twice as much, since the buffer grows by doubling.
type claimingReader struct {
	from  io.Reader
	claim func(bytes int) error
}

func (r claimingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	return n, cmp.Or(r.claim(2*n), err)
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

// contentType is the provider's, unless it mislabelled JSON, which SDKs would then leave unparsed.
func contentType(resp *http.Response, isJSON bool) string {
	given := resp.Header.Get("Content-Type")
	if isJSON && !strings.Contains(given, "json") {
		return "application/json"
	}
	return given
}
