package dialect

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const usagePolicy = `
providers: {p: {url: "http://p.test/v1"}}
models:
  m:
    provider: p
    price:
      {input: 3, cached_input: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15,
       long_context: {from: 200000, input: 6, output: 22.5}, service_tiers: {priority: 2, flex: 0.5, us: 1.1}}
  big: {provider: p, upstream: opus, price: 100}
`

func TestWhatAnAnswerCosts(t *testing.T) {
	p, err := policy.Parse([]byte(usagePolicy), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	const (
		tokens    = `"usage":{"prompt_tokens":100000,"completion_tokens":0}`
		messageOf = `{"type":"message_start","message":{"usage":{%}}}` + "\n" + `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{%}}`
	)
	message := func(start, delta string) string {
		return strings.Replace(strings.Replace(messageOf, "%", start, 1), "%", delta, 1)
	}
	for _, c := range []struct {
		name     string
		endpoint api.Endpoint
		asked    work.Service
		events   string
		want     work.Usage
		cost     string
	}{
		{"Mistral's cache", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":1000,"num_cached_tokens":1000}}`, work.Usage{Input: 1000, Cached: 1000}, "$0.0003"},
		{"Moonshot's, in a choice", api.Chat, work.Service{}, `{"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":1000,"cached_tokens":1000}}]}`, work.Usage{Input: 1000, Cached: 1000}, "$0.0003"},
		{"Anthropic's names beside the input", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":0,"cache_read_input_tokens":1000}}`, work.Usage{Input: 1000, Cached: 1000}, "$0.0003"},
		{"and within it", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":2000,"cache_creation_input_tokens":1000}}`, work.Usage{Input: 2000, CacheWrite: 1000}, "$0.00675"},
		{"a reported cost", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":10,"cost":1.5}}`, work.Usage{Input: 10}, "$1.50"},
		{"one below the price", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":10,"cost":-1}}`, work.Usage{Input: 10}, "$0.00003"},
		{"with one's own key", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":10,"cost":0.1,"is_byok":true,"cost_details":{"upstream_inference_cost":2}}}`, work.Usage{Input: 10}, "$2.10"},
		{"an absurd one", api.Chat, work.Service{}, `{"usage":{"prompt_tokens":10,"cost":1e999}}`, work.Usage{Input: 10}, "$1000000.00"},
		{"a tier unasked", api.Chat, work.Service{}, `{"service_tier":"priority",` + tokens + `}`, work.Usage{Input: 100000}, "$0.60"},
		{"a tier not given", api.Chat, work.Service{Tier: "priority"}, `{"service_tier":"default",` + tokens + `}`, work.Usage{Input: 100000}, "$0.30"},
		{"no word of a dear tier", api.Chat, work.Service{Tier: "priority"}, `{` + tokens + `}`, work.Usage{Input: 100000}, "$0.60"},
		{"nor of a cheap one", api.Chat, work.Service{Tier: "flex"}, `{` + tokens + `}`, work.Usage{Input: 100000}, "$0.30"},
		{
			"Responses", api.Responses, work.Service{Tier: "flex"},
			`{"type":"response.completed","response":{"service_tier":"flex","usage":{"input_tokens":1000,"input_tokens_details":{"cache_write_tokens":1000},"output_tokens":100,"output_tokens_details":{"reasoning_tokens":60}}}}`,
			work.Usage{Input: 1000, CacheWrite: 1000, Output: 100, Reasoning: 60}, "$0.002625",
		},
		{
			"zeros in a delta", api.Messages, work.Service{},
			message(`"input_tokens":100,"cache_read_input_tokens":9000`, `"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":10`),
			work.Usage{Input: 9100, Cached: 9000, Output: 10}, "$0.00315",
		},
		{
			"the one-hour cache", api.Messages, work.Service{},
			message(`"cache_creation_input_tokens":100000,"cache_creation":{"ephemeral_1h_input_tokens":100000}`, `"cache_creation_input_tokens":100000`),
			work.Usage{Input: 100000, CacheWrite: 100000}, "$0.60",
		},
		{
			"speed and region", api.Messages, work.Service{},
			message(`"input_tokens":100000,"service_tier":"standard","speed":"fast","inference_geo":"us"`, ``), work.Usage{Input: 100000}, "$0.66",
		},
		{
			"a long context", api.Messages, work.Service{},
			message(`"input_tokens":100000,"cache_read_input_tokens":200000`, `"output_tokens":1000`), work.Usage{Input: 300000, Cached: 200000, Output: 1000}, "$0.7425",
		},
		{
			"a compaction", api.Messages, work.Service{},
			message(`"input_tokens":200`, `"output_tokens":10,"iterations":[{"type":"compaction","input_tokens":60000,"output_tokens":500}]`),
			work.Usage{Input: 60200, Output: 510}, "$0.18825",
		},
		{
			"two short turns and an advisor", api.Messages, work.Service{},
			message(``, `"input_tokens":300000,"iterations":[{"type":"message","input_tokens":150000},{"type":"advisor_message","model":"opus","input_tokens":1000},{"type":"message","input_tokens":150000}]`),
			work.Usage{Input: 301000}, "$1.00",
		},
	} {
		_, stream, _ := dialects[c.endpoint].provider.(Streamer).Open([]byte(`{}`), StreamOptions{})
		for event := range strings.Lines(c.events) {
			stream.Follow(nil, sse.Event{Data: []byte(event)})
		}
		tally, size := stream.Tally(), work.Size{Terms: work.Terms{Service: c.asked}}
		if cost := size.Cost(p, p.Model("m").Targets()[0], tally.Reported, tally.Billing); tally.Reported != c.want || cost.String() != c.cost {
			t.Errorf("%s: got %+v for %s, want %+v for %s", c.name, tally.Reported, cost, c.want, c.cost)
		}
	}
}
