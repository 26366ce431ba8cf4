// Package client calls Sluice over NATS.
//
// Bodies are the providers' own JSON, passed as bytes, so any SDK's types can
// marshal them. Give each call a context with a deadline: NATS does not tell a
// caller that the process serving it has died. When the context ends, the job
// is cancelled, unless it is async or has an idempotency key.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

// An Endpoint is one of the providers' APIs.
type Endpoint string

// The endpoints.
const (
	Chat        Endpoint = "chat.completions"
	Responses   Endpoint = "responses"
	Embeddings  Endpoint = "embeddings"
	Messages    Endpoint = "messages"
	CountTokens Endpoint = "messages.count_tokens"
	Completions Endpoint = "completions"
	Rerank      Endpoint = "rerank"
	Moderations Endpoint = "moderations"

	CompactResponse Endpoint = "responses.compact"
	// The body of these two is {"id": "resp_…"}.
	GetResponse    Endpoint = "responses.get"
	DeleteResponse Endpoint = "responses.delete"
)

// Client is safe for concurrent use. It holds nothing that needs closing.
type Client struct {
	conn    *nats.Conn
	options []Option
}

// New makes a client. Its options apply to every call, and a call's own override them.
func New(conn *nats.Conn, options ...Option) *Client {
	return &Client{conn: conn, options: slices.Clone(options)}
}

// Reply is a provider's answer.
type Reply struct {
	Info

	Body json.RawMessage
}

// Event is one event of a streamed answer. OpenAI's closing [DONE] is not among them.
type Event struct {
	Info

	Name string // the SSE event name; empty for Chat and Completions
	Data json.RawMessage
}

// Info is what Sluice tells of a job beside its answer.
type Info struct {
	JobID    string
	Model    string // the one that answered, which may be a fallback
	Attempts int
	Queued   time.Duration
	Provider string  // the policy's name for the one that answered
	CostUSD  float64 // of all the attempts; 0 for a stream, whose cost is not known when it starts
}

func infoOf(header nats.Header) Info {
	attempts, _ := strconv.Atoi(header.Get("Sluice-Attempts"))
	queued, _ := strconv.Atoi(header.Get("Sluice-Queue-Ms"))
	cost, _ := strconv.ParseFloat(header.Get("Sluice-Cost-Usd"), 64)
	return Info{
		JobID: header.Get("Sluice-Job-Id"), Model: header.Get("Sluice-Model"),
		Attempts: attempts, Queued: time.Duration(queued) * time.Millisecond,
		Provider: header.Get("Sluice-Provider"), CostUSD: cost,
	}
}

// Call queues a request and waits for its answer. A refusal, by Sluice or by the provider, is an [*Error].
func (c *Client) Call(ctx context.Context, endpoint Endpoint, body []byte, options ...Option) (*Reply, error) {
	if stream := streamField(body); stream != nil && *stream {
		return nil, errors.New(`sluice: the body has "stream": true: use Stream, or remove it`)
	}
	reply, err := c.request(ctx, string(endpoint), body, options)
	if err != nil {
		return nil, err
	}
	return &Reply{Info: infoOf(reply.Header), Body: reply.Data}, nil
}

// Stream queues a request, adding "stream": true to the body if it lacks it, and
// yields the answer's events. Each range over the result is a new call, and
// leaving the loop cancels it. An error is the last thing yielded; a loop that
// ends without one has seen the whole answer.
func (c *Client) Stream(ctx context.Context, endpoint Endpoint, body []byte, options ...Option) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := c.stream(ctx, endpoint, body, options, yield); err != nil {
			yield(Event{}, err)
		}
	}
}

func (c *Client) stream(ctx context.Context, endpoint Endpoint, body []byte, options []Option, yield func(Event, error) bool) error {
	if slices.Contains([]Endpoint{Embeddings, CountTokens, Rerank, Moderations}, endpoint) {
		return errors.New("sluice: " + string(endpoint) + " does not stream: use Call")
	}
	body, err := withStream(body)
	if err != nil {
		return err
	}
	call, err := c.send(ctx, string(endpoint), body, options)
	if err != nil {
		return err
	}
	defer call.close()
	var info Info
	for {
		msg, err := call.receive(ctx)
		if err != nil {
			return err
		}
		if len(msg.Data) == 0 {
			call.finished = true
			return nil
		}
		if info.Model == "" {
			info = infoOf(msg.Header)
		}
		if !yield(Event{Info: info, Name: msg.Header.Get("Sluice-Event"), Data: msg.Data}, nil) {
			return nil
		}
	}
}

// Models returns the list of models, in OpenAI's form.
func (c *Client) Models(ctx context.Context, options ...Option) (json.RawMessage, error) {
	return c.lookUp(ctx, "models", []byte("{}"), options)
}

// Quota returns what is left of the caller's admission tokens and budgets, as GET /v1/quota does.
func (c *Client) Quota(ctx context.Context, options ...Option) (json.RawMessage, error) {
	return c.lookUp(ctx, "quota", []byte("{}"), options)
}

// UsageQuery says what part of the caller's history to report. The zero value asks for the week that ends today, by day.
type UsageQuery struct {
	// By has any of day, month, team, key, user, model and provider, with commas between.
	By string `json:"by,omitempty"`
	// From and To are the first day and the last, as 2026-01-31, or whole months, as 2026-01.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Usage returns the caller's own calls, tokens and cost, as GET /v1/usage does.
func (c *Client) Usage(ctx context.Context, query UsageQuery, options ...Option) (json.RawMessage, error) {
	body, _ := json.Marshal(query) // strings always encode
	return c.lookUp(ctx, "usage", body, options)
}

func (c *Client) lookUp(ctx context.Context, subject string, body []byte, options []Option) (json.RawMessage, error) {
	reply, err := c.request(ctx, subject, body, options)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// streamField returns the body's "stream", or nil if it has none. A broken body
// gives nil too, and is sent as it is: Sluice can say best what is wrong with it.
func streamField(body []byte) *bool {
	var fields struct {
		Stream *bool `json:"stream"`
	}
	if json.Unmarshal(body, &fields) != nil {
		return nil
	}
	return fields.Stream
}

// withStream returns the body with "stream": true.
func withStream(body []byte) ([]byte, error) {
	if stream := streamField(body); stream != nil {
		if !*stream {
			return nil, errors.New(`sluice: the body has "stream": false: use Call, or remove it`)
		}
		return body, nil
	}
	open, isObject := bytes.CutSuffix(bytes.TrimSpace(body), []byte("}"))
	if !isObject || bytes.HasSuffix(bytes.TrimSpace(open), []byte("{")) {
		return body, nil
	}
	return slices.Concat(open, []byte(`,"stream":true}`)), nil
}
