package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxUnfitBody bounds the provider's error body in the outcome of an unfit request, whose caller is likely to get it.
	maxUnfitBody = 64 << 10
	// maxFailureBody bounds it in other outcomes, which the dispatcher may keep for a whole queue of jobs.
	maxFailureBody = 4 << 10
	// startingDelay is how long calls wait for a server that is starting, unless it says how long.
	startingDelay = 500 * time.Millisecond
	// errorBodyTimeout is how long the body of an error may take. After that, its status alone is judged.
	errorBodyTimeout = 10 * time.Second
)

// A call fails in one of three ways: with an error status, with an error inside a 200, or with no answer.

// rejected reports an answer whose status is not a success.
func (c *Call) rejected(resp *http.Response) Report {
	defer time.AfterFunc(errorBodyTimeout, func() { resp.Body.Close() }).Stop()
	body, _ := readAll(resp.Body, resp.ContentLength) // a body that was cut short is still evidence
	return c.judge(resp, resp.StatusCode, dialect.ReadFault(body))
}

// failedWithin reports a failure that came inside an answer with a status of success.
func (c *Call) failedWithin(resp *http.Response, fault *dialect.Fault, tally dialect.Tally) Report {
	report := c.judge(resp, cmp.Or(fault.Status(), resp.StatusCode), fault)
	// An error that comes in place of any output is free. A garbled answer was generated, and so is billed.
	garbled := !fault.Detail.Exists() && !strings.Contains(resp.Header.Get("Content-Type"), "html")
	if !tally.Empty() || garbled {
		report.Usage = c.usage(tally, tally.Reported.Output > 0)
	}
	return report
}

// unanswered reports a call that ended with no word from the provider on why.
func (c *Call) unanswered(ctx context.Context, status int, err error, tally dialect.Tally) Report {
	r := Report{Verdict: attempt.Faulted}
	if status != 0 || c.written.Load() {
		r.Usage = c.usage(tally, false)
	}
	var timeout timeoutError
	switch {
	case errors.As(context.Cause(ctx), &timeout):
		r.Verdict, err = attempt.ModelUnusable, timeout
	case ctx.Err() != nil:
		r.Verdict = attempt.Stopped
		return r
	case errors.Is(err, errTooLarge):
		r.Verdict = attempt.RequestUnfit // it would be as large the next time, and paid for again
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the connection closed before the answer was complete")
	}
	r.Failure = &attempt.Failure{Status: status, Message: safeMessage(c.spec.Target.Provider, err.Error())}
	if before, _, quotes := strings.Cut(r.Failure.Message, `"`); quotes { // net/http quotes what it cannot parse
		r.Failure.Summary = before + `"…"`
	}
	if !c.connected.Load() {
		r.Failure.Blame = attempt.Server
	}
	return r
}

// judge gives a provider's error its verdict, and adds what the caller and the dispatcher need for that verdict.
func (c *Call) judge(resp *http.Response, status int, fault *dialect.Fault) Report {
	provider := c.spec.Target.Provider
	e := c.gatherEvidence(resp.Header, status, fault)
	ruled := e.rule()
	r := Report{Verdict: ruled.verdict, Failure: &attempt.Failure{
		Status: status, RequestID: c.requestID, Blame: ruled.blame, AllModels: ruled.blame == attempt.Account && ruled.cause != causeMissing,
		Message: e.describe(provider, ruled.cause, ruled != refused), Summary: e.describe(provider, ruled.cause, false),
	}}
	maxBody := maxFailureBody
	switch ruled.verdict {
	case attempt.Refused, attempt.RequestUnfit:
		maxBody = maxUnfitBody
	case attempt.Throttled:
		r.Limit = e.limit(providerkind.Named(provider.Kind))
	default:
		if wait := e.statedDelay(); wait > 0 {
			r.Limit = &attempt.Limit{RetryAfter: wait}
		}
	}
	r.Failure.Overflow = ruled == unfit && e.overflows()
	// The account's troubles are not for callers to read, and a proxy's page tells them nothing.
	if fault.Detail.Exists() && ruled.blame != attempt.Account || status >= http.StatusBadRequest && ruled.blame == attempt.Unproven {
		r.Failure.Status, r.Failure.Body = errorStatus(status, ruled.verdict), c.errorBody(status, fault, maxBody)
	}
	if ruled == refused || ruled == unfit {
		r.CapTooLarge = c.capWasTooLarge(r.Failure.Status, fault.Body)
		r.ReasoningRefused = c.via.Translatable() && !c.spec.NoReasoning && translate.RefusesReasoning(fault.Message)
	}
	reworded := r.Failure.Body != nil && (c.Translated() || r.Failure.Overflow && !fault.TellsOverflow(c.spec.Endpoint))
	if reworded {
		c.reword(r.Failure, fault)
	}
	switch {
	case ruled != refused:
	case c.spec.Fallback, r.CapTooLarge, r.ReasoningRefused: // the model that the caller asked for may yet take the request
		r.Verdict = attempt.RequestUnfit
	case reworded:
		r.Status, r.ContentType, r.Body = r.Failure.Status, "application/json", r.Failure.Body
	default:
		r.Status, r.ContentType, r.Body = r.Failure.Status, contentType(resp, fault.Detail.Exists()), withoutSecrets(provider, fault.Body)
	}
	return r
}

