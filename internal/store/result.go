package store

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/work"
)

// Result is how a job finished.
type Result struct {
	work.AnswerHead

	// JobStatus says whether the job succeeded. The Status of AnswerHead is the answer's HTTP status.
	JobStatus work.Status `json:"result"`
	// By names who finished the job. After a timeout, a writer reads it to learn whether its own write won.
	By string `json:"by"`
	// HasAnswer says that the record's body is the answer.
	HasAnswer bool `json:"has_answer,omitempty"`
	// Listed is the job's entry in its owner's list of finished jobs.
	Listed uint64 `json:"listed,omitempty"`
	// KeyListed is its entry in its key's list, if the key names its users.
	KeyListed uint64 `json:"key_listed,omitempty"`
	// Replaces is set once the result is deleted, to the sequence of the record that had it.
	Replaces uint64 `json:"replaces,omitempty"`
	// Amends is set once the result has been given a cost or new entries, to the sequence of the record that lacked them.
	Amends uint64 `json:"amends,omitempty"`

	// These are for the logs, and are not stored.
	Cause string            `json:"-"` // why the job failed, without a provider's own words
	Step  *requestlog.Entry `json:"-"` // the attempt that gave the result
}

// ResultOf returns the Result of a job that ends in a problem.
func ResultOf(problem *apierror.Problem) Result {
	return Result{AnswerHead: work.AnswerHead{Problem: problem}, JobStatus: work.StatusAfter(problem)}
}

// ModelOr returns the model that answered, or asked if none did.
func (r *Result) ModelOr(asked string) string {
	if r.Model != "" {
		return r.Model
	}
	return asked
}
