// Package work describes a job: whose it is, how large it is, and how far it has come.
// These types are stored as JSON, so a field may be added, but never renamed.
package work

import (
	"time"

	"github.com/sluice/sluice/internal/api"
)

// Owner is whom a job belongs to. Key is a key's name, and empty on a keyless API.
type Owner struct {
	Key  string `json:"key,omitempty"`
	User string `json:"user,omitempty"`
}

// Job is all that the dispatcher knows of a request: never its body.
type Job struct {
	Owner

	ID       string       `json:"id"`
	Tier     string       `json:"tier"` // the user's
	Endpoint api.Endpoint `json:"endpoint"`
	Model    string       `json:"model"`
	Async    bool         `json:"async,omitempty"`
	// Holder is the ingress process that the caller waits on. If it dies, the job is cancelled.
	// Async and idempotent jobs outlive their callers, and so have none.
	Holder  string        `json:"holder,omitempty"`
	MaxWait time.Duration `json:"max_wait"`
	Size    Size          `json:"size"`
	// Conversation is equal for jobs that are likely to share a cached prefix; 0 if that cannot be told.
	// Such jobs prefer the same member of a pool.
	Conversation uint64 `json:"conversation,omitempty"`
	// Account is the only provider that can serve the job untranslated, since it names something stored there; empty for any.
	Account string `json:"account,omitempty"`
	// Barred has the APIs that the request is known not to translate into. A worker may find more.
	Barred Barred `json:"barred,omitzero"`
	// KeyGeneration says which key of its name made the job.
	KeyGeneration Generation `json:"key_generation,omitempty"`
	// Background says that the job takes only capacity that no ordinary job wants.
	Background bool `json:"background,omitempty"`
	// FinishWithin is a background job's deadline, counted from when it was accepted; 0 if it has none.
	FinishWithin time.Duration `json:"finish_within,omitempty"`
	// Batch names the background jobs of one owner that make up one piece of work; empty for a job that stands alone.
	Batch string `json:"batch,omitempty"`
	// Remaining is how many jobs of the batch were still to be sent after this one.
	Remaining int `json:"remaining,omitempty"`
	// BatchLine marks a line of a batch of the Batch API. The batch is listed and has an event, and its lines have neither.
	BatchLine bool `json:"batch_line,omitempty"`
	// Large says that the body takes a while to load. It follows from the record, and is not stored.
	Large bool `json:"-"`
}