// errorStatus gives an error that came inside a 200, and named no status, one that a caller cannot take for success.
func errorStatus(status int, verdict attempt.Verdict) int {
	switch {
	case status >= http.StatusBadRequest:
		return status
	case verdict == attempt.Refused || verdict == attempt.RequestUnfit:
		return http.StatusBadRequest
	default:
		return http.StatusBadGateway
	}
}

// errorBody is the provider's error as JSON. One that is not JSON, or that quotes the prompt at length, is written anew.
func (c *Call) errorBody(status int, fault *dialect.Fault, maxBytes int) []byte {
	provider := c.spec.Target.Provider
	if fault.Detail.Exists() && len(fault.Body) <= maxBytes {
		return withoutSecrets(provider, fault.Body)
	}
	problem := &apierror.Problem{Code: apierror.InvalidRequest, Message: safeMessage(provider, cmp.Or(fault.Message, http.StatusText(status)))}
	if status >= http.StatusInternalServerError {
		problem.Code = apierror.ProviderUnavailable
	}
	body := dialect.ForCaller(c.spec.Endpoint).ErrorBody(problem)
	if code := cmp.Or(fault.Code, fault.Type); code != "" {
		body, _ = sjson.SetBytes(body, "error.code", safeMessage(provider, code)) // clients act on the code
	}
	return body
}

// reword puts a provider's error in the form of the caller's API, and an overflow in the words that its agents act on.
func (c *Call) reword(f *attempt.Failure, fault *dialect.Fault) {
	const maxBytes = 2 << 10 // clients may need the end of a long message, but not a prompt that it quotes
	provider := c.spec.Target.Provider
	message := withoutSecrets(provider, []byte(cmp.Or(fault.Message, http.StatusText(f.Status))))
	if f.Overflow {
		f.Status = http.StatusBadRequest
	}
	f.Body = translate.Error(c.spec.Endpoint, translate.Failure{
		Status: f.Status, Message: strings.ToValidUTF8(string(message[:min(len(message), maxBytes)]), ""), TooLong: f.Overflow,
		Code: safeMessage(provider, fault.Code), Param: safeMessage(provider, fault.Detail.Get("param").Str),
	})
}

// describe says in one line what happened. It includes the provider's own message only if it may quote.
func (e *evidence) describe(p *policy.Provider, cause string, mayQuote bool) string {
	said := cmp.Or(e.fault.Message, e.fault.Code, e.fault.Type)
	switch {
	case cause == causeKey || cause == causeRedirect:
		said = "" // the message may hold the key, whole or in part
	case !mayQuote:
		said = e.fault.Summary()
	}
	status := strings.TrimSpace(fmt.Sprintf("%d %s", e.status, http.StatusText(e.status)))
	if e.status < http.StatusMultipleChoices {
		status, said = "", cmp.Or(said, "an error in place of an answer")
	}
	parts := slices.DeleteFunc([]string{status, cause, said}, func(s string) bool { return s == "" })
	return safeMessage(p, strings.Join(parts, ": "))
}
