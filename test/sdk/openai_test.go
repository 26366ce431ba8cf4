package sdk

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"
)

func chatParams(model string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
}

func responseParams(model string) responses.ResponseNewParams {
	return responses.ResponseNewParams{Model: model, Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}}
}

func accumulateChat(stream *ssestream.Stream[openai.ChatCompletionChunk]) (*openai.ChatCompletion, error) {
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		if !whole.AddChunk(stream.Current()) {
			return nil, fmt.Errorf("the accumulator refused %s", stream.Current().RawJSON())
		}
	}
	return &whole.ChatCompletion, stream.Err()
}

// accumulateResponse is as strict as the stream helpers of the Node and Python SDKs.
func accumulateResponse(stream *ssestream.Stream[responses.ResponseStreamEventUnion]) (text string, err error) {
	defer stream.Close()
	for first := true; stream.Next(); first = false {
		if first && stream.Current().Type != "response.created" {
			return "", errors.New("the first event is " + stream.Current().Type)
		}
		text += stream.Current().Delta
	}
	return text, stream.Err()
}

func TestOpenAI(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	chat := &g.openai.Chat.Completions

	for mode, complete := range map[string]func(context.Context, openai.ChatCompletionNewParams) (*openai.ChatCompletion, error){
		"plain": func(ctx context.Context, params openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
			return chat.New(ctx, params)
		},
		"streamed": func(ctx context.Context, params openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
			params.StreamOptions.IncludeUsage = openai.Bool(true)
			return accumulateChat(chat.NewStreaming(ctx, params))
		},
	} {
		t.Run("chat with a tool, "+mode, func(t *testing.T) {
			params := chatParams("m")
			params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
				Name: "weather", Parameters: openai.FunctionParameters{"type": "object", "required": []string{"city"}},
			}))
			asked, err := complete(t.Context(), params)
			must(t, err)
			call := asked.Choices[0].Message.ToolCalls[0]
			equal(t, "tool call", []string{call.Function.Name, call.Function.Arguments}, []string{"weather", weatherArguments})

			params.Messages = append(params.Messages, asked.Choices[0].Message.ToParam(), openai.ToolMessage("sunny", call.ID))
			answer, err := complete(t.Context(), params)
			must(t, err)
			equal(t, "text", answer.Choices[0].Message.Content, g.provider.Text())
			equal(t, "tokens", answer.Usage.TotalTokens, 7+12)
		})
	}

	t.Run("responses", func(t *testing.T) {
		answer, err := g.openai.Responses.New(t.Context(), responseParams("m"))
		must(t, err)
		equal(t, "plain", answer.OutputText(), g.provider.Text())
		text, err := accumulateResponse(g.openai.Responses.NewStreaming(t.Context(), responseParams("m")))
		must(t, err)
		equal(t, "streamed", text, g.provider.Text())
	})

	t.Run("embeddings", func(t *testing.T) {
		answer, err := g.openai.Embeddings.New(t.Context(), openai.EmbeddingNewParams{
			Model: "m", Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b"}}, Dimensions: openai.Int(4),
		})
		must(t, err)
		equal(t, "vectors and dimensions", []int{len(answer.Data), len(answer.Data[0].Embedding)}, []int{2, 4})
	})

	t.Run("models", func(t *testing.T) {
		page, err := g.openai.Models.List(t.Context())
		must(t, err)
		var names []string
		for _, listed := range page.Data {
			model, err := g.openai.Models.Get(t.Context(), listed.ID)
			must(t, err)
			names = append(names, model.ID)
		}
		equal(t, "names", names, []string{"m", "org/resumes"})
	})
}
