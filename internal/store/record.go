package store

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/internal/work"
)

// format is the version of everything that this package stores.
const format = 1

const (
	// recordHeader holds a Record in JSON, so that the dispatcher can follow the stream without the bodies.
	recordHeader = "Sluice-Job"
	// finishedHeader repeats Result.By, which is all that the dispatcher needs of a finished record.
	finishedHeader = "Sluice-Finished"
)

// Record is the one stored message of a job: queued until the finished record replaces it.
// Its body, the request and then the answer, is in the message if it is small, and otherwise in a blob.
type Record struct {
	work.Job

	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	Stream  bool      `json:"stream,omitempty"` // the caller asked for a streamed answer
	// StoresAnswer says that the provider will keep the answer, so its ids must be recorded.
	StoresAnswer bool `json:"stores_answer,omitempty"`
	// WantsEvent says that the job's key had a webhook when it was accepted. Whoever finishes it may not know that yet.
	WantsEvent bool `json:"wants_event,omitempty"`
	// Digest is set on idempotent jobs, to tell a repeat from another request under the same key.
	Digest string `json:"digest,omitempty"`
	// ReplyTo is the ingress process that relays the answer, if one does.
	ReplyTo string   `json:"reply_to,omitempty"`
	Forward []Header `json:"forward,omitempty"`
	Span    string   `json:"span,omitempty"` // the traceparent of the request's span, if it is traced
	Blob    *Blob    `json:"blob,omitempty"` // where the body is, unless it is in the message
	Result  *Result  `json:"end,omitempty"`  // nil while the job is queued or running

	Seq    uint64    `json:"-"` // its place in the stream, by which compare-and-set knows it
	stored time.Time // set only by a read of the one record
	body   []byte
}

// Header is one of a caller's headers that the provider gets too.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Kept reports whether the job's answer is stored for callers to fetch.
func (r *Record) Kept() bool { return r.Async || r.Digest != "" }

// RequestID returns the id that the job's answers carry: the provider's own, or else the job's.
func (r *Record) RequestID() string {
	if r.Result != nil && r.Result.RequestID != "" {
		return r.Result.RequestID
	}
	return r.ID
}

// BodySize returns the length of the request, or of the stored answer.
func (r *Record) BodySize() int64 {
	if r.Blob != nil {
		return r.Blob.Size
	}
	return int64(len(r.body))
}

// The headers that carry a caller's trace.
const (
	TraceParent = "Traceparent"
	TraceState  = "Tracestate"
)

// Trace returns a traceparent of the job's trace: the caller's, or else its own. It is empty if there is neither.
func (r *Record) Trace() string { return cmp.Or(r.forwarded(TraceParent), r.Span) }

// Traced returns what the job's spans need to know of it.
func (r *Record) Traced() tracing.Job {
	return tracing.Job{
		Owner: r.Owner, ID: r.ID, Endpoint: r.Endpoint, Stream: r.Stream, Parent: r.forwarded(TraceParent), State: r.forwarded(TraceState), Span: r.Span,
	}
}

func (r *Record) forwarded(name string) string {
	for _, h := range r.Forward {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

func (r *Record) message() (*nats.Msg, error) {
	meta, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("encode job %s: %w", r.ID, err)
	}
	msg := &nats.Msg{Subject: jobSubject + r.ID, Header: nats.Header{recordHeader: {string(meta)}}, Data: r.body}
	if r.Result != nil {
		msg.Header.Set(finishedHeader, r.Result.By)
	}
	return msg, nil
}

func decodeRecord(header nats.Header, body []byte, seq uint64) (*Record, error) {
	r := &Record{Seq: seq, body: body}
	if err := json.Unmarshal([]byte(header.Get(recordHeader)), r); err != nil {
		return nil, fmt.Errorf("job record %d: %w", seq, err)
	}
	if r.Format > format {
		return nil, fmt.Errorf("job %s has format %d and this version reads up to %d: upgrade Sluice", r.ID, r.Format, format)
	}
	return r, nil
}
