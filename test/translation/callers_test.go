package translation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

// A turn is an answer as an official SDK read it.
type turn struct {
	replay []json.RawMessage // what the caller adds to its history
	text   string
	calls  []call
}

type call struct{ id, name, arguments string }

// An api is how a caller of one API holds a conversation.
type api struct {
	request string // with places for the model, the history and further fields
	ask     func(ctx context.Context, url string, body []byte, stream bool) (turn, error)
	results func(calls []call) []json.RawMessage
}

const (
	// The tool's name is as long as those of MCP servers, which is over what OpenAI takes. Only Messages callers can have it.
	longTool = "mcp__weather_service_of_the_national_meteorological_office__current_conditions"
	schema   = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
)

func raw(format string, args ...any) json.RawMessage { return fmt.Appendf(nil, format, args...) }

func resultOf(c call) string { return "result for " + c.arguments }

func eachResult(format string) func([]call) []json.RawMessage {
	return func(calls []call) (results []json.RawMessage) {
		for _, c := range calls {
			results = append(results, raw(format, c.id, resultOf(c)))
		}
		return results
	}
}

var chatAPI = api{
	request: `{"model":%q,"messages":%s,"tools":[{"type":"function","function":{"name":"weather","parameters":` + schema + `}}],%s}`,
	results: eachResult(`{"role":"tool","tool_call_id":%q,"content":%q}`),
	ask:     askChat,
}

// askChat replays a plain answer with every field that it came with, and a stream with only those that the SDK knows.
func askChat(ctx context.Context, url string, body []byte, stream bool) (got turn, err error) {
	client := openAI(url, body)
	var message openai.ChatCompletionMessage
	var replay []byte
	if stream {
		var whole openai.ChatCompletionAccumulator
		events := client.Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{})
		defer events.Close()
		for events.Next() {
			whole.AddChunk(events.Current())
		}
		if events.Err() != nil || len(whole.Choices) == 0 {
			return got, errors.Join(errors.New("no answer"), events.Err())
		}
		message = whole.Choices[0].Message
		replay, err = json.Marshal(message.ToParam())
	} else {
		whole, err := client.Chat.Completions.New(ctx, openai.ChatCompletionNewParams{})
		if err != nil {
			return got, err
		}
		message = whole.Choices[0].Message
		replay = []byte(message.RawJSON())
	}
	got = turn{replay: []json.RawMessage{replay}, text: message.Content}
	for _, c := range message.ToolCalls {
		got.calls = append(got.calls, call{c.ID, c.Function.Name, c.Function.Arguments})
	}
	return got, err
}

// explain adds the body of an error, which OpenAI's SDK leaves out of its text.
func explain(err error) error {
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return fmt.Errorf("%w: %s", err, refusal.RawJSON())
	}
	return err
}

func openAI(url string, body []byte) openai.Client {
	return openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey("any"), option.WithMaxRetries(0), option.WithRequestBody("application/json", body))
}

var responsesAPI = api{
	request: `{"model":%q,"input":%s,"tools":[{"type":"function","name":"weather","parameters":` + schema + `}],%s}`,
	results: eachResult(`{"type":"function_call_output","call_id":%q,"output":%q}`),
	ask:     askResponses,
}

// askResponses takes a stream's items as each is done, as Codex does.
func askResponses(ctx context.Context, url string, body []byte, stream bool) (got turn, err error) {
	client := openAI(url, body)
	whole := new(responses.Response)
	if stream {
		events := client.Responses.NewStreaming(ctx, responses.ResponseNewParams{})
		defer events.Close()
		for events.Next() {
			if event := events.Current(); event.Type == "response.output_item.done" {
				whole.Output = append(whole.Output, event.Item)
			}
		}
		err = events.Err()
	} else {
		whole, err = client.Responses.New(ctx, responses.ResponseNewParams{})
	}
	if err != nil {
		return got, err
	}
	got.text = whole.OutputText()
	for _, item := range whole.Output {
		got.replay = append(got.replay, raw("%s", item.RawJSON()))
		if item.Type == "function_call" {
			c := item.AsFunctionCall()
			got.calls = append(got.calls, call{c.CallID, c.Name, c.Arguments})
		}
	}
	return got, nil
}

var messagesAPI = api{
	request: `{"model":%q,"max_tokens":8000,"messages":%s,"tools":[{"name":"` + longTool + `","input_schema":` + schema + `}],%s}`,
	results: func(calls []call) []json.RawMessage {
		blocks := eachResult(`{"type":"tool_result","tool_use_id":%q,"content":%q}`)(calls)
		return []json.RawMessage{raw(`{"role":"user","content":%s}`, array(blocks))}
	},
	ask: askMessages,
}

func askMessages(ctx context.Context, url string, body []byte, stream bool) (got turn, err error) {
	client := anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("any"), anthropicoption.WithMaxRetries(0),
		anthropicoption.WithRequestBody("application/json", body))
	whole := new(anthropic.Message)
	if stream {
		events := client.Messages.NewStreaming(ctx, anthropic.MessageNewParams{})
		defer events.Close()
		for err == nil && events.Next() {
			err = whole.Accumulate(events.Current())
		}
		err = errors.Join(err, events.Err())
	} else {
		whole, err = client.Messages.New(ctx, anthropic.MessageNewParams{})
	}
	if err != nil {
		return got, err
	}
	for _, block := range whole.Content {
		got.text += block.Text
		if block.Type == "tool_use" {
			got.calls = append(got.calls, call{block.ID, block.Name, string(block.Input)})
		}
	}
	replay, err := json.Marshal(whole.ToParam())
	got.replay = []json.RawMessage{replay}
	return got, err
}

func array(items []json.RawMessage) []byte {
	joined, _ := json.Marshal(items) // each is valid JSON
	return joined
}
