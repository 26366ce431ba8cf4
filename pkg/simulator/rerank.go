package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// rerank is /v1/rerank, in the form that Jina, vLLM and llama.cpp share.
type rerank struct{ openAIErrors }

func (rerank) check(req *request) *problem {
	if count := req.prompt.Get("#").Int(); req.query == "" || count < 1 || count > maxInputs {
		return invalid("The body must have a query and from 1 to 2048 documents.")
	}
	return nil
}

func (rerank) whole(a *answer) []byte {
	type ranked struct {
		index int
		score float64
	}
	var ranking []ranked
	for i, document := range a.prompt.Array() {
		ranking = append(ranking, ranked{i, relevance(a.query, cmp.Or(document.Str, document.Get("text").Str))})
	}
	slices.SortStableFunc(ranking, func(x, y ranked) int { return cmp.Compare(y.score, x.score) })
	if a.topN > 0 {
		ranking = ranking[:min(a.topN, len(ranking))]
	}
	results := make([]string, len(ranking))
	for i, r := range ranking {
		results[i] = fmt.Sprintf(`{"index":%d,"relevance_score":%g}`, r.index, r.score)
	}
	body := fmt.Appendf(nil, `{"id":"rerank-%s","object":"list","model":%s,"results":[%s]`, a.id, quote(a.model), strings.Join(results, ","))
	return a.closeWithInputUsage(body)
}

// relevance is the share of the query's words that the document holds.
func relevance(query, document string) float64 {
	inDocument := map[string]bool{}
	for word := range strings.FieldsSeq(strings.ToLower(document)) {
		inDocument[word] = true
	}
	words, found := strings.Fields(strings.ToLower(query)), 0
	for _, word := range words {
		if inDocument[word] {
			found++
		}
	}
	return float64(found) / float64(max(1, len(words)))
}
