package sdk

import (
	"context"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
)

func messageParams(model string) anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: model, MaxTokens: 100,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))},
	}
}

func accumulateMessage(stream *ssestream.Stream[anthropic.MessageStreamEventUnion]) (*anthropic.Message, error) {
	defer stream.Close()
	var whole anthropic.Message
	for stream.Next() {
		if err := whole.Accumulate(stream.Current()); err != nil {
			return nil, err
		}
	}
	return &whole, stream.Err()
}

func TestAnthropic(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	messages := &g.anthropic.Messages

	for mode, complete := range map[string]func(context.Context, anthropic.MessageNewParams) (*anthropic.Message, error){
		"plain": func(ctx context.Context, params anthropic.MessageNewParams) (*anthropic.Message, error) {
			return messages.New(ctx, params)
		},
		"streamed": func(ctx context.Context, params anthropic.MessageNewParams) (*anthropic.Message, error) {
			return accumulateMessage(messages.NewStreaming(ctx, params))
		},
	} {
		t.Run("messages with a tool, "+mode, func(t *testing.T) {
			params := messageParams("m")
			params.Tools = append(params.Tools, anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Required: []string{"city"}}, "weather"))
			asked, err := complete(t.Context(), params)
			must(t, err)
			call := asked.Content[0]
			equal(t, "tool call", []string{call.Name, string(call.Input)}, []string{"weather", weatherArguments})

			params.Messages = append(params.Messages, asked.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(call.ID, "sunny", false)))
			answer, err := complete(t.Context(), params)
			must(t, err)
			equal(t, "text", answer.Content[0].Text, g.provider.Text())
			equal(t, "tokens", []int64{answer.Usage.InputTokens, answer.Usage.OutputTokens}, []int64{7, 12})
		})
	}

	t.Run("count_tokens", func(t *testing.T) {
		count, err := messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "m", Messages: messageParams("m").Messages})
		must(t, err)
		equal(t, "tokens", count.InputTokens, 7)
	})

	t.Run("models", func(t *testing.T) {
		var names []string
		models := g.anthropic.Models.ListAutoPaging(t.Context(), anthropic.ModelListParams{})
		for models.Next() {
			names = append(names, models.Current().ID)
		}
		must(t, models.Err())
		equal(t, "names", names, []string{"m", "org/resumes"})
	})
}
