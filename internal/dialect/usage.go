package dialect

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxReportedCost stands for any larger figure, so that sums stay in range.
	maxReportedCost = 1e6 * policy.Dollar
	// maxSubCalls is how many of an answer's passes are priced one by one. The rest are priced together.
	maxSubCalls = 256
)

// usageReport is what a usage object says. Servers copy and mix the APIs' names, so one reader knows them all.
// A count that is left out is zero.
type usageReport struct {
	input, output, total, reasoning int64

	cached, written int64 // under OpenAI's names and their kin, which are parts of the input
	// Under Anthropic's names, which are not.
	cachedApart, writtenApart int64

	writtenForAnHour int64
	cost             policy.Money
	service          work.Service
	iterations       gjson.Result
}

func readUsage(usage gjson.Result) (r usageReport) {
	raise := func(count *int64, value gjson.Result) { *count = max(*count, tokenCount(value)) }
	for key, value := range usage.ForEach {
		switch key.Str {
		case "prompt_tokens", "input_tokens":
			raise(&r.input, value)
		case "completion_tokens", "output_tokens":
			raise(&r.output, value)
		case "total_tokens":
			raise(&r.total, value)
		case "reasoning_tokens":
			raise(&r.reasoning, value)
		case "prompt_tokens_details", "input_tokens_details", "prompt_token_details":
			r.readInputDetails(value)
		case "completion_tokens_details", "output_tokens_details":
			for key, value := range value.ForEach {
				if key.Str == "reasoning_tokens" || key.Str == "thinking_tokens" {
					raise(&r.reasoning, value)
				}
			}
		case "cache_write_tokens":
			raise(&r.written, value)
		case "cache_read_input_tokens":
			raise(&r.cachedApart, value)
		case "cache_creation_input_tokens":
			raise(&r.writtenApart, value)
		case "cache_creation":
			r.writtenApart = max(r.writtenApart, r.readLifetimes(value))
		case "cost", "total_cost", "estimated_cost", "cost_in_usd_ticks":
			r.cost = max(r.cost, reportedCost(usage, key.Str, value))
		case "service_tier":
			r.service.Tier = serviceName(value)
		case "speed":
			r.service.Speed = serviceName(value)
		case "inference_geo":
			r.service.Region = serviceName(value)
		case "iterations":
			r.iterations = value
		default:
			if slices.Contains(providerkind.Any.CachedTokens, key.Str) {
				raise(&r.cached, value)
			}
		}
	}
	return r
}

func (r *usageReport) readInputDetails(details gjson.Result) {
	for key, value := range details.ForEach {
		switch key.Str {
		case "cached_tokens":
			r.cached = max(r.cached, tokenCount(value))
		case "cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens":
			r.written = max(r.written, tokenCount(value))
		case "cache_creation", "cache_creation_token_details":
			r.written = max(r.written, r.readLifetimes(value))
		}
	}
}

// readLifetimes reads cache writes by how long they last, and returns their sum.
func (r *usageReport) readLifetimes(writes gjson.Result) (sum int64) {
	for key, value := range writes.ForEach {
		sum = min(sum+tokenCount(value), maxTokenCount)
		if key.Str == "ephemeral_1h_input_tokens" {
			r.writtenForAnHour = max(r.writtenForAnHour, tokenCount(value))
		}
	}
	return sum
}

func reportedCost(usage gjson.Result, name string, value gjson.Result) policy.Money {
	dollars := value.Float()
	switch {
	case name == "cost_in_usd_ticks": // xAI's
		dollars /= 1e10
	case value.IsObject(): // Perplexity's
		dollars = value.Get("total_cost").Float()
	case usage.Get("is_byok").Bool(): // OpenRouter's cost is then only its own fee
		dollars += usage.Get("cost_details.upstream_inference_cost").Float()
	}
	if math.IsNaN(dollars) {
		return 0
	}
	return policy.Money(math.Round(max(0, min(dollars*float64(policy.Dollar), float64(maxReportedCost)))))
}

// serviceName returns the name of a service tier as a policy would write it.
func serviceName(value gjson.Result) string {
	const maxBytes = 33 // one more than a policy's, so that no longer name is cut down to one of those
	name := strings.TrimSpace(value.Str)
	return strings.Clone(strings.ToLower(name[:min(len(name), maxBytes)]))
}

// reportOpenAI takes a usage object of any of OpenAI's APIs. A stream's reports are
// running totals, so each count stands until a later one replaces it.
func (m *meter) reportOpenAI(usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	r := readUsage(usage)
	u := work.Usage{Input: r.input, Cached: max(r.cached, r.cachedApart), CacheWrite: max(r.written, r.writtenApart), Output: r.output, Reasoning: r.reasoning}
	// Gateways that use Anthropic's names here differ in whether the input includes them.
	if apart := r.cachedApart + r.writtenApart; apart > u.Input || apart > 0 && r.total == u.Input+apart+u.Output {
		u.Input += apart
	}
	if u.Reasoning > u.Output && r.total == 0 { // so it is no part of it
		u.Output += u.Reasoning
	}
	u.Input = cmp.Or(u.Input, max(0, r.total-u.Output))
	u.Output = max(u.Output, r.total-u.Input) // Gemini's and xAI's output counts leave out thinking
	if u.Reasoning == 0 && r.output > 0 {
		u.Reasoning = u.Output - r.output
	}

	last := m.reported
	u.Input, u.Output = cmp.Or(u.Input, last.Input), cmp.Or(u.Output, last.Output)
	u.Cached = min(cmp.Or(u.Cached, last.Cached), u.Input)
	u.CacheWrite = min(cmp.Or(u.CacheWrite, last.CacheWrite), u.Input-u.Cached)
	u.Reasoning = min(cmp.Or(u.Reasoning, last.Reasoning), u.Output)
	m.reported = u
	m.billing.CacheWrite1h = cmp.Or(r.writtenForAnHour, m.billing.CacheWrite1h)
	m.reportTerms(&r)
}

