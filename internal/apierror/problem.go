// Package apierror has the errors that Sluice itself gives to callers, as opposed to those of providers.
package apierror

import (
	"fmt"
	"time"
)

// Code names one of Sluice's own errors.
type Code string

// The codes.
const (
	InvalidRequest      Code = "invalid_request"
	InvalidAPIKey       Code = "invalid_api_key"
	BudgetExceeded      Code = "budget_exceeded"
	ModelNotAllowed     Code = "model_not_allowed"
	Blocked             Code = "blocked"
	CrossSite           Code = "cross_site_request"
	ModelNotFound       Code = "model_not_found"
	JobNotFound         Code = "job_not_found"
	RouteNotFound       Code = "route_not_found"
	MethodNotAllowed    Code = "method_not_allowed"
	RequestTimeout      Code = "request_timeout"
	JobNotFinished      Code = "job_not_finished"
	JobCancelled        Code = "job_cancelled"
	RequestTooLarge     Code = "request_too_large"
	IdempotencyConflict Code = "idempotency_conflict"
	RateLimitExceeded   Code = "rate_limit_exceeded"
	WorkerLost          Code = "worker_lost"
	ProviderUnavailable Code = "provider_unavailable"
	QueueFull           Code = "queue_full"
	QueueTimeout        Code = "queue_timeout"
	StoreUnavailable    Code = "store_unavailable"

	// These are for stored state that is another key's. They are what a provider says of an id that it does not know.
	PreviousResponseNotFound Code = "previous_response_not_found"
	InvalidEncryptedContent  Code = "invalid_encrypted_content"
	ThreadNotFound           Code = "thread_not_found"
	NotFound                 Code = "not_found"
)

// httpStatuses are plain numbers, so that the scheduler's core need not import net/http.
var httpStatuses = map[Code]int{
	InvalidRequest:      400,
	InvalidAPIKey:       401,
	BudgetExceeded:      402,
	ModelNotAllowed:     403,
	Blocked:             403,
	CrossSite:           403,
	ModelNotFound:       404,
	JobNotFound:         404,
	RouteNotFound:       404,
	MethodNotAllowed:    405,
	RequestTimeout:      408,
	JobNotFinished:      409,
	JobCancelled:        410,
	RequestTooLarge:     413,
	IdempotencyConflict: 422,
	RateLimitExceeded:   429,
	WorkerLost:          502,
	ProviderUnavailable: 502,
	QueueFull:           503,
	QueueTimeout:        503,
	StoreUnavailable:    503,

	PreviousResponseNotFound: 400,
	InvalidEncryptedContent:  400,
	ThreadNotFound:           404,
	NotFound:                 404,
}

// Problem is an error of Sluice's own, fit to show to a caller. Its message names the cause and the way out.
type Problem struct {
	Code       Code          `json:"code"`
	Message    string        `json:"message"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// Cause is the error with which a provider broke a stream off. The stream ends with it, since clients act on its code.
	Cause *ProviderError `json:"cause,omitempty"`

	format string
}

// ProviderError is a provider's own error, in the caller's API.
type ProviderError struct {
	Status int    `json:"status"`
	Body   []byte `json:"body"`
}

// Newf makes a Problem.
func Newf(code Code, format string, args ...any) *Problem {
	return &Problem{Code: code, Message: fmt.Sprintf(format, args...), format: format}
}

// Wording is the same for problems whose messages differ only in names and figures. It does not leave the process.
func (p *Problem) Wording() string { return p.format }

// After sets how long the caller should wait before it tries again.
func (p *Problem) After(wait time.Duration) *Problem {
	p.RetryAfter = wait
	return p
}

func (p *Problem) Error() string { return p.Message }

// HTTPStatus returns the status that goes with the problem's code.
func (p *Problem) HTTPStatus() int {
	if status, ok := httpStatuses[p.Code]; ok {
		return status
	}
	return 500
}

// Known reports whether a code is one of Sluice's.
func (c Code) Known() bool { return httpStatuses[c] != 0 }
