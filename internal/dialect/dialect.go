// Package dialect knows the APIs that Sluice carries: what a request must hold,
// where usage is, how a stream begins and ends, and how an error looks.
// Each API has a file of its own. Nothing here does I/O.
package dialect

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
)

// shape is where an API's requests keep what Sluice reads.
type shape struct {
	prompt   field   // must be present
	textual  bool    // the prompt may be a string as well as an array
	recalls  []field // name input that the provider keeps, and so may stand in for the prompt
	caps     []field // bound the output; none where nothing is generated
	choices  bool    // has n
	user     func(*outline) string
	free     bool  // is neither billed nor counted
	imageMax int64 // the most tokens that one image is billed as
}

// encode is for this package's own types, which always encode.
func encode[T any](v T) []byte {
	data, _ := json.Marshal(v)
	return data
}

// oneLine compacts valid JSON, for the data of an event.
func oneLine(data []byte) []byte { return []byte(gjson.GetBytes(data, "@ugly").Raw) }

// Caller is the side of a dialect that faces callers.
type Caller interface {
	ErrorBody(*apierror.Problem) []byte
	ErrorEvent(*apierror.Problem) sse.Event
	RefusalEvent(status int, body []byte) sse.Event
	KeepAlive(userAgent string, started bool) []byte
}

// Provider is the side of a dialect that faces providers.
type Provider interface {
	Authorize(h http.Header, key string)
	Inspect(body []byte) (Tally, *Fault)
}

// Streamer is a Provider whose answers can be streamed.
type Streamer interface {
	Provider
	Open(body []byte, o StreamOptions) ([]byte, Stream, error)
	Replay(body []byte) []sse.Event
}

type dialect interface {
	Caller
	Provider
	shape() *shape
}

var dialects = map[api.Endpoint]dialect{
	api.Chat: chat{}, api.Embeddings: embeddings{}, api.Responses: responses{}, api.Messages: messages{}, api.CountTokens: countTokens{},
}

// ForCaller returns how to write to the caller of an endpoint. Without a known endpoint, errors take OpenAI's form.
func ForCaller(e api.Endpoint) Caller {
	if d, ok := dialects[e]; ok {
		return d
	}
	return openAI{}
}

// ForProvider returns how to call an endpoint at a provider.
func ForProvider(e api.Endpoint) (Provider, error) {
	if d, ok := dialects[e]; ok {
		return d, nil
	}
	return nil, fmt.Errorf("this release does not know the endpoint %q", e)
}
