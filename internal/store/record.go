package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// format is the version of everything that this package stores.
const format = 1

const (
	// recordHeader holds a Record in JSON, so that the dispatcher can follow the stream without the bodies.
	recordHeader = "Sluice-Job"
	// finishedHeader repeats End.By, which is all that the dispatcher needs of a finished record.
	finishedHeader = "Sluice-Finished"
)

// Record is the one stored message of a job: queued, with the request as its
// body, until the finished record replaces it.
type Record struct {
	work.Job

	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	Stream  bool      `json:"stream,omitempty"`
	// Digest is set on idempotent jobs, to tell a repeat from another request under the same key.
	Digest string `json:"digest,omitempty"`
	// ReplyTo is the ingress process that relays the answer, if one does.
	ReplyTo string   `json:"reply_to,omitempty"`
	Forward []Header `json:"forward,omitempty"`
	Blob    *Blob    `json:"blob,omitempty"` // where the body is, if it is too large for one message
	Result  *Result  `json:"end,omitempty"`

	Seq   uint64 `json:"-"`
	body  []byte
	fresh *freshRecord // while Put runs
}

// Header is one of a caller's headers that the provider gets too.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Result is how a job finished.
type Result struct {
	work.AnswerHead

	JobStatus work.Status  `json:"result"`
	Cost      policy.Money `json:"cost,omitempty"`
	// By tells the finisher's own write from another's, after a timeout.
	By string `json:"by"`
	// HasAnswer says that the record's body is the answer.
	HasAnswer bool `json:"has_answer,omitempty"`
	// Listed is the job's entry in its owner's list of finished jobs.
	Listed uint64 `json:"listed,omitempty"`
}

// ResultOf returns the End of a job that a problem ended.
func ResultOf(problem *apierror.Problem) Result {
	return Result{AnswerHead: work.AnswerHead{Problem: problem}, JobStatus: work.StatusAfter(problem)}
}

// Kept reports whether the job's answer is stored for callers to fetch.
func (r *Record) Kept() bool { return r.Async || r.Digest != "" }

// BodySize returns the length of the request, or of the stored answer.
func (r *Record) BodySize() int64 {
	if r.Blob != nil {
		return r.Blob.Size
	}
	return int64(len(r.body))
}

// TraceParent is the header that carries a caller's trace.
const TraceParent = "Traceparent"

func (r *Record) trace() string {
	for _, h := range r.Forward {
		if h.Name == TraceParent {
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

const (
	idPrefix   = "job_"
	idLength   = 26
	idAlphabet = "abcdefghijklmnopqrstuvwxyz234567"
)

var idEncoding = base32.NewEncoding(idAlphabet).WithPadding(base32.NoPadding)

// NewID returns a job id that nobody can guess.
func NewID() string { return idPrefix + strings.ToLower(rand.Text()[:idLength]) }

// IdempotentID returns the id that every repeat of a caller's idempotency key leads to.
func IdempotentID(owner work.Owner, key string) string {
	return idPrefix + SubjectHash(owner.Key, owner.User, key)
}

// ValidID reports whether id could be a job's, and so is safe in a subject.
func ValidID(id string) bool {
	rest, ok := strings.CutPrefix(id, idPrefix)
	return ok && len(rest) == idLength && strings.Trim(rest, idAlphabet) == ""
}

// Token turns any texts into one token of a subject.
func SubjectHash(texts ...string) string {
	joined := make([]byte, 0, 128)
	for _, text := range texts {
		joined = fmt.Appendf(joined, "%d:%s", len(text), text)
	}
	sum := sha256.Sum256(joined)
	return idEncoding.EncodeToString(sum[:16])
}
