// Package api lists the endpoints that Sluice carries.
package api

import (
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
