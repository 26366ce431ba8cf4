package sdk

import (
	"slices"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const mixedPolicy = `
providers:
  chat:      {url: "${PROVIDER}", api: [chat]}
  responses: {url: "${PROVIDER}", api: [responses]}
  messages:  {url: "${PROVIDER}", api: [messages]}
  openai:    {url: "${PROVIDER}", kind: openai}
  anthropic: {url: "${PROVIDER}", kind: anthropic}
  gemini:    {url: "${PROVIDER}", kind: gemini}
  deepseek:  {url: "${PROVIDER}", kind: deepseek, api: [chat]}
models:
  chat:      {provider: chat}
  responses: {provider: responses}
  messages:  {provider: messages}
  gpt:       {provider: openai, fallback: [claude, gemini, deepseek]}
  claude:    {provider: anthropic}
  gemini:    {provider: gemini}
  deepseek:  {provider: deepseek}
keys: [{name: team, key: ` + key + `, tier: open}]
retry: {attempts: 1}
breaker: {failures: 1000}
`

// A turn is an answer as an SDK understood it.
type turn struct {
	text, tool, arguments, stop string
	input, output               int64
}

// An agent asks about the weather in one API. Each call is a turn, and gives the result of the last turn's tool call.
type agent func(t *testing.T, model string, stream bool) turn

var agents = map[string]struct {
	start              func(*gateway) agent
	forTool, forAnswer string // why a turn stops
}{
	"chat":      {chatAgent, "tool_calls", "stop"},
	"responses": {responsesAgent, "completed", "completed"},
	"messages":  {messagesAgent, "tool_use", "end_turn"},
}

var weatherSchema = map[string]any{"type": "object", "properties": map[string]any{"city": map[string]any{"type": "string"}}, "required": []string{"city"}}

func chatAgent(g *gateway) agent {
	params := chatParams("")
	params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather", Parameters: weatherSchema}))
	return func(t *testing.T, model string, stream bool) turn {
		var answer *openai.ChatCompletion
		var err error
		params.Model = model
		if stream {
			params.StreamOptions.IncludeUsage = openai.Bool(true)
			answer, err = accumulateChat(g.openai.Chat.Completions.NewStreaming(t.Context(), params))
		} else {
			answer, err = g.openai.Chat.Completions.New(t.Context(), params)
		}
		must(t, err)
		choice := answer.Choices[0]
		got := turn{text: choice.Message.Content, stop: choice.FinishReason, input: answer.Usage.PromptTokens, output: answer.Usage.CompletionTokens}
		params.Messages = append(params.Messages, choice.Message.ToParam())
		for _, call := range choice.Message.ToolCalls {
			got.tool, got.arguments = call.Function.Name, call.Function.Arguments
			params.Messages = append(params.Messages, openai.ToolMessage("sunny", call.ID))
		}
		return got
	}
}

func responsesAgent(g *gateway) agent {
	params := responses.ResponseNewParams{Store: openai.Bool(false), Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction("weather", weatherSchema, false)}}
	input := &params.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage("hi", responses.EasyInputMessageRoleUser))
	return func(t *testing.T, model string, stream bool) turn {
		answer := new(responses.Response)
		var err error
		params.Model = model
		if stream {
			events := g.openai.Responses.NewStreaming(t.Context(), params)
			defer events.Close()
			for events.Next() {
				*answer = events.Current().Response
			}
			err = events.Err()
		} else {
			answer, err = g.openai.Responses.New(t.Context(), params)
		}
		must(t, err)
		got := turn{text: answer.OutputText(), stop: string(answer.Status), input: answer.Usage.InputTokens, output: answer.Usage.OutputTokens}
		for _, item := range answer.Output {
			if call := item.AsFunctionCall(); item.Type == "function_call" {
				got.tool, got.arguments = call.Name, call.Arguments
				result := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
				result.Output.OfString = openai.String("sunny")
				*input = append(*input, responses.ResponseInputItemUnionParam{OfFunctionCall: new(call.ToParam())}, responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &result})
			}
		}
		return got
	}
}

func messagesAgent(g *gateway) agent {
	params := messageParams("")
	schema := anthropic.ToolInputSchemaParam{Properties: weatherSchema["properties"], Required: []string{"city"}}
	params.Tools = append(params.Tools, anthropic.ToolUnionParamOfTool(schema, "weather"))
	return func(t *testing.T, model string, stream bool) turn {
		var answer *anthropic.Message
		var err error
		params.Model = model
		if stream {
			answer, err = accumulateMessage(g.anthropic.Messages.NewStreaming(t.Context(), params))
		} else {
			answer, err = g.anthropic.Messages.New(t.Context(), params)
		}
		must(t, err)
		got := turn{stop: string(answer.StopReason), input: answer.Usage.InputTokens, output: answer.Usage.OutputTokens}
		params.Messages = append(params.Messages, answer.ToParam())
		for _, block := range answer.Content {
			got.text += block.Text
			if block.Type == "tool_use" {
				got.tool, got.arguments = block.Name, string(block.Input)
				params.Messages = append(params.Messages, anthropic.NewUserMessage(anthropic.NewToolResultBlock(block.ID, "sunny", false)))
			}
		}
		return got
	}
}

// forEachAgent runs a task of two turns in each API, plain and streamed, for each case. prepare returns a turn's model.
func forEachAgent(t *testing.T, g *gateway, cases []string, prepare func(testCase string, turn int) (model string)) {
	for name, a := range agents {
		for _, testCase := range cases {
			for mode, stream := range map[string]bool{"plain": false, "streamed": true} {
				t.Run(name+"/"+testCase+"/"+mode, func(t *testing.T) {
					ask := a.start(g)
					equal(t, "first turn", ask(t, prepare(testCase, 0), stream), turn{tool: "weather", arguments: weatherArguments, stop: a.forTool, input: 7, output: 2})
					equal(t, "second turn", ask(t, prepare(testCase, 1), stream), turn{text: g.provider.Text(), stop: a.forAnswer, input: 7, output: 12})
				})
			}
		}
	}
}

func startMixed(t *testing.T) *gateway {
	provider, url := nodetest.Provider(t, simulator.Config{Tool: "weather", InputTokens: 7})
	g := &gateway{Node: nodetest.Start(t, nodetest.Policy(t, mixedPolicy, url)), provider: provider}
	g.useKey(key)
	return g
}

func TestEachSDKReachesEachAPI(t *testing.T) {
	t.Parallel()
	forEachAgent(t, startMixed(t), []string{"chat", "responses", "messages"}, func(model string, _ int) string { return model })
}

// The first turn is answered by one model of the chain, and the second by the next, or by the first again after the last.
func TestAChainOfFourProvidersServesEachSDK(t *testing.T) {
	t.Parallel()
	g, chain := startMixed(t), []string{"gpt", "claude", "gemini", "deepseek"}
	forEachAgent(t, g, chain, func(first string, turn int) string {
		var faults []simulator.Fault
		for i, model := range chain {
			if i != (slices.Index(chain, first)+turn)%len(chain) {
				faults = append(faults, simulator.Fault{Kind: simulator.Unavailable, Model: model})
			}
		}
		g.provider.SetFaults(faults...)
		return "gpt"
	})
}
