package dialect

import (
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
)

var countTokensShape = requestShape{
	fields: []field{fieldMessages, fieldMetadata},
	prompt: fieldMessages,
	user:   metadataUser,
}

// countTokens is the provider's side of Anthropic's count of a request's input.
type countTokens struct{}

func (countTokens) Authorize(h http.Header, key string) { authorizeAnthropic(h, key) }

func (countTokens) Inspect(body []byte) (Tally, *Fault) {
	_, fault := inspect(body, "input_tokens")
	return Tally{}, fault
}

// HasCount reports whether an answer that passed Inspect counts any tokens.
func HasCount(answer []byte) bool { return gjson.GetBytes(answer, "input_tokens").Int() > 0 }

// EstimateCount answers a request that passed Read with Sluice's own estimate, which is at least 1.
func EstimateCount(body []byte) []byte {
	o, _ := parse(body, scannedFields[api.CountTokens])
	estimate, _ := inputTokens(&o, &messagesShape, len(body))
	return fmt.Appendf(nil, `{"input_tokens":%d}`, estimate)
}
