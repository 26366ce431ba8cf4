package client_test

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
)

var hello = []byte(`{"model":"m","max_tokens":100,"messages":[{"role":"user","content":"hi"}]}`)

const chatDelta = "choices.0.delta.content"

func start(t *testing.T, policy string, config simulator.Config, options ...client.Option) (*client.Client, *simulator.Simulator) {
	t.Parallel()
	sim, url := nodetest.Provider(t, config)
	n := nodetest.Start(t, nodetest.Policy(t, policy, url))
	return client.New(nodetest.Dial(t, n.NATSURL, nats.CustomInboxPrefix("_INBOX_test")), options...), sim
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

func refused(t *testing.T, err error, status int, code string) (retryAfter time.Duration) {
	t.Helper()
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Status != status || refusal.Code != code {
		t.Fatalf("got %v, want %d %s", err, status, code)
	}
	return refusal.RetryAfter
}

func collect(events iter.Seq2[client.Event, error], path string) (text string, last client.Event, err error) {
	for event, err := range events {
		if err != nil {
			return text, last, err
		}
		text, last = text+gjson.GetBytes(event.Data, path).Str, event
	}
	return text, last, nil
}

func TestEveryEndpoint(t *testing.T) {
	c, sim := start(t, nodetest.OpenPolicy, simulator.Config{})
	input := []byte(`{"model":"m","input":"hi"}`)
	for _, api := range []struct {
		endpoint                client.Endpoint
		body                    []byte
		field, delta, lastEvent string
	}{
		{client.Chat, hello, "choices.0.message.content", chatDelta, ""},
		{client.Responses, input, "output.0.content.0.text", "delta", "response.completed"},
		{client.Messages, hello, "content.0.text", "delta.text", "message_stop"},
		{client.Embeddings, input, "data.0.embedding", "", ""},
		{client.CountTokens, hello, "input_tokens", "", ""},
	} {
		reply, err := c.Call(t.Context(), api.endpoint, api.body)
		must(t, err)
		equal(t, api.field, gjson.GetBytes(reply.Body, api.field).Exists(), true)
		equal(t, "info", reply.JobID != "" && reply.Model == "m" && reply.Attempts == 1, true)
		if api.delta == "" {
			continue
		}
		text, last, err := collect(c.Stream(t.Context(), api.endpoint, api.body), api.delta)
		must(t, err)
		equal(t, "stream", []string{text, last.Name, last.Model}, []string{sim.Text(), api.lastEvent, "m"})
	}
	models, err := c.Models(t.Context())
	must(t, err)
	equal(t, "models", gjson.GetBytes(models, "object").Str, "list")
	quota, err := c.Quota(t.Context())
	must(t, err)
	equal(t, "quota", gjson.ParseBytes(quota).IsObject(), true)
	usage, err := c.Usage(t.Context(), client.UsageQuery{By: "model", From: "2020-01"})
	must(t, err)
	equal(t, "usage", gjson.GetBytes(usage, "[from,rows.0.model]").Raw, `["2020-01-01","m"]`)
}

func TestSizesAboveMaxPayload(t *testing.T) {
	c, sim := start(t, nodetest.OpenPolicy, simulator.Config{Tokens: 1, TokenBytes: 2200 << 10})
	reply, err := c.Call(t.Context(), client.Chat, hello)
	must(t, err)
	equal(t, "whole reply", gjson.GetBytes(reply.Body, "choices.0.message.content").Str == sim.Text(), true)
	text, _, err := collect(c.Stream(t.Context(), client.Chat, hello), chatDelta)
	must(t, err)
	equal(t, "whole event", text == sim.Text(), true)

	_, err = c.Call(t.Context(), client.Embeddings, []byte(`{"input":"`+strings.Repeat("x", 1<<20)+`"}`))
	equal(t, "request refused", errors.Is(err, client.ErrTooLarge), true)
}

func TestFailures(t *testing.T) {
	c, sim := start(t, nodetest.OpenPolicy+`
tiers: {slow: {burst: 1, rate: 0.02, weight: 1}}
keys: [{name: shop, key: secret-key-of-the-shop, names_users: true}]
`, simulator.Config{}, client.WithKey("secret-key-of-the-shop"))

	_, err := c.Call(t.Context(), client.Chat, hello, client.WithKey("wrong"))
	refused(t, err, 401, "invalid_api_key")
	_, _, err = collect(c.Stream(t.Context(), client.Chat, []byte("{")), chatDelta)
	refused(t, err, 400, "invalid_request")

	ann := []client.Option{client.WithUser("แอน"), client.WithTier("slow"), client.WithMaxWait(time.Minute)}
	_, err = c.Call(t.Context(), client.Chat, hello, ann...)
	must(t, err)
	_, err = c.Call(t.Context(), client.Chat, hello, ann...)
	equal(t, "told to wait", refused(t, err, 429, "rate_limit_exceeded") > 0, true)

	sim.SetFaults(simulator.Fault{Kind: simulator.ContentFilter, Times: 1}, simulator.Fault{Kind: simulator.Cut, After: 2, Times: 1})
	_, err = c.Call(t.Context(), client.Chat, hello)
	refused(t, err, 400, "content_filter")
	text, _, err := collect(c.Stream(t.Context(), client.Chat, hello), chatDelta)
	refused(t, err, 502, "provider_unavailable")
	equal(t, "text before the cut", text, "Simulated answer:")
}

func TestLeavingCancelsTheCall(t *testing.T) {
	arrived, ended := make(chan struct{}, 2), make(chan simulator.Outcome, 2)
	c, _ := start(t, nodetest.OpenPolicy, simulator.Config{
		TokenInterval: time.Hour,
		OnCall:        func(context.Context, simulator.Call) { arrived <- struct{}{} },
		OnEnd:         func(_ simulator.Call, result simulator.Result) { ended <- result.Outcome },
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-arrived
		cancel()
	}()
	_, err := c.Call(ctx, client.Chat, hello)
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "after the context ends", <-ended, simulator.HungUp)

	for _, err := range c.Stream(t.Context(), client.Chat, hello) {
		must(t, err)
		break
	}
	equal(t, "after leaving the loop", <-ended, simulator.HungUp)
}

func TestBackgroundWorkThatWillBeLateSaysSo(t *testing.T) {
	slow := strings.Replace(nodetest.OpenPolicy, "{provider: sim}", "{provider: sim, rpm: 60}", 1)
	c, _ := start(t, slow, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Silence}}}, client.WithBackground())
	deadline := time.Now().Add(time.Minute).Truncate(time.Second)
	job, err := c.Submit(t.Context(), client.Embeddings, []byte(`{"model":"silent","input":"hi"}`), client.WithDeadline(deadline), client.WithBatch("night", 3600))
	must(t, err)
	for job.ExpectedFinish == 0 && !job.Done() {
		job, err = c.Job(t.Context(), job.ID, 100*time.Millisecond)
		must(t, err)
	}
	equal(t, "priority", job.Priority, "background")
	equal(t, "the deadline is kept", time.Unix(job.Deadline, 0).Sub(deadline).Abs() < 5*time.Second, true)
	equal(t, "at risk", job.DeadlineAtRisk, true)
	_, err = c.Cancel(t.Context(), job.ID)
	must(t, err)
}