func (m *meter) reportTerms(r *usageReport) {
	b, s := &m.billing, &m.billing.Service
	b.Cost = cmp.Or(r.cost, b.Cost)
	s.Tier, s.Speed, s.Region = cmp.Or(r.service.Tier, s.Tier), cmp.Or(r.service.Speed, s.Speed), cmp.Or(r.service.Region, s.Region)
}

// reportServiceTier takes the "service_tier" of one of OpenAI's answers, which each chunk of a stream repeats.
func (m *meter) reportServiceTier(tier gjson.Result) {
	if tier.Str != "" && tier.Str != m.billing.Service.Tier {
		m.billing.Service.Tier = serviceName(tier)
	}
}

// anthropicUsage is the latest value of each count in Anthropic's usage objects.
type anthropicUsage struct {
	uncached, cached, written, writtenForAnHour, output, reasoning int64

	// Of its iterations, turns are what the counts above sum up, and extras are not in them.
	turns, extras []work.SubCall
}

// revise takes a usage object. Gateways fill in zeros for the counts that they do not repeat, so a zero changes nothing.
func (u *anthropicUsage) revise(r *usageReport) {
	if u.cached+u.written == 0 && r.cachedApart+r.writtenApart == u.uncached {
		u.uncached = 0 // the first figure was of the whole input, all of which turns out to be cached
	}
	u.uncached, u.output, u.reasoning = cmp.Or(r.input, u.uncached), cmp.Or(r.output, u.output), cmp.Or(r.reasoning, u.reasoning)
	u.cached, u.written = cmp.Or(r.cachedApart, u.cached), cmp.Or(r.writtenApart, u.written)
	u.writtenForAnHour = cmp.Or(r.writtenForAnHour, u.writtenForAnHour)
	if !r.iterations.IsArray() || !r.iterations.Get("0").Exists() {
		return
	}
	u.turns, u.extras = nil, nil
	for _, iteration := range r.iterations.ForEach {
		var pass anthropicUsage
		counts := readUsage(iteration)
		counts.iterations = gjson.Result{}
		pass.revise(&counts)
		call := work.SubCall{Tokens: pass.tokens(), Model: strings.Clone(iteration.Get("model").Str)}
		if kind := iteration.Get("type").Str; kind == "message" || kind == "fallback_message" {
			u.turns = addSubCall(u.turns, call)
		} else {
			u.extras = addSubCall(u.extras, call)
		}
	}
}

func addSubCall(calls []work.SubCall, call work.SubCall) []work.SubCall {
	if len(calls) < maxSubCalls {
		return append(calls, call)
	}
	last := &calls[len(calls)-1]
	last.Tokens = plusCalls(last.Tokens, call)
	return calls
}

// tokens adds the cache to the input: Anthropic's "input_tokens" leaves it out.
func (u *anthropicUsage) tokens() policy.Tokens {
	return policy.Tokens{
		Input: u.uncached + u.written + u.cached, Cached: u.cached, CacheWrite: u.written, CacheWrite1h: u.writtenForAnHour, Output: u.output,
	}
}

func plusCalls(t policy.Tokens, calls ...work.SubCall) policy.Tokens {
	for _, c := range calls {
		t.Input, t.Cached, t.Output = t.Input+c.Input, t.Cached+c.Cached, t.Output+c.Output
		t.CacheWrite, t.CacheWrite1h = t.CacheWrite+c.CacheWrite, t.CacheWrite1h+c.CacheWrite1h
	}
	return t
}

// reportAnthropic takes a usage object into u, and counts u with all its iterations.
// An opening one's count of output is only a placeholder.
func (m *meter) reportAnthropic(u *anthropicUsage, usage gjson.Result, opening bool) {
	r := readUsage(usage)
	if opening {
		r.output = 0
	}
	u.revise(&r)
	m.reportTerms(&r)

	t, calls := u.tokens(), u.extras
	if turns := plusCalls(policy.Tokens{}, u.turns...); len(u.turns) > 0 && turns.Input >= t.Input && turns.Output >= t.Output && turns.CacheWrite1h >= t.CacheWrite1h {
		t, calls = turns, slices.Concat(u.turns, u.extras)
	}
	t = plusCalls(t, u.extras...)
	m.reported = work.Usage{Input: t.Input, Cached: t.Cached, CacheWrite: t.CacheWrite, Output: t.Output, Reasoning: min(u.reasoning, t.Output)}
	m.billing.CacheWrite1h, m.billing.SubCalls = t.CacheWrite1h, calls
}
