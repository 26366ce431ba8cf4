package dialect

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

// anthropicCaller is the caller's side of messages and count_tokens.
type anthropicCaller struct{}

type anthropicError struct {
	Type  string      `json:"type"`
	Error errorObject `json:"error"`
}

func (anthropicCaller) ErrorBody(p *apierror.Problem) []byte {
	object := errorObject{Message: p.Message, Type: translate.AnthropicErrorType(p.HTTPStatus()), Code: string(p.Code)}
	if p.Code == apierror.ThreadNotFound {
		object.Details.ErrorCode = p.Code
	}
	return encode(anthropicError{"error", object})
}

func (d anthropicCaller) ErrorEvent(p *apierror.Problem) sse.Event {
	return sse.Event{Name: "error", Data: d.ErrorBody(p)}
}

func (anthropicCaller) RefusalEvent(status int, body []byte) sse.Event {
	if isObject(body) && gjson.GetBytes(body, "type").Str == "error" {
		return sse.Event{Name: "error", Data: oneLine(body)} // Claude Code recovers by matching its wording
	}
	return sse.Event{Name: "error", Data: encode(anthropicError{"error", refusal(status, body, translate.AnthropicErrorType(status))})}
}

func (anthropicCaller) KeepAlive(_ string, started bool) []byte {
	if started {
		return []byte("event: ping\ndata: {\"type\":\"ping\"}\n\n")
	}
	return []byte(keepAliveComment)
}

var fieldMetadata = field{name: "metadata", role: roleSetting}

func metadataUser(o *outline) string { return userID(o.get(fieldMetadata).Get("user_id")) }

func authorizeAnthropic(h http.Header, key string) {
	if key != "" {
		h.Set("X-Api-Key", key)
	}
	if h.Get("Anthropic-Version") == "" {
		h.Set("Anthropic-Version", "2023-06-01")
	}
}
