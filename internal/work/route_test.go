package work

import (
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/pkg/policy"
)

func targetAt(t *testing.T, provider string) *policy.Target {
	t.Helper()
	p, err := policy.Parse([]byte("providers: {p: {url: 'http://p.test', "+provider+"}}\n"+
		"models: {m: {provider: p, price: {input: 1, output: 1, service_tiers: {priority: 2, us: 3}}}}"), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p.Model("m").Targets()[0]
}

func TestVia(t *testing.T) {
	for _, test := range []struct {
		provider string
		route    Route
		want     api.Endpoint
	}{
		{"kind: anthropic", Route{Endpoint: api.Chat}, api.Messages},
		{"kind: anthropic, api: [messages, chat]", Route{Endpoint: api.Chat}, api.Chat},
		{"kind: anthropic", Route{Endpoint: api.Responses}, api.Messages},
		{"kind: anthropic, api: [messages, chat]", Route{api.Responses, Barred{Messages: true}}, ""},
		{"kind: anthropic, api: [chat]", Route{Endpoint: api.Responses}, api.Chat},
		{"kind: openai", Route{Endpoint: api.Messages}, api.Responses},
		{"kind: openai", Route{api.Messages, Barred{Responses: true}}, api.Chat},
		{"kind: openai", Route{api.Responses, AllBarred}, api.Responses},
		{"kind: groq", Route{Endpoint: api.Messages}, api.Chat},
		{"api: [messages, responses]", Route{Endpoint: api.Chat}, api.Responses},
		{"api: [chat], translate: false", Route{Endpoint: api.Messages}, ""},
		{"api: [chat], translate: false", Route{Endpoint: api.Chat}, api.Chat},
		{"api: [chat]", Route{Endpoint: api.Completions}, ""},
		{"api: [chat]", Route{Endpoint: api.GetResponse}, ""},
		{"api: [completions, embeddings]", Route{Endpoint: api.Chat}, ""},
	} {
		if got := test.route.Via(targetAt(t, test.provider).Provider); got != test.want {
			t.Errorf("%+v at {%s}: got %q, want %q", test.route, test.provider, got, test.want)
		}
	}
}

func TestSizeFollowsTheAPIThatIsCalled(t *testing.T) {
	asked := Size{Input: 10, InputMax: 100, Output: 1, Choices: 1, Terms: Terms{
		Service: Service{Tier: "priority", Region: "us"}, MarksCache: true, Compacts: true, DearerImages: 5000,
	}}
	const inputMax = 100 + 5000 + maxAddedTokens
	type facts struct {
		input, output int64
		multiplier    policy.Multiplier
		marksCache    bool
	}
	for _, test := range []struct {
		from     api.Endpoint
		provider string
		want     facts
	}{
		{api.Messages, "api: [messages]", facts{2 * 100, 2, 6 * policy.Unchanged, true}},
		{api.Messages, "api: [chat]", facts{inputMax, 1, policy.Unchanged, false}},
		{api.Chat, "api: [responses]", facts{inputMax, minResponsesCap, 2 * policy.Unchanged, false}},
		{api.Chat, "api: [messages]", facts{inputMax, 1, policy.Unchanged, true}},
	} {
		target := targetAt(t, test.provider)
		size := asked.At(Route{Endpoint: test.from}, target)
		hold := size.Hold(target)
		if got := (facts{hold.InputTokens, hold.OutputTokens, hold.Multiplier, size.MarksCache}); got != test.want {
			t.Errorf("%s at {%s}: got %+v, want %+v", test.from, test.provider, got, test.want)
		}
	}
}

func TestTheCapThatMessagesDemandsCountsWhereCapsDo(t *testing.T) {
	target := targetAt(t, "api: [messages], counts_max_tokens: true, tpm: 11000")
	size := Size{Input: 1000, Choices: 1}.At(Route{Endpoint: api.Chat}, target)
	if size.Output != 9000 || !size.Fits(target) {
		t.Errorf("got a cap of %d, want 9000, which fits in a minute", size.Output)
	}
}
