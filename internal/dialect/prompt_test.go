package dialect

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
)

func TestSettingAPromptAsideChangesNoEdit(t *testing.T) {
	text := `"` + strings.Repeat(`say \"messages\":[], \"max_tokens\":5 é`, minBytesToSplit) + `"`
	list := `[{"role":"user","max_tokens":7,"content":` + text + `}]`
	for _, c := range []struct {
		endpoint api.Endpoint
		body     string
	}{
		{api.Chat, `{"model":"a","messages":` + list + `}`},
		{api.Chat, ` { "metadata":{"messages":[]}, "messages" : ` + list + ` , "max_tokens":900, "seed":1, "model":"a" } `},
		{api.Chat, `{"messages":` + list + `,"model":"upstream","max_tokens":10}`},
		{api.Messages, `{"max_tokens":9000,"messages":` + list + `,"thinking":{"budget_tokens":8000}}`},
		{api.Responses, `{"input":` + text + `,"model":"a"}`},
		{api.Responses, `{"instructions":` + text + `,"previous_response_id":"r"}`},
	} {
		for _, drop := range [][]string{nil, {"seed"}, {"messages", "input"}} {
			edit := func(body []byte) ([]byte, error) {
				return FitCap(c.endpoint, Address(c.endpoint, body, "upstream", drop), CapRule{Default: 100}), nil
			}
			want, _ := edit([]byte(c.body))
			got, err := EditSettings(c.endpoint, []byte(c.body), edit)
			if err != nil || string(got) != string(want) {
				t.Errorf("%.60s without %v: got %.100s (%v), want %.100s", c.body, drop, got, err, want)
			}
		}
	}
}
