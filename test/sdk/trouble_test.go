package sdk

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/simulator"
)

// A streamer starts a stream, and returns once the headers have come. Then read gives its text.
type streamer func(ctx context.Context, g *gateway, model string) (read func() (string, error))

var streamers = map[string]streamer{
	"chat": func(ctx context.Context, g *gateway, model string) func() (string, error) {
		stream := g.openai.Chat.Completions.NewStreaming(ctx, chatParams(model))
		return func() (string, error) {
			whole, err := accumulateChat(stream)
			if err != nil {
				return "", err
			}
			return whole.Choices[0].Message.Content, nil
		}
	},
	"responses": func(ctx context.Context, g *gateway, model string) func() (string, error) {
		stream := g.openai.Responses.NewStreaming(ctx, responseParams(model))
		return func() (string, error) { return accumulateResponse(stream) }
	},
	"messages": func(ctx context.Context, g *gateway, model string) func() (string, error) {
		stream := g.anthropic.Messages.NewStreaming(ctx, messageParams(model))
		return func() (string, error) {
			whole, err := accumulateMessage(stream)
			if err != nil {
				return "", err
			}
			return whole.Content[0].Text, nil
		}
	},
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("want an error that says %q, got %v", says, err)
	}
}

func TestStreamThatQueuesPastKeepalive(t *testing.T) {
	t.Parallel()
	g := start(t, "queue: {keepalive: 50ms}")
	// While the model is paused, only a keep-alive can bring the headers.
	queue := func(t *testing.T, open streamer) (string, error) {
		must(t, g.Control.Pause(t.Context(), work.Selector{Model: "m"}))
		before := g.provider.Stats().Received
		read := open(t.Context(), g, "m")
		equal(t, "calls while paused", g.provider.Stats().Received, before)
		must(t, g.Control.Resume(t.Context(), work.Selector{Model: "m"}))
		return read()
	}
	for name, open := range streamers {
		t.Run(name, func(t *testing.T) {
			g.provider.SetFaults()
			text, err := queue(t, open)
			must(t, err)
			equal(t, "text", text, g.provider.Text())

			g.provider.SetFaults(simulator.Fault{Kind: simulator.Unavailable})
			_, err = queue(t, open)
			wantError(t, err, "Every model failed")

			g.provider.SetFaults(simulator.Fault{Kind: simulator.ContentFilter})
			_, err = queue(t, open)
			wantError(t, err, "content filter")
		})
	}
}

func TestCutStream(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	cut := simulator.Fault{Kind: simulator.Cut, After: 3, Times: 1}
	for name, open := range streamers {
		t.Run(name+" raises", func(t *testing.T) {
			g.provider.SetFaults(cut)
			_, err := open(t.Context(), g, "m")()
			wantError(t, err, "broke off")
		})
	}
	for _, name := range []string{"chat", "messages"} {
		t.Run(name+" is continued", func(t *testing.T) {
			g.provider.SetFaults(cut)
			text, err := streamers[name](t.Context(), g, "org/resumes")()
			must(t, err)
			equal(t, "text", text, g.provider.Text())
		})
	}
}

func TestErrorsParseAndAreNotRetried(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	for _, c := range []struct {
		name, key, model    string
		fault               simulator.Kind
		paused              bool
		status              int
		code, anthropicType string
		calls               int64 // to the provider
	}{
		{"wrong key", "wrong", "m", "", false, http.StatusUnauthorized, "invalid_api_key", "authentication_error", 0},
		{"unknown model", key, "other", "", false, http.StatusNotFound, "model_not_found", "not_found_error", 0},
		{"the provider's refusal", key, "m", simulator.ContextTooLong, false, http.StatusBadRequest, "context_length_exceeded", "invalid_request_error", 1},
		{"provider out of credit", key, "m", simulator.OutOfCredit, false, http.StatusBadGateway, "provider_unavailable", "api_error", 1},
		{"provider down", key, "m", simulator.Unavailable, false, http.StatusBadGateway, "provider_unavailable", "api_error", 2},
		{"queued too long", key, "m", "", true, http.StatusServiceUnavailable, "queue_timeout", "overloaded_error", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := g
			if c.paused {
				g = start(t, "queue: {max_wait: 300ms}")
				must(t, g.Control.Pause(t.Context(), work.Selector{Model: c.model}))
			}
			g.useKey(c.key)
			g.provider.SetFaults(simulator.Fault{Kind: c.fault})
			before := g.provider.Stats().Received
			check := func(sdk string, status int, last *http.Request) {
				equal(t, sdk+" status", status, c.status)
				equal(t, sdk+" retries", last.Header.Get("X-Stainless-Retry-Count"), "0")
				equal(t, sdk+" calls", g.provider.Stats().Received-before, c.calls)
				before += c.calls
			}

			_, err := g.openai.Chat.Completions.New(t.Context(), chatParams(c.model))
			fromOpenAI := as[*openai.Error](t, err)
			check("OpenAI's", fromOpenAI.StatusCode, fromOpenAI.Response.Request)
			equal(t, "code", fromOpenAI.Code, c.code)

			_, err = g.anthropic.Messages.New(t.Context(), messageParams(c.model))
			fromAnthropic := as[*anthropic.Error](t, err)
			check("Anthropic's", fromAnthropic.StatusCode, fromAnthropic.Response.Request)
			equal(t, "type", string(fromAnthropic.Type()), c.anthropicType)
		})
	}
}

// An empty bucket is the one refusal that is worth an SDK's retry.
func TestSDKWaitsOutAnEmptyBucket(t *testing.T) {
	t.Parallel()
	g := start(t, "tiers: {vip: {burst: 1, rate: 1}}")
	for range 2 {
		_, err := g.openai.Chat.Completions.New(t.Context(), chatParams("m"))
		must(t, err)
	}
	_, err := g.anthropic.Messages.New(t.Context(), messageParams("m"))
	must(t, err)
	equal(t, "calls", g.provider.Stats().Received, 3)
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("want the SDK's %T, got %v", typed, err)
	}
	return typed
}
