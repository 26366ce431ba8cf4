package dialect

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/work"
)

// A request's cap on output is settled in three steps. Read finds it, CapOutput holds it to the
// caller's tier, and FitCap holds it to the target that is called, under the name that its provider obeys.

// fieldNPredict is llama.cpp's own cap, which overrides the API's.
var fieldNPredict = field{name: "n_predict"}

// llamaCppCaps is what llama.cpp prefers to the cap of a Completions or Responses request.
var llamaCppCaps = []field{fieldNPredict, fieldMaxCompletionTokens}

// allCaps returns every field that some provider takes for the cap.
func (sh *requestShape) allCaps() []field { return slices.Concat(sh.caps, sh.foreignCaps) }

// readCap returns the largest cap given, or 0 for none, and the body as every provider will understand it:
// without a negative cap, which is none, and with a cap of the API's own where it had only a foreign one.
func (sh *requestShape) readCap(o *outline, body []byte) (int64, []byte) {
	var largest int64
	var hasOwn, hasZero bool
	for _, f := range sh.allCaps() {
		switch asked := o.get(f); {
		case asked.Type != gjson.Number:
		case asked.Num < 0:
			body = remove(body, f.name)
		default:
			largest = max(largest, tokenCount(asked))
			hasOwn, hasZero = hasOwn || slices.Contains(sh.caps, f), hasZero || asked.Num == 0
		}
	}
	switch {
	case hasZero && sh.zeroIsCap:
		return 1, body // the least that a Size can say
	case hasZero: // which is no cap to some providers
		return 0, body
	case largest > 0 && !hasOwn:
		return largest, set(body, sh.caps[0].name, largest)
	default:
		return largest, body
	}
}

// CapOutput holds a request that passed Read to maxOutput tokens for each choice: it lowers
// a larger cap, and sets one where there is none. Zero is no cap. r.Body is not written to.
func CapOutput(e api.Endpoint, r Request, maxOutput int64) Request {
	switch sh := dialects[e].request; {
	case maxOutput <= 0 || len(sh.caps) == 0:
	case r.Size.Output == 0 || r.Size.Output > maxOutput:
		r.Body, r.Size.Output = sh.lowerCap(r.Body, maxOutput), maxOutput
	case sh.thinksBeyondCap:
		r.Body = sh.fitToCap(r.Body, r.Size.Output)
	}
	return r
}

func (sh *requestShape) lowerCap(body []byte, maxOutput int64) []byte {
	lower := func(asked int64) int64 { return smallerCap(asked, maxOutput) }
	body, _ = changeCaps(body, sh.foreignCaps, lower)
	body, found := changeCaps(body, sh.caps, lower)
	if !found {
		body = set(body, sh.caps[0].name, maxOutput)
	}
	if sh.fitToCap != nil {
		body = sh.fitToCap(body, maxOutput)
	}
	return body
}

// smallerCap takes zero for no cap.
func smallerCap(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// CapRule says how a target must be given a request's cap.
type CapRule struct {
	Asked     int64    // the request's cap; 0 for none
	MaxOutput int64    // the largest cap that the target takes; 0 for any
	Default   int64    // the cap for a request that has none; 0 to leave it without
	Field     string   // the name that its provider obeys, where the API has several; empty for any
	Drop      []string // the fields that its provider refuses
	Binding   bool     // a tier or a budget relies on the cap, so Drop may rename it but not remove it
}

// FitCap applies a rule to a body that passed Read, which is not written to.
// A request with no cap gets one only if its API or the rule demands it: providers count a cap against token limits and the context.
func FitCap(e api.Endpoint, body []byte, rule CapRule) []byte {
	sh := dialects[e].request
	if rule.MaxOutput > 0 && (rule.Asked > rule.MaxOutput || rule.Asked == 0 && sh.needsCap) {
		body = sh.lowerCap(body, rule.MaxOutput)
	} else if rule.Asked == 0 && rule.Default > 0 && len(sh.caps) > 0 {
		body = sh.lowerCap(body, rule.Default)
	}
	obeyed := slices.DeleteFunc(slices.Clone(sh.caps), func(f field) bool { return slices.Contains(rule.Drop, f.name) })
	if i := slices.IndexFunc(obeyed, func(f field) bool { return f.name == rule.Field }); i >= 0 {
		obeyed = obeyed[i : i+1]
	}
	for _, f := range sh.caps {
		switch {
		case slices.Contains(obeyed, f):
		case len(obeyed) > 0:
			body = moveCap(body, f, obeyed[0])
		case !rule.Binding:
			body = remove(body, f.name)
		}
	}
	return body
}

// Recap holds a stored request to a cap that its tier has been given since. The body is not written to.
func Recap(e api.Endpoint, body []byte, size work.Size, maxOutput int64) ([]byte, work.Size) {
	if size.Output > 0 && size.Output <= maxOutput {
		return body, size
	}
	r := CapOutput(e, Request{Body: body, Size: size}, maxOutput)
	return r.Body, r.Size
}

func moveCap(body []byte, from, to field) []byte {
	asked := gjson.GetBytes(body, from.name)
	if asked.Exists() {
		body = remove(body, from.name)
	}
	if asked.Type != gjson.Number {
		return body
	}
	return set(body, to.name, smallerCap(tokenCount(asked), tokenCount(gjson.GetBytes(body, to.name))))
}

// changeCaps rewrites those of the caps that a body has.
func changeCaps(body []byte, caps []field, change func(int64) int64) (changed []byte, found bool) {
	for _, f := range caps {
		if asked := gjson.GetBytes(body, f.name); asked.Type == gjson.Number {
			body, found = set(body, f.name, change(tokenCount(asked))), true
		}
	}
	return body, found
}

// chatThinkingBudgets is where providers other than Anthropic take a budget for thinking in a chat request.
var chatThinkingBudgets = []string{
	"reasoning.max_tokens", "thinking_budget", "thinking_token_budget", "extra_body.google.thinking_config.thinking_budget",
}

// fitChatThinking leaves half of a cap for the answer, where a budget for thinking would take all of it.
func fitChatThinking(body []byte, maxTokens int64) []byte {
	for _, path := range chatThinkingBudgets {
		if tokenCount(gjson.GetBytes(body, path)) >= maxTokens {
			body = set(body, path, max(1, maxTokens/2))
		}
	}
	return fitThinking(body, maxTokens)
}
