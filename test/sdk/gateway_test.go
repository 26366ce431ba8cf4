package sdk

import (
	"reflect"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	key = "the-key-of-the-caller"

	basePolicy = `
providers: {sim: {url: "${PROVIDER}", api: [chat, embeddings, responses, messages]}}
models:
  m: {provider: sim}
  org/resumes: {provider: sim, prefill: true}
keys: [{name: team, key: ` + key + `, tier: vip}]
retry: {attempts: 2, base: 10ms, max: 50ms}
breaker: {failures: 1000}
`

	// What the simulated provider makes of a tool that requires a city.
	weatherArguments = `{"city":"a simulated argument"}`
)

// gateway is a whole Sluice in front of a simulated provider, and both SDKs pointed at it.
type gateway struct {
	*node.Node

	provider  *simulator.Simulator
	openai    openai.Client
	anthropic anthropic.Client
}

func start(t *testing.T, morePolicy string) *gateway {
	provider, url := nodetest.Provider(t, simulator.Config{Tool: "weather", InputTokens: 7})
	g := &gateway{Node: nodetest.Start(t, nodetest.Policy(t, basePolicy+morePolicy, url)), provider: provider}
	g.useKey(key)
	return g
}

func (g *gateway) useKey(key string) {
	g.openai = openai.NewClient(openaioption.WithBaseURL(g.APIURL+"/v1"), openaioption.WithAPIKey(key))
	g.anthropic = anthropic.NewClient(anthropicoption.WithBaseURL(g.APIURL), anthropicoption.WithAPIKey(key))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
