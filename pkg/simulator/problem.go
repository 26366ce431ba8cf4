package simulator

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A problem is an error answer, in the words of both API families.
type problem struct {
	status        int
	openAIType    string
	code          string
	anthropicType string
	message       string
	wait          time.Duration
}

var (
	badKey         = &problem{401, "invalid_request_error", "invalid_api_key", "authentication_error", "Incorrect API key for the simulated provider.", 0}
	outOfCredit    = &problem{429, "insufficient_quota", "insufficient_quota", "billing_error", "You exceeded your current quota (simulated).", 0}
	serverError    = &problem{500, "server_error", "server_error", "api_error", "The server had a simulated error.", 0}
	overloaded     = &problem{503, "server_error", "server_is_overloaded", "overloaded_error", "The server is overloaded (simulated).", 0}
	contextTooLong = &problem{400, "invalid_request_error", "context_length_exceeded", "invalid_request_error", "prompt is too long: it exceeds the simulated model's maximum context length.", 0}
	contentFilter  = &problem{400, "invalid_request_error", "content_filter", "invalid_request_error", "The prompt was blocked by a simulated content filter.", 0}
)

func invalid(message string) *problem {
	return &problem{400, "invalid_request_error", "invalid_request", "invalid_request_error", message, 0}
}

// rateLimit is a 429. With no wait it gives no hint of one.
func rateLimit(message string, wait time.Duration) *problem {
	if wait > 0 {
		wait = (wait + time.Millisecond - 1).Truncate(time.Millisecond)
		message += fmt.Sprintf(" Please try again in %s.", wait)
	}
	return &problem{429, "rate_limit_error", "rate_limit_exceeded", "rate_limit_error", message, wait}
}

func (p *problem) write(w http.ResponseWriter, form errorForm) {
	w.Header().Set("Content-Type", "application/json")
	if p.wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((p.wait+time.Second-1)/time.Second)))
		w.Header().Set("Retry-After-Ms", strconv.FormatInt(p.wait.Milliseconds(), 10))
	}
	w.WriteHeader(form.errorStatus(p))
	_, _ = w.Write(form.errorBody(p)) // fails only if the caller has left
}

// An errorForm is how a family of APIs reports a problem.
type errorForm interface {
	errorStatus(*problem) int
	errorBody(*problem) []byte
}

type openAIErrors struct{}

func (openAIErrors) errorStatus(p *problem) int { return p.status }

func (openAIErrors) errorBody(p *problem) []byte {
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":%q}}`, quote(p.message), p.openAIType, p.code)
}

type anthropicErrors struct{}

func (anthropicErrors) errorStatus(p *problem) int {
	if p == outOfCredit {
		return http.StatusPaymentRequired
	}
	return p.status
}

func (anthropicErrors) errorBody(p *problem) []byte {
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, p.anthropicType, quote(p.message))
}
