package provider

import (
	"net/http"
	"strings"
)

// maxRequestIDBytes is several times what providers send.
const maxRequestIDBytes = 128

// requestIDHeaders are where providers name a call, for their support to find it by.
var requestIDHeaders = [...]string{"X-Request-Id", "Request-Id", "Apim-Request-Id", "X-Amzn-Requestid", "Mistral-Correlation-Id"}

// hear keeps what operators need of an answer's head. An id that could not be passed on as a header counts as none.
func (c *Call) hear(resp *http.Response) {
	c.status = resp.StatusCode
	for _, name := range requestIDHeaders {
		if ids := resp.Header[name]; len(ids) > 0 && isRequestID(ids[0]) {
			c.requestID = ids[0]
			return
		}
	}
}

func isRequestID(id string) bool {
	return id != "" && len(id) <= maxRequestIDBytes && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Status returns the HTTP status that the provider gave, or 0 if it has given none.
func (c *Call) Status() int { return c.status }

// RequestID returns the provider's id for the call, or "" if it has given none.
func (c *Call) RequestID() string { return c.requestID }
