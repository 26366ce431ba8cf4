package simulator

import (
	"fmt"
	"strings"
)

// completions is OpenAI's /v1/completions. It has chat's usage, endings and errors.
type completions struct{ chat }

func (c completions) whole(a *answer) []byte {
	choices := make([]string, a.choices)
	for i := range choices {
		choices[i] = c.choice(i, a.quotedText(), c.finishReason(a))
	}
	return c.completion(a, strings.Join(choices, ","), !a.noUsage)
}

func (completions) begin(*answer, *eventWriter) {}

func (c completions) token(a *answer, text string, w *eventWriter) {
	for i := range a.choices {
		w.event("", "%s", c.completion(a, c.choice(i, quote(text), "null"), false))
	}
}

func (c completions) end(a *answer, w *eventWriter) {
	for i := range a.choices {
		w.event("", "%s", c.completion(a, c.choice(i, quote(""), c.finishReason(a)), false))
	}
	if a.includeUsage && !a.noUsage {
		w.event("", "%s", c.completion(a, "", true))
	}
	w.done()
}

func (c completions) completion(a *answer, choices string, withUsage bool) []byte {
	body := fmt.Appendf(nil, `{"id":"cmpl-%s","object":"text_completion","created":%d,"model":%s,"choices":[%s]`, a.id, a.created, quote(a.model), choices)
	if withUsage {
		body = fmt.Appendf(body, `,"usage":%s%s`, c.usage(a), a.tierMember())
	}
	return append(body, '}')
}

func (completions) choice(index int, text []byte, finishReason string) string {
	return fmt.Sprintf(`{"index":%d,"text":%s,"logprobs":null,"finish_reason":%s}`, index, text, finishReason)
}
