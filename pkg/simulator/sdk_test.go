package simulator_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

const (
	weatherSchema    = `{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer"},"unit":{"enum":["C","F"]}},"required":["city","days","unit"]}`
	weatherArguments = `{"city":"a simulated argument","days":1,"unit":"C"}`
)

func (p provider) openAI() *openai.Client {
	client := openai.NewClient(option.WithBaseURL(p.server.URL+"/v1"), option.WithAPIKey("secret"), option.WithHTTPClient(p.server.Client()))
	return &client
}

func TestChatThroughTheSDK(t *testing.T) {
	p := start(t, simulator.Config{Key: "secret", Text: `a "quoted" สวัสดี`})
	params := openai.ChatCompletionNewParams{Model: "m", N: openai.Int(2), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
	both := func(options ...option.RequestOption) []openai.ChatCompletion {
		plain, err := p.openAI().Chat.Completions.New(t.Context(), params, options...)
		must(t, err)
		stream := p.openAI().Chat.Completions.NewStreaming(t.Context(), params, append(options, option.WithJSONSet("stream_options.include_usage", true))...)
		var streamed openai.ChatCompletionAccumulator
		for stream.Next() {
			equal(t, "chunk accepted", streamed.AddChunk(stream.Current()), true)
		}
		must(t, stream.Err())
		return []openai.ChatCompletion{*plain, streamed.ChatCompletion}
	}
	for _, got := range both() {
		equal(t, "second choice", got.Choices[1].Message.Content, `a "quoted" สวัสดี`)
		equal(t, "output tokens", got.Usage.CompletionTokens, 6)
	}
	for _, got := range both(option.WithJSONSet("max_completion_tokens", 1)) {
		equal(t, "capped", []string{got.Choices[0].Message.Content, got.Choices[0].FinishReason}, []string{"a", "length"})
	}
	tools := json.RawMessage(`[{"type":"function","function":{"name":"weather","parameters":` + weatherSchema + `}}]`)
	for _, got := range both(option.WithJSONSet("tools", tools), option.WithJSONSet("tool_choice", "required")) {
		call := got.Choices[0].Message.ToolCalls[0].Function
		equal(t, "tool call", []string{call.Name, call.Arguments, got.Choices[0].FinishReason}, []string{"weather", weatherArguments, "tool_calls"})
	}
}

func TestResponsesThroughTheSDK(t *testing.T) {
	p := start(t, simulator.Config{Tool: "weather"})
	params := responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}}
	streamed := func(options ...option.RequestOption) (deltas string, last responses.ResponseStreamEventUnion) {
		stream := p.openAI().Responses.NewStreaming(t.Context(), params, options...)
		for n := int64(0); stream.Next(); n++ {
			last = stream.Current()
			equal(t, "sequence number", last.SequenceNumber, n)
			deltas += last.Delta
		}
		must(t, stream.Err())
		return deltas, last
	}
	plain, err := p.openAI().Responses.New(t.Context(), params)
	must(t, err)
	deltas, last := streamed()
	equal(t, "texts", []string{plain.OutputText(), deltas, last.Response.OutputText()}, []string{p.Text(), p.Text(), p.Text()})
	equal(t, "output tokens", last.Response.Usage.OutputTokens, 12)

	deltas, last = streamed(option.WithJSONSet("tools", json.RawMessage(`[{"type":"web_search"},{"type":"function","name":"weather","parameters":`+weatherSchema+`}]`)))
	equal(t, "arguments", []string{deltas, last.Response.Output[0].AsFunctionCall().Arguments}, []string{weatherArguments, weatherArguments})

	_, last = streamed(option.WithJSONSet("max_output_tokens", 2))
	equal(t, "last event", last.Type, "response.incomplete")
}

func TestMessagesThroughTheSDK(t *testing.T) {
	p := start(t, simulator.Config{Key: "secret"})
	client := anthropic.NewClient(anthropicoption.WithBaseURL(p.server.URL), anthropicoption.WithAPIKey("secret"), anthropicoption.WithHTTPClient(p.server.Client()))
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}}
	both := func(options ...anthropicoption.RequestOption) []anthropic.Message {
		plain, err := client.Messages.New(t.Context(), params, options...)
		must(t, err)
		var streamed anthropic.Message
		stream := client.Messages.NewStreaming(t.Context(), params, options...)
		for stream.Next() {
			must(t, streamed.Accumulate(stream.Current()))
		}
		must(t, stream.Err())
		return []anthropic.Message{*plain, streamed}
	}
	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "m", Messages: params.Messages})
	must(t, err)
	for _, got := range both() {
		equal(t, "text", got.Content[0].Text, p.Text())
		equal(t, "usage", []int64{got.Usage.InputTokens, got.Usage.OutputTokens}, []int64{count.InputTokens, 12})
	}
	tools := json.RawMessage(`[{"name":"other","input_schema":{}},{"name":"weather","input_schema":` + weatherSchema + `}]`)
	for _, got := range both(anthropicoption.WithJSONSet("tools", tools), anthropicoption.WithJSONSet("tool_choice", json.RawMessage(`{"type":"tool","name":"weather"}`))) {
		equal(t, "tool call", []string{string(got.Content[0].Input), string(got.StopReason)}, []string{weatherArguments, "tool_use"})
	}
}

func TestEmbeddingsAgreeInBothEncodings(t *testing.T) {
	p := start(t, simulator.Config{})
	floats, err := p.openAI().Embeddings.New(t.Context(), openai.EmbeddingNewParams{
		Model: "m", Dimensions: openai.Int(16), Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b"}},
	})
	must(t, err)
	got := p.do(t.Context(), http.MethodPost, "/v1/embeddings", `{"model":"m","input":"b","dimensions":16,"encoding_format":"base64"}`)
	packed, err := base64.StdEncoding.DecodeString(gjson.Get(got.body, "data.0.embedding").Str)
	must(t, err)
	vector := make([]float32, 16)
	_, err = binary.Decode(packed, binary.LittleEndian, vector)
	must(t, err)
	for i, value := range vector {
		equal(t, "component", float64(value), floats.Data[1].Embedding[i])
	}
}

func TestModelsAreListed(t *testing.T) {
	page, err := start(t, simulator.Config{Models: []string{"a", "org/b"}}).openAI().Models.List(t.Context())
	must(t, err)
	equal(t, "second model", page.Data[1].ID, "org/b")
}