func TestJobs(t *testing.T) {
	c, sim := start(t, nodetest.OpenPolicy, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Silence, Model: "silent"}}}, client.WithUser("ann"))
	first, err := c.Submit(t.Context(), client.Chat, hello, client.WithIdempotencyKey("k"))
	must(t, err)
	job, err := c.Job(t.Context(), first.ID, time.Minute)
	must(t, err)
	equal(t, "result", gjson.GetBytes(job.Result.Body, "choices.0.message.content").Str, sim.Text())
	repeat, err := c.Submit(t.Context(), client.Chat, hello, client.WithIdempotencyKey("k"))
	must(t, err)
	equal(t, "repeat", repeat, job)
	equal(t, "provider calls", sim.Stats().Received, 1)
	_, err = c.Job(t.Context(), job.ID, 0, client.WithUser("bob"))
	refused(t, err, 404, "job_not_found")

	second, err := c.Submit(t.Context(), client.Embeddings, []byte(`{"model":"silent","input":"hi"}`))
	must(t, err)
	equal(t, "done", second.Done(), false)
	second, err = c.Cancel(t.Context(), second.ID)
	must(t, err)
	equal(t, "status", second.Status, client.Cancelled)

	page := &client.Page{}
	for _, want := range []*client.Job{job, second} {
		page, err = c.List(t.Context(), page.Next, 1)
		must(t, err)
		equal(t, "listed", page.Jobs[0].ID, want.ID)
		equal(t, "more", page.HasMore, want == job)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	c := client.New(nodetest.Dial(t, brokertest.Start(t).URL()))
	_, noGateway := c.Call(t.Context(), client.Chat, hello)
	_, streamed := c.Call(t.Context(), client.Chat, []byte(`{"stream":true}`))
	_, _, plain := collect(c.Stream(t.Context(), client.Chat, []byte(`{"stream":false}`)), "")
	_, lineBreak := c.Call(t.Context(), client.Chat, hello, client.WithUser("a\nb"))
	for want, err := range map[string]error{"no ingress": noGateway, "use Stream": streamed, "use Call": plain, "line break": lineBreak} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to mention %q", err, want)
		}
	}
}

// Sluice never skips a number, so a stand-in plays the network that lost a message.
func TestGapIsAnError(t *testing.T) {
	conn := nodetest.Dial(t, brokertest.Start(t).URL())
	_, err := conn.Subscribe("sluice.v1.chat.completions", func(msg *nats.Msg) {
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{"Sluice-Seq": {"1"}}, Data: []byte(`{"text":"a"}`)})
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{"Sluice-Seq": {"3"}}})
	})
	must(t, err)
	text, _, err := collect(client.New(conn).Stream(t.Context(), client.Chat, hello), "text")
	equal(t, "text", text, "a")
	equal(t, "incomplete", errors.Is(err, client.ErrIncomplete), true)
}
