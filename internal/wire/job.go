// Package wire defines what Sluice's processes say to each other, and on which
// subjects. Messages are JSON. Job and what it holds are also stored, so their
// fields may be added to but never renamed.
//
// No message carries a time of day that another process compares with its own
// clock: clocks differ between hosts, so they carry durations.
package wire

import (
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

// An Endpoint is a kind of call.
type Endpoint string

// The endpoints.
const (
	Chat        Endpoint = "chat"
	Embeddings  Endpoint = "embeddings"
	Responses   Endpoint = "responses"
	Messages    Endpoint = "messages"
	CountTokens Endpoint = "count_tokens"
)

// API returns what a provider must speak to serve the endpoint.
func (e Endpoint) API() policy.API {
	if e == CountTokens {
		return policy.Messages
	}
	return policy.API(e)
}

// Owner is whom a job belongs to. Key is a key's name, and empty on a keyless API.
type Owner struct {
	Key  string `json:"key,omitempty"`
	User string `json:"user,omitempty"`
}

// Job is all that the dispatcher knows of a request: never its body.
type Job struct {
	Owner

	ID       string   `json:"id"`
	Tier     string   `json:"tier"` // the user's
	Endpoint Endpoint `json:"endpoint"`
	Model    string   `json:"model"`
	Async    bool     `json:"async,omitempty"`
	// Holder is the ingress process whose death cancels the job. Async and idempotent jobs have none.
	Holder  string        `json:"holder,omitempty"`
	MaxWait time.Duration `json:"max_wait"`
	Size    Size          `json:"size"`
}

// Size is a request's size in tokens. It is all zero for a call that is neither billed nor counted.
type Size struct {
	Input    int64 `json:"in,omitempty"`     // an estimate
	InputMax int64 `json:"in_max,omitempty"` // the most that the input can come to
	Output   int64 `json:"out,omitempty"`    // the cap on each choice; 0 if the call names none
	Choices  int64 `json:"n,omitempty"`      // 0 for a call that generates nothing
}

// MostOutput returns the most tokens that the call can generate on a model; 0 if nothing bounds it.
func (s Size) MostOutput(m *policy.Model) int64 {
	if s.Output > 0 {
		return s.Output * s.Choices
	}
	return m.MaxOutput * s.Choices
}

// MostCost returns what must be held before the call goes to a model.
func (s Size) MostCost(m *policy.Model) policy.Money {
	return m.Price.Cost(s.InputMax, 0, s.MostOutput(m))
}

// Fits reports whether the call is within one minute of the tokens of a model and its provider.
func (s Size) Fits(m *policy.Model) bool {
	tokens := s.Input
	if m.Provider.CountsMaxTokens {
		tokens += s.Output * s.Choices
	}
	return (m.TPM == 0 || tokens <= m.TPM) && (m.Provider.TPM == 0 || tokens <= m.Provider.TPM)
}

// Usage is what one attempt consumed.
type Usage struct {
	Input     int64 `json:"in,omitempty"`
	Cached    int64 `json:"cached,omitempty"` // a part of Input
	Output    int64 `json:"out,omitempty"`
	Estimated bool  `json:"estimated,omitempty"` // the provider did not report all of it
}

// Status is how far a job has come.
type Status string

// The statuses. All but Queued and Running are final.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
)
