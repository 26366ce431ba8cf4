package work

import (
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/policy"
)

// AnswerHead is what a caller learns before an answer's body.
type AnswerHead struct {
	Status      int               `json:"status,omitempty"`
	ContentType string            `json:"type,omitempty"`
	Streamed    bool              `json:"streamed,omitempty"` // the body is server-sent events
	Model       string            `json:"model,omitempty"`
	Provider    string            `json:"provider,omitempty"`
	RequestID   string            `json:"request_id,omitempty"` // the provider's, if it gave one
	LeftOut     string            `json:"left_out,omitempty"`   // the request's fields that a translation did not carry, with commas between
	Cost        policy.Money      `json:"cost,omitempty"`       // of all the job's attempts; not yet known at the start of a stream
	Attempts    int               `json:"attempts,omitempty"`
	Waited      time.Duration     `json:"waited,omitempty"`
	Problem     *apierror.Problem `json:"problem,omitempty"` // in place of a status and a body
}
