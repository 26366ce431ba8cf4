package dialect

import "net/http"

var embeddingsShape = requestShape{
	fields:            append([]field{fieldInput}, userFields...),
	prompt:            fieldInput,
	promptMayBeString: true,
	user:              topLevelUser,
	maxImageTokens:    maxOpenAIImageTokens,
}

// embeddings is the provider's side of OpenAI's Embeddings.
type embeddings struct{}

func (embeddings) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (embeddings) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "data")
	var m meter
	m.reportOpenAI(answer.Get("usage"))
	return m.Tally(), fault
}
