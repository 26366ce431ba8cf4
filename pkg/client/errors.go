package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

var (
	// ErrTooLarge is a request over the NATS server's max_payload. Nothing was sent.
	ErrTooLarge = errors.New("sluice: the request is too large for NATS")
	// ErrIncomplete is an answer of which NATS lost a part, in a reconnect or because the caller read too slowly.
	ErrIncomplete = errors.New("sluice: part of the answer was lost")
)

// Error is a refusal or a failure, reported by Sluice or by the provider.
type Error struct {
	Status     int    // as in HTTP
	Code       string // such as "rate_limit_exceeded"; the error's type where it has no code
	Message    string
	RetryAfter time.Duration // 0 if no wait was given
	JobID      string        // empty if no job was made
	Body       []byte        // as it came
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("sluice: %d: %s", e.Status, e.Message)
	}
	return fmt.Sprintf("sluice: %d %s: %s", e.Status, e.Code, e.Message)
}

// errorOf returns nil for a message that reports no failure.
func errorOf(msg *nats.Msg) *Error {
	status, _ := strconv.Atoi(cmp.Or(msg.Header.Get("Sluice-Status"), msg.Header.Get("Nats-Service-Error-Code")))
	if status < http.StatusMultipleChoices {
		return nil
	}
	var body struct {
		Error struct{ Code, Type, Message string }
	}
	_ = json.Unmarshal(msg.Data, &body) // providers' errors take many forms: keep the fields that fit
	seconds, _ := strconv.Atoi(msg.Header.Get("Retry-After"))
	return &Error{
		Status:     status,
		Code:       cmp.Or(body.Error.Code, body.Error.Type),
		Message:    cmp.Or(body.Error.Message, msg.Header.Get("Nats-Service-Error"), http.StatusText(status)),
		RetryAfter: time.Duration(seconds) * time.Second,
		JobID:      msg.Header.Get("Sluice-Job-Id"),
		Body:       msg.Data,
	}
}
