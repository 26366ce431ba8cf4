package dialect

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/sse"
)

// Provider calls an endpoint at a provider, and reads the answer.
type Provider interface {
	// Authorize sets the headers that a provider expects with a call. The key may be empty.
	Authorize(h http.Header, key string)
	// Inspect reads a whole answer that came with a 200: what it used, and whether it is a failure after all.
	Inspect(body []byte) (Tally, *Fault)
}

// Streamer is the Provider of an endpoint that streams.
type Streamer interface {
	Provider
	// Open readies a request for streaming, and returns a Stream to follow its answer.
	Open(body []byte, o StreamOptions) ([]byte, Stream, error)
	// Replay turns a whole answer that passed Inspect into the events of a stream.
	Replay(body []byte) []sse.Event
}

// ForProvider returns the provider's side of an endpoint's dialect.
// It fails for an unknown endpoint, such as a later release may have stored.
func ForProvider(e api.Endpoint) (Provider, error) {
	if d, ok := dialects[e]; ok {
		return d.provider, nil
	}
	return nil, fmt.Errorf("this release does not know the endpoint %q", e)
}

// Address names the model in a body that passed Read, and drops the top-level fields that its provider
// refuses, but for the cap, which is left to [FitCap]. All other bytes stay as they are, and body is not written to.
func Address(e api.Endpoint, body []byte, model string, drop []string) []byte {
	if gjson.GetBytes(body, "model").Str != model {
		body = set(body, "model", model)
	}
	for _, name := range drop {
		isCap := slices.ContainsFunc(dialects[e].request.caps, func(f field) bool { return f.name == name })
		if path := gjson.Escape(name); !isCap && gjson.GetBytes(body, path).Exists() {
			body = remove(body, path)
		}
	}
	return body
}
