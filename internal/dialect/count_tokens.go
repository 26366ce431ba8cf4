package dialect

import "net/http"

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
