package dialect

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

// maxPairPromptTokens is held for the template that a reranker puts around the query and each document.
const maxPairPromptTokens = 128

var (
	fieldQuery     = field{name: "query"}
	fieldDocuments = field{name: "documents", role: rolePrompt}
)

var rerankShape = requestShape{
	fields:         append([]field{fieldQuery, fieldDocuments}, userFields...),
	prompt:         fieldDocuments,
	user:           topLevelUser,
	maxImageTokens: maxOpenAIImageTokens,
	checkOwn:       requireQuery,
	measureOwn:     measurePairs,
}

func requireQuery(o *outline) *apierror.Problem {
	if !o.has(fieldQuery) {
		return invalid(`The request body has no "query"; add it.`)
	}
	return nil
}

// measurePairs counts the query once for each document, as the model reads it.
func measurePairs(o *outline, size *work.Size) {
	var query textSize
	query.addString(o.get(fieldQuery).String())
	documents := o.get(fieldDocuments).Get("#").Int()
	repeats := max(0, documents-1)
	size.Input = min(size.Input+repeats*query.tokens(), maxTokenCount)
	size.InputMax = min(size.InputMax+repeats*query.bytes+documents*maxPairPromptTokens, maxTokenCount)
}

// rerank is the provider's side of the Rerank API that Cohere, Jina, vLLM and llama.cpp share.
type rerank struct{}

func (rerank) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (rerank) Inspect(body []byte) (Tally, *Fault) {
	ranking := "results"
	if gjson.GetBytes(body, "data").IsArray() { // Voyage's name for it
		ranking = "data"
	}
	answer, fault := inspect(body, ranking)
	var m meter
	m.reportOpenAI(answer.Get("meta.tokens")) // Cohere's
	m.reportOpenAI(answer.Get("usage"))
	return m.Tally(), fault
}
