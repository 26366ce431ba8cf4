// Package dialect knows the APIs that Sluice carries: what a request must hold,
// where usage is, how a stream begins and ends, and how an error looks.
// Each API has a file of its own. Nothing here does I/O.
package dialect

import (
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
)

// Dialect is one API, as callers and providers speak it.
type Dialect interface {
	// Path is the API's route below a base URL.
	Path() string
	// Authorize sets what a provider expects with a call. The key may be empty.
	Authorize(h http.Header, key string)
	// Inspect reads a whole answer that came with a 200.
	Inspect(body []byte) (Tally, *Fault)

	// ErrorBody is one of Sluice's own errors as a whole answer.
	ErrorBody(*apierror.Problem) []byte
	// ErrorEvent is one of Sluice's own errors in the form that makes a stream's reader raise it.
	ErrorEvent(*apierror.Problem) sse.Event
	// RefusalEvent is a provider's refusal, for a caller that was already sent its 200.
	RefusalEvent(status int, body []byte) sse.Event
	// KeepAlive is what to write between two events of a quiet stream.
	// started says that the caller has been sent the stream's first event.
	KeepAlive(userAgent string, started bool) []byte

	shape() *shape
}

// Streamer is a Dialect whose answers can be streamed.
type Streamer interface {
	Dialect
	// Open readies a request for streaming, and returns a Stream to follow its answer.
	Open(body []byte, o StreamOptions) ([]byte, Stream, error)
	// Replay turns a whole answer that passed Inspect into the events of a stream.
	Replay(body []byte) []sse.Event
}

// For returns an endpoint's dialect. An unknown endpoint gets chat's, whose errors most clients can read.
func For(e api.Endpoint) Dialect {
	switch e {
	case api.Embeddings:
		return embeddings{}
	case api.Responses:
		return responses{}
	case api.Messages:
		return messages{}
	case api.CountTokens:
		return countTokens{}
	default:
		return chat{}
	}
}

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
