package dialect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
)

// Caller writes what Sluice itself has to say to the caller of an endpoint, in the form that the API's clients read.
type Caller interface {
	// ErrorBody is one of Sluice's own errors as a whole answer.
	ErrorBody(*apierror.Problem) []byte
	// ErrorEvent is one of Sluice's own errors in the form that makes a stream's reader raise it.
	ErrorEvent(*apierror.Problem) sse.Event
	// RefusalEvent is a provider's refusal, for a caller that was already sent its 200.
	RefusalEvent(status int, body []byte) sse.Event
	// KeepAlive is what to write between two events of a quiet stream.
	// started says that the caller has been sent the stream's first event.
	KeepAlive(userAgent string, started bool) []byte
}

// ForCaller returns the caller's side of an endpoint's dialect. Routes that have
// no dialect must report errors too: they get OpenAI's form, which most clients can read.
func ForCaller(e api.Endpoint) Caller {
	if d, ok := dialects[e]; ok {
		return d.caller
	}
	return openAICaller{}
}

// keepAliveComment has no blank line after it, since openai-go before 3.43 reads one as an empty event.
const keepAliveComment = ": keep-alive\n"

// errorObject is the inside of an error in every API.
type errorObject struct {
	Message string       `json:"message"`
	Type    string       `json:"type"`
	Code    string       `json:"code,omitempty"`
	Param   string       `json:"param,omitempty"`
	Details errorDetails `json:"details,omitzero"`
}

// errorDetails is where Anthropic's SDKs look for a code.
type errorDetails struct {
	ErrorCode apierror.Code `json:"error_code"`
}

// refusal puts a provider's refusal in the one shape that every reader of a stream accepts.
func refusal(status int, body []byte, defaultType string) errorObject {
	f := ReadFault(body)
	message := f.Message
	if !f.Detail.Exists() || message == "" {
		message = strings.TrimSuffix(fmt.Sprintf("The provider refused the request with status %d: %s", status, message), ": ")
	}
	return errorObject{Message: message, Type: cmp.Or(f.Type, defaultType), Code: f.Code, Param: f.Detail.Get("param").Str}
}
