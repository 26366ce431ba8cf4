package work

import (
	"time"

	"github.com/sluice/sluice/internal/apierror"
)

// AnswerHead is what a caller learns before an answer's body.
type AnswerHead struct {
	Status      int               `json:"status,omitempty"`
	ContentType string            `json:"type,omitempty"`
	Streamed    bool              `json:"streamed,omitempty"` // the body is server-sent events
	Model       string            `json:"model,omitempty"`
	Attempts    int               `json:"attempts,omitempty"`
	Waited      time.Duration     `json:"waited,omitempty"`
	Problem     *apierror.Problem `json:"problem,omitempty"` // in place of a status and a body
}

// StatusAfter returns the status of a job that ends in a problem.
func StatusAfter(p *apierror.Problem) Status {
	switch p.Code {
	case apierror.JobCancelled:
		return Cancelled
	case apierror.QueueTimeout:
		return Expired
	default:
		return Failed
	}
}
