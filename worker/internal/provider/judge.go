package provider

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxFailureBody bounds the body that travels with an outcome.
	maxFailureBody = 64 << 10
	// errorBodyWait is how long the body of an error may take. Its status alone will do.
	errorBodyWait = 10 * time.Second
)

// rejected judges an answer whose status is not a success.
func (c *Call) rejected(resp *http.Response) Result {
	defer time.AfterFunc(errorBodyWait, func() { resp.Body.Close() }).Stop()
	body, _ := readAll(resp.Body, resp.ContentLength) // what came of it is all that there is to go by
	return c.judge(resp, resp.StatusCode, dialect.ReadFault(body))
}

// failedWithin judges a failure that came inside a success.
func (c *Call) failedWithin(resp *http.Response, fault *dialect.Fault, tally dialect.Tally) Result {
	result := c.judge(resp, cmp.Or(fault.Status(), resp.StatusCode), fault)
	// An error that comes in place of any work is a refusal, and free. A garbled answer was worked for.
	garbled := !fault.Detail.Exists() && !strings.Contains(resp.Header.Get("Content-Type"), "html")
	if tally != (dialect.Tally{}) || garbled {
		result.Usage = c.usage(tally, tally.Reported.Output > 0)
	}
	return result
}

func (c *Call) judge(resp *http.Response, status int, fault *dialect.Fault) Result {
	provider := c.req.Target.Provider
	f := failure{
		Fault: fault, status: status, header: resp.Header,
		text:         strings.ToLower(fault.Message),
		callersModel: c.req.Target.Model == policy.Wildcard && c.req.Target.Upstream == "",
		optional:     c.req.Endpoint.Spec().Optional,
	}
	verdict, cause := f.verdict()
	r := Result{Verdict: verdict, Failure: &attempt.Failure{
		Status: status, Message: f.describe(provider, cause, verdict != attempt.Refused), Summary: f.describe(provider, cause, false),
	}}
	switch verdict {
	case attempt.Refused:
		r.Status, r.ContentType, r.Body = status, contentType(resp, fault.Detail.Exists()), withoutKey(provider, fault.Body)
	case attempt.Unfit:
		r.Failure.Body = c.unfitBody(&f)
		if status < http.StatusBadRequest || status == http.StatusTooManyRequests {
			r.Failure.Status = http.StatusBadRequest // the caller may get it, and must neither accept nor retry it
		}
	case attempt.Throttled:
		r.Limit = f.limit(provider)
	default:
		if wait := f.statedDelay(); wait > 0 {
			r.Limit = &attempt.Limit{RetryAfter: wait}
		}
	}
	return r
}

// unfitBody is the provider's error, cut down if it quotes the prompt at length.
func (c *Call) unfitBody(f *failure) []byte {
	provider := c.req.Target.Provider
	if len(f.Body) <= maxFailureBody {
		return withoutKey(provider, f.Body)
	}
	short := dialect.ForCaller(c.req.Endpoint).ErrorBody(&apierror.Problem{Code: apierror.InvalidRequest, Message: safeMessage(provider, f.Message)})
	short, _ = sjson.SetBytes(short, "error.code", safeMessage(provider, cmp.Or(f.Code, f.Type))) // clients go by it
	return short
}

// failure is a provider's error with all that bears on its meaning.
type failure struct {
	*dialect.Fault
	status       int
	header       http.Header
	text         string // the message in lower case
	callersModel bool   // the caller chose the model's name, not the policy
	optional     bool   // providers may lack this route and be healthy
}

// The causes that an operator must mend.
const (
	causeKey      = "the provider refused its key; check the provider's key in the policy"
	causeCredit   = "the provider's account is out of credit or quota"
	causeMissing  = "the provider has no such model or route; check its url and the model's upstream"
	causeRedirect = "the provider redirects; set its url to the final address"
)

// verdict returns what a failure means, and its cause where the provider's own words would not make that plain.
func (f *failure) verdict() (attempt.Verdict, string) {
	switch {
	case f.status == http.StatusPaymentRequired && f.Detail.Get("metadata.limit_source").Str == "openrouter_in_flight_budget":
		return attempt.Throttled, ""
	case f.status == http.StatusPaymentRequired && f.begins("this request requires more credits"): // smaller ones still go
		return attempt.Unfit, ""
	case f.outOfCredit():
		return attempt.Unusable, causeCredit
	case f.badKey():
		return attempt.Unusable, causeKey
	case f.tooLong() || f.unsupported():
		return attempt.Unfit, ""
	case f.status == http.StatusTooManyRequests:
		return attempt.Throttled, ""
	case f.missing():
		if f.callersModel || f.optional || f.namesInput() {
			return attempt.Refused, ""
		}
		return attempt.Unusable, causeMissing
	case f.status == http.StatusForbidden && !f.moderated(), f.status == http.StatusProxyAuthRequired:
		return attempt.Unusable, ""
	case f.status/100 == 3:
		return attempt.Unusable, causeRedirect
	case f.status/100 == 4 && !slices.Contains(transientStatuses, f.status):
		return attempt.Refused, ""
	default:
		return attempt.Faulted, ""
	}
}

