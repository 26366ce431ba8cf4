package submit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
)

// A refusedError is the gateway's refusal of one request.
type refusedError struct {
	status        int
	code, message string
	retryAfter    time.Duration
	rate          float64 // calls a second, of the bucket that refused it; 0 if none did
	body          []byte
}

func (e *refusedError) Error() string {
	if e.message == "" {
		return fmt.Sprint(e.status, " ", http.StatusText(e.status))
	}
	return printable(fmt.Sprintf("%d %s: %s", e.status, e.code, e.message))
}

func (e *refusedError) temporary() bool {
	return e.status == http.StatusTooManyRequests || e.status == http.StatusServiceUnavailable
}

// An unreachableError is a call that may or may not have reached the gateway.
type unreachableError struct{ cause error }

func (e unreachableError) Error() string {
	return fmt.Sprintf("cannot reach Sluice (%v): check that it runs at SLUICE_URL", e.cause)
}

// outcomeUnknown reports whether a submission that ended in err may have made a job all the same.
func outcomeUnknown(err error) bool {
	_, unreachable := errors.AsType[unreachableError](err)
	refusal, refused := errors.AsType[*refusedError](err)
	return unreachable || refused && refusal.code == string(apierror.StoreUnavailable)
}

// refusal classifies an answer that is not a success. A refusedError concerns one request,
// an unreachableError is worth retrying, and any other error ends the run.
func (g *Gateway) refusal(resp *http.Response, body []byte) error {
	code, message := reasonOf(body)
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	refusal := &refusedError{status: resp.StatusCode, code: code, message: message, retryAfter: time.Duration(seconds) * time.Second, body: body}
	if code == string(apierror.RateLimitExceeded) {
		refusal.rate = rateOf(resp.Header.Get("RateLimit-Policy"))
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s: set SLUICE_KEY to a key of this gateway", strings.TrimSuffix(refusal.Error(), "."))
	case code == string(apierror.Blocked): // every line would fail alike
		return fmt.Errorf("%s: run the same command again once that has ended", strings.TrimSuffix(refusal.Error(), "."))
	case resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestEntityTooLarge:
		return refusal // whether from Sluice or from a proxy before it
	case resp.StatusCode == http.StatusServiceUnavailable && code != "":
		return refusal
	case resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusRequestTimeout:
		return unreachableError{refusal}
	case code == "" || code == string(apierror.RouteNotFound):
		return fmt.Errorf("%w (%s)", g.notSluice(), resp.Status)
	default:
		return refusal
	}
}

func (g *Gateway) notSluice() error {
	return fmt.Errorf("%s does not answer as Sluice's API does: check SLUICE_URL", g.base)
}

// reasonOf reads an error body of OpenAI's or Anthropic's form.
func reasonOf(body []byte) (code, message string) {
	reason := gjson.GetBytes(body, "error")
	return cmp.Or(reason.Get("code").String(), reason.Get("type").Str), reason.Get("message").Str
}

// rateOf reads a RateLimit-Policy such as "user";q=20;w=10. It returns 0 for any other text.
func rateOf(policy string) float64 {
	var quota, window float64
	_, limits, _ := strings.Cut(policy, ";")
	if _, err := fmt.Sscanf(limits, "q=%g;w=%g", &quota, &window); err != nil || window <= 0 {
		return 0
	}
	return quota / window
}
