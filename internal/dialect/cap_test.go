package dialect

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestProviderGetsTheSmallestCapInAFieldThatItObeys(t *testing.T) {
	const old, current = providerkind.MaxTokens, providerkind.MaxCompletionTokens
	prompts := map[api.Endpoint]string{
		api.Chat: `{"messages":[]`, api.Messages: `{"messages":[]`, api.Responses: `{"input":""`, api.Completions: `{"prompt":""`,
	}
	for name, c := range map[string]struct {
		endpoint    api.Endpoint
		asked, want string
		tier        int64
		rule        CapRule
		held        int64
	}{
		"no cap":             {api.Chat, ``, ``, 0, CapRule{MaxOutput: 50, Field: old}, 50},
		"-1":                 {api.Chat, `,"max_tokens":-1`, ``, 0, CapRule{MaxOutput: 50}, 50},
		"-1 in a tier":       {api.Chat, `,"max_tokens":-1`, `,"max_tokens":10`, 10, CapRule{}, 10},
		"-1 on Messages":     {api.Messages, `,"max_tokens":-1`, `,"max_tokens":50`, 0, CapRule{MaxOutput: 50}, 50},
		"0 on Messages":      {api.Messages, `,"max_tokens":0`, `,"max_tokens":0`, 10, CapRule{MaxOutput: 5}, 1},
		"tier above model":   {api.Chat, ``, `,"max_completion_tokens":50`, 90, CapRule{MaxOutput: 50, Field: current}, 50},
		"caller above model": {api.Responses, `,"max_output_tokens":90`, `,"max_output_tokens":50`, 0, CapRule{MaxOutput: 50}, 50},
		"ignored name":       {api.Chat, `,"max_completion_tokens":7`, `,"max_tokens":7`, 0, CapRule{Field: old}, 7},
		"both names":         {api.Chat, `,"max_tokens":9,"max_completion_tokens":7`, `,"max_tokens":7`, 0, CapRule{Field: old}, 9},
		"drop beats kind":    {api.Chat, `,"max_tokens":7`, `,"max_tokens":7`, 0, CapRule{Field: current, Drop: []string{current}}, 7},
		"only one name":      {api.Completions, `,"max_tokens":7`, `,"max_tokens":7`, 0, CapRule{Field: current}, 7},
		"n_predict":          {api.Chat, `,"n_predict":300`, `,"n_predict":10,"max_tokens":10`, 10, CapRule{}, 10},
		"endless n_predict":  {api.Completions, `,"max_tokens":5,"n_predict":-1`, `,"max_tokens":5`, 10, CapRule{}, 5},
		"drop under a tier":  {api.Responses, ``, `,"max_output_tokens":10`, 10, CapRule{Drop: []string{"max_output_tokens"}, Binding: true}, 10},
		"drop otherwise":     {api.Responses, `,"max_output_tokens":9`, ``, 0, CapRule{Drop: []string{"max_output_tokens"}}, 9},
		"thinking": {api.Chat, `,"thinking":{"budget_tokens":8000}`, `,"thinking":{"budget_tokens":2000},"max_tokens":4000`,
			4000, CapRule{}, 4000},
		"reasoning": {api.Chat, `,"max_tokens":900,"reasoning":{"max_tokens":800}`, `,"max_tokens":100,"reasoning":{"max_tokens":50}`,
			0, CapRule{MaxOutput: 100}, 100},
		"thinking beside a small cap": {api.Chat, `,"max_tokens":10,"thinking_budget":9000`, `,"max_tokens":10,"thinking_budget":5`,
			100, CapRule{}, 10},
	} {
		r := CapOutput(c.endpoint, mustRead(t, c.endpoint, prompts[c.endpoint]+c.asked+"}"), c.tier)
		c.rule.Asked = r.Size.Output
		if sent, want := string(FitCap(c.endpoint, r.Body, c.rule)), prompts[c.endpoint]+c.want+"}"; sent != want {
			t.Errorf("%s: sent %s, want %s", name, sent, want)
		}
		if held := r.Size.MaxOutput(&policy.Target{MaxOutput: c.rule.MaxOutput}); held != c.held {
			t.Errorf("%s: held %d tokens, want %d", name, held, c.held)
		}
	}
}

func TestSizeCountsEveryPieceOfWork(t *testing.T) {
	for body, want := range map[string]int64{
		`{"prompt":"a"}`: 1, `{"prompt":[1,2,3],"n":2}`: 2, `{"prompt":["a","b"],"n":2,"best_of":5}`: 10, `{"prompt":[[1],[2],[3]]}`: 3,
	} {
		if got := mustRead(t, api.Completions, body).Size.Choices; got != want {
			t.Errorf("%s: %d choices, want %d", body, got, want)
		}
	}
	size := mustRead(t, api.Rerank, `{"query":"`+strings.Repeat("the ", 100)+`","documents":["a","b","c","d"]}`).Size
	if size.Input != 401 || size.InputMax < 1604 || size != (work.Size{Input: size.Input, InputMax: size.InputMax}) {
		t.Errorf("a query of 100 tokens with four documents has size %+v", size)
	}
}
