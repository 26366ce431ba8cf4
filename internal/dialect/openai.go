package dialect

import (
	"cmp"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
)

// comment has no blank line after it, since openai-go before 3.43 reads one as an empty event.
const comment = ": keep-alive\n"

// openAIImageMax is set by gpt-4o-mini, which bills an image as many more tokens than other models do.
const openAIImageMax = 50_000

// openAI is what chat, embeddings and responses share.
type openAI struct{}

type openAIError struct {
	Error errorObject `json:"error"`
}

func (openAI) Authorize(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}

func (openAI) ErrorBody(p *apierror.Problem) []byte { return encode(openAIError{openAIProblem(p)}) }

func (d openAI) ErrorEvent(p *apierror.Problem) sse.Event { return sse.Event{Data: d.ErrorBody(p)} }

func (openAI) RefusalEvent(status int, body []byte) sse.Event {
	return sse.Event{Data: encode(openAIError{refusal(status, body, openAIType(status))})}
}

func (openAI) KeepAlive(string, bool) []byte { return []byte(comment) }

func openAIProblem(p *apierror.Problem) errorObject {
	return errorObject{Message: p.Message, Type: openAIType(p.HTTPStatus()), Code: string(p.Code)}
}

func openAIType(status int) string {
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

// reportOpenAI takes a usage object of any of the three APIs. A stream's reports are
// running totals, so the last one stands.
func (m *meter) reportOpenAI(usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	var u work.Usage
	var total int64
	for key, value := range usage.ForEach {
		switch key.Str {
		case "prompt_tokens", "input_tokens":
			u.Input = max(u.Input, tokenCount(value))
		case "completion_tokens", "output_tokens":
			u.Output = max(u.Output, tokenCount(value))
		case "total_tokens":
			total = tokenCount(value)
		case "prompt_tokens_details", "input_tokens_details":
			u.Cached = max(u.Cached, tokenCount(value.Get("cached_tokens")))
		case "prompt_cache_hit_tokens":
			u.Cached = max(u.Cached, tokenCount(value))
		}
	}
	u.Input = cmp.Or(u.Input, max(0, total-u.Output))
	u.Output = max(u.Output, total-u.Input) // Gemini's output count can leave out thinking
	u.Cached = min(u.Cached, u.Input)
	m.reported = cmp.Or(u, m.reported)
}

type embeddings struct{ openAI }

var embeddingsShape = shape{prompt: fieldInput, textual: true, user: topLevelUser, imageMax: openAIImageMax}

func (embeddings) shape() *shape { return &embeddingsShape }

func (embeddings) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "data")
	var m meter
	m.reportOpenAI(answer.Get("usage"))
	return m.Tally(), fault
}
