package dialect

import "net/http"

var moderationsShape = requestShape{
	fields:            append([]field{fieldInput}, userFields...),
	prompt:            fieldInput,
	promptMayBeString: true,
	user:              topLevelUser,
	maxImageTokens:    maxOpenAIImageTokens,
}

// moderations is the provider's side of OpenAI's Moderations.
type moderations struct{}

func (moderations) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (moderations) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "results")
	var m meter
	m.reportOpenAI(answer.Get("usage"))
	return m.Tally(), fault
}
