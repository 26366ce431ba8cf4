// Package api is the table of the endpoints that Sluice carries. The ingress's routes, the
// names in a provider's api list and the paths at a provider all come from it.
//
// To add an endpoint, add a row here and its dialect in package dialect.
//
// The package imports nothing of Sluice, so that package policy can read the table too.
package api

import (
	"cmp"
	"slices"
	"strings"
)

// An Endpoint names a kind of request that becomes a job. It is stored with the job, so its value never changes.
type Endpoint string

// The endpoints.
const (
	Chat        Endpoint = "chat"
	Embeddings  Endpoint = "embeddings"
	Responses   Endpoint = "responses"
	Messages    Endpoint = "messages"
	CountTokens Endpoint = "count_tokens"
	Completions Endpoint = "completions"
	Rerank      Endpoint = "rerank"
	Moderations Endpoint = "moderations"

	Compact        Endpoint = "compact"
	GetResponse    Endpoint = "get_response"
	DeleteResponse Endpoint = "delete_response"
)

// Translatable has the endpoints between which Sluice translates, in the order in which it
// prefers to call them. Chat is first, since servers that have several tend to do that one best.
var Translatable = []Endpoint{Chat, Responses, Messages}

// Translatable reports whether the endpoint's requests can be served through another.
func (e Endpoint) Translatable() bool { return slices.Contains(Translatable, e) }

// IDInPath stands in a path for the id of what the call is about.
const IDInPath = "{id}"

// Spec is one row of the table.
type Spec struct {
	Endpoint Endpoint

	method  string   // empty for POST
	Path    string   // where callers send
	Aliases []string // other paths that do the same
	Subject string   // where NATS callers send, after "sluice.v1."

	API          string // the policy.API that a provider must speak
	ProviderPath string // below the provider's base URL
	DefaultModel string // what the API itself takes for a request that names none

	Streams  bool // a request may ask for a streamed answer
	Free     bool // providers neither bill it nor count its tokens
	Optional bool // a healthy provider may speak the API and still lack this endpoint
}

var table = []Spec{
	{
		Endpoint: Chat, Path: "/v1/chat/completions", Aliases: []string{"/v1/chat"}, Subject: "chat.completions",
		API: "chat", ProviderPath: "/chat/completions", Streams: true,
	},
	{
		Endpoint: Embeddings, Path: "/v1/embeddings", Subject: "embeddings",
		API: "embeddings", ProviderPath: "/embeddings",
	},
	{
		Endpoint: Responses, Path: "/v1/responses", Subject: "responses",
		API: "responses", ProviderPath: "/responses", Streams: true,
	},
	{
		Endpoint: Messages, Path: "/v1/messages", Subject: "messages",
		API: "messages", ProviderPath: "/messages", Streams: true,
	},
	{
		Endpoint: CountTokens, Path: "/v1/messages/count_tokens", Subject: "messages.count_tokens",
		API: "messages", ProviderPath: "/messages/count_tokens", Free: true, Optional: true,
	},
	{
		Endpoint: Completions, Path: "/v1/completions", Subject: "completions",
		API: "completions", ProviderPath: "/completions", Streams: true, Optional: true,
	},
	{
		Endpoint: Rerank, Path: "/v1/rerank", Subject: "rerank",
		API: "rerank", ProviderPath: "/rerank", Optional: true,
	},
	{
		Endpoint: Moderations, Path: "/v1/moderations", Subject: "moderations",
		API: "moderations", ProviderPath: "/moderations", DefaultModel: "omni-moderation-latest", Optional: true,
	},
	{
		Endpoint: Compact, Path: "/v1/responses/compact", Subject: "responses.compact",
		API: "responses", ProviderPath: "/responses/compact", Optional: true,
	},
	{
		Endpoint: GetResponse, method: "GET", Path: "/v1/responses/" + IDInPath, Subject: "responses.get",
		API: "responses", ProviderPath: "/responses/" + IDInPath, Free: true, Optional: true,
	},
	{
		Endpoint: DeleteResponse, method: "DELETE", Path: "/v1/responses/" + IDInPath, Subject: "responses.delete",
		API: "responses", ProviderPath: "/responses/" + IDInPath, Free: true, Optional: true,
	},
}

// All returns every row.
func All() []Spec { return slices.Clone(table) }

// Main returns one row for each API: that of the endpoint after which the API is named.
func Main() []Spec {
	return slices.DeleteFunc(All(), func(s Spec) bool { return string(s.Endpoint) != s.API })
}

// Spec returns the endpoint's row, or the zero Spec if the table has none.
func (e Endpoint) Spec() Spec {
	for i := range table {
		if table[i].Endpoint == e {
			return table[i]
		}
	}
	return Spec{}
}

// API returns the name of the policy.API that a provider must speak to serve the endpoint.
// An unknown endpoint, such as a later release may have stored, gets its own name, which no provider speaks.
func (e Endpoint) API() string {
	if name := e.Spec().API; name != "" {
		return name
	}
	return string(e)
}

// Method returns the HTTP method, which is the same for callers and at the provider.
func (s Spec) Method() string { return cmp.Or(s.method, "POST") }

// TakesID reports whether a call has an id in its path, in place of a body.
func (s Spec) TakesID() bool { return strings.HasSuffix(s.Path, IDInPath) }

// Paths returns the row's path, followed by its aliases.
func (s Spec) Paths() []string { return append([]string{s.Path}, s.Aliases...) }
