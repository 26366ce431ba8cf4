package translate

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// Failure is a provider's error, in the words of any API.
type Failure struct {
	Status               int
	Message, Code, Param string
	TooLong              bool // the request is beyond the model's context
}

// Error returns a provider's error as a whole answer in the caller's API.
// One that is TooLong gets the words and the code at which agents compact their conversation.
func Error(caller api.Endpoint, f Failure) []byte {
	f.Message = cmp.Or(f.Message, fmt.Sprintf("The provider refused the request with status %d.", f.Status))
	if _, err := strconv.Atoi(f.Code); err == nil {
		f.Code = "" // it only repeats the status, and Codex retries at a code that it does not know
	}
	if f.TooLong {
		f.Status, f.Code = http.StatusBadRequest, "context_length_exceeded"
	}
	var w rawjson.Writer
	if caller == api.Messages || caller == api.CountTokens {
		if f.TooLong {
			f.Message = promptTooLong(f.Message)
		}
		w.Typed(element, "error").Typed("error", text(AnthropicErrorType(f.Status))).Text("message", rawjson.Escape(f.Message))
	} else {
		w.Object(element).Object("error").Text("message", rawjson.Escape(f.Message)).Text("type", text(OpenAIErrorType(f.Status)))
		w.TextOrNull("param", rawjson.Escape(f.Param)).TextOrNull("code", rawjson.Escape(f.Code))
	}
	return w.End().End().Bytes
}

const statusOverloaded = 529

// AnthropicErrorType returns the type that Anthropic gives an error with a status.
func AnthropicErrorType(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusPaymentRequired:
		return "billing_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusNotFound:
		return "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status == http.StatusServiceUnavailable || status == statusOverloaded:
		return "overloaded_error"
	case status >= http.StatusInternalServerError:
		return "api_error"
	default:
		return "invalid_request_error"
	}
}

// OpenAIErrorType returns the type that OpenAI gives an error with a status.
func OpenAIErrorType(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusPaymentRequired:
		return "insufficient_quota"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status >= http.StatusInternalServerError:
		return "server_error"
	default:
		return "invalid_request_error"
	}
}
