// Package dialect reads and writes the JSON of the endpoints that package api lists. Nothing here does I/O.
//
// Each endpoint's dialect has two sides, which meet only in a request's body and an answer's bytes:
//
//   - The caller's side, which the ingress uses. [Read] checks and measures a request, [CapOutput]
//     bounds it, and a [Caller] writes errors and keep-alives.
//   - The provider's side, which the worker uses. [Address] names the model, [FitCap] fits the cap to it,
//     and a [Provider] authorizes the call, inspects a whole answer and follows a streamed one.
//
// Each endpoint has a file of its own. What differs between providers of one API is in package providerkind.
package dialect

import (
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
)

// A dialect is all that Sluice knows of one endpoint's JSON.
type dialect struct {
	// The caller's side.
	request *requestShape
	caller  Caller
	// translate is nil unless some clients post another API's body to this endpoint.
	translate translator

	// The provider's side.
	provider Provider
	// issuer is nil unless its answers can issue stored state.
	issuer *issuer
}

// A translator rewrites a body into the form that its endpoint expects. It returns nil for one that is in that form.
type translator func(o *outline, body []byte) ([]byte, *apierror.Problem)

// dialects has an entry for each row of the table in package api.
var dialects = map[api.Endpoint]dialect{
	api.Chat:        {request: &chatShape, caller: openAICaller{}, translate: translateCursor, provider: chat{}},
	api.Embeddings:  {request: &embeddingsShape, caller: openAICaller{}, provider: embeddings{}},
	api.Responses:   {request: &responsesShape, caller: responsesCaller{}, provider: responses{}, issuer: &responsesIssuer},
	api.Messages:    {request: &messagesShape, caller: anthropicCaller{}, provider: messages{}, issuer: &messagesIssuer},
	api.CountTokens: {request: &countTokensShape, caller: anthropicCaller{}, provider: countTokens{}},
	api.Completions: {request: &completionsShape, caller: openAICaller{}, provider: completions{}},
	api.Rerank:      {request: &rerankShape, caller: openAICaller{}, provider: rerank{}},
	api.Moderations: {request: &moderationsShape, caller: openAICaller{}, provider: moderations{}},

	api.Compact:        {request: &compactShape, caller: openAICaller{}, provider: compact{}, issuer: &responsesIssuer},
	api.GetResponse:    {request: &responseCallShape, caller: openAICaller{}, provider: responseCall{}, issuer: &responsesIssuer},
	api.DeleteResponse: {request: &responseCallShape, caller: openAICaller{}, provider: responseCall{mayBeEmpty: true}},
}