// transientStatuses are the client errors that are not the client's: 498 is Groq's for no capacity.
var transientStatuses = []int{
	http.StatusRequestTimeout, http.StatusConflict, http.StatusMisdirectedRequest,
	http.StatusFailedDependency, http.StatusTooEarly, 498, 499,
}

// named reports whether the error has one of the names, wherever its provider puts them.
func (f *failure) named(names ...string) bool {
	return slices.ContainsFunc([]string{
		f.Code, f.Type, f.Detail.Get("metadata.error_type").Str, f.Detail.Get("details.error_code").Str,
		f.Detail.Get("details.0.reason").Str,
	}, func(name string) bool { return slices.Contains(names, name) })
}

func (f *failure) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.text, p) })
}

// begins is for phrases that count against a model. Errors quote callers'
// words further on, and a caller must not be able to open a breaker.
func (f *failure) begins(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.HasPrefix(f.text, p) })
}

// quota reports whether the id of a quota that Gemini says is used up holds one of the words.
func (f *failure) quota(words ...string) bool {
	ids := f.Detail.Get("details.#.violations.#.quotaId").Raw
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(ids, word) })
}

var noAllowance = regexp.MustCompile(`\blimit: 0($|[^.\d]|\.($|\D))`)

func (f *failure) outOfCredit() bool {
	if f.status == http.StatusTooManyRequests && (f.quota("PerDay", "Daily") || noAllowance.MatchString(f.text)) {
		// With a name of the caller's choosing, this is one model's quota and not the account's.
		return !f.callersModel
	}
	return f.status == http.StatusPaymentRequired ||
		f.begins("you have reached your specified", "your credit balance is too low") ||
		f.named("insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded",
			"project_spend_limit_exceeded", "organization_usage_limit_exceeded", "enforced_spend_limit_reached",
			"billing_error", "billing_hard_limit_reached")
}

func (f *failure) badKey() bool {
	return f.status == http.StatusUnauthorized || f.named("invalid_api_key", "API_KEY_INVALID") ||
		f.begins("api key not valid", "api key expired", "please pass a valid api key", "incorrect api key")
}

// tooLong reports whether the request is beyond the model's context, or beyond a whole minute of its tokens.
func (f *failure) tooLong() bool {
	switch {
	case f.named("context_length_exceeded", "exceed_context_size_error"):
		return true
	case f.status == http.StatusTooManyRequests:
		return f.begins("request too large")
	case f.status == http.StatusRequestEntityTooLarge && f.named("rate_limit_exceeded"):
		return true
	case f.status == http.StatusBadRequest, f.status == http.StatusRequestEntityTooLarge,
		f.status == http.StatusUnprocessableEntity, f.status == http.StatusOK:
		return !f.says("rate limit") && f.says("context length", "context window", "context size", "context limit",
			"prompt is too long", "input is too long", "too many tokens", "maximum number of tokens", "maximum model length")
	default:
		return false
	}
}

// unsupported reports whether a healthy model cannot do what this request asks.
func (f *failure) unsupported() bool {
	switch f.status {
	case http.StatusNotImplemented:
		return !f.optional
	case http.StatusNotFound, http.StatusForbidden:
		return f.says("no endpoints found that", "no endpoints found matching", "no allowed providers",
			"not a chat model", "only supported in", "not allowed to generate embeddings")
	case http.StatusTooManyRequests:
		return f.quota("PerDay", "Daily") || noAllowance.MatchString(f.text)
	default:
		return false
	}
}

func (f *failure) missing() bool {
	return f.status == http.StatusNotFound || f.status == http.StatusMethodNotAllowed ||
		f.status == http.StatusNotImplemented || (f.status/100 == 4 && f.named("model_not_found"))
}

// namesInput reports whether what is missing is something that the request refers to, such as a stored response.
func (f *failure) namesInput() bool {
	param := f.Detail.Get("param").Str
	return (param != "" && param != "model") || f.begins("file ", "no such file", "container ", "previous response", "item with id",
		"vector store", "conversation ", "prompt with id")
}

func (f *failure) moderated() bool {
	return f.Detail.Get("metadata.reasons").Exists() || f.named("content_filter", "content_policy_violation") ||
		f.says("moderation", "guardrail", "flagged")
}

// describe says what happened, in the provider's own words only if it may quote.
func (f *failure) describe(p *policy.Provider, cause string, quote bool) string {
	said := cmp.Or(f.Message, f.Code, f.Type)
	switch {
	case cause == causeKey || cause == causeRedirect:
		said = "" // it may quote the key, whole or in part
	case !quote:
		said = cmp.Or(f.Code, f.Type) // it may quote the prompt
	}
	status := strings.TrimSpace(fmt.Sprintf("%d %s", f.status, http.StatusText(f.status)))
	if f.status < http.StatusMultipleChoices {
		status, said = "", cmp.Or(said, "an error with no message")
	}
	parts := slices.DeleteFunc([]string{status, cause, said}, func(s string) bool { return s == "" })
	return safeMessage(p, strings.Join(parts, ": "))
}

func withoutKey(p *policy.Provider, body []byte) []byte {
	const shortestKey = 12 // anything shorter is a placeholder, and may well be an ordinary word
	if len(p.Key) < shortestKey {
		return body
	}
	return bytes.ReplaceAll(body, []byte(p.Key), []byte(hidden))
}
