package batchrun

import (
	"context"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/store"
)

// Queue is what a batch needs of the ingress that runs it.
type Queue interface {
	// Check returns the model that a line's body asks for, and why the policy in force would refuse it, if it would.
	Check(b *batch.Batch, body []byte) (model string, problem *apierror.Problem)
	// Admit makes a line into the job of that id, or returns the job that has the id already.
	// Remaining is how many lines come after it.
	Admit(ctx context.Context, b *batch.Batch, job string, body []byte, remaining int) (*store.Record, *apierror.Problem)
	// Queued reports whether the dispatcher says that a job is still waiting. Any other may be at a provider, or just back from one.
	Queued(ctx context.Context, job string) bool
	// ReserveAnswer waits for the memory to hold one of a key's answers, and returns a function that gives it back.
	ReserveAnswer(ctx context.Context, key string, bytes int64) (release func(), problem *apierror.Problem)
	// ReserveRun takes the memory to run one of a key's batches. It returns nil if there is none to spare.
	ReserveRun(key string, bytes int64) (release func())
	// Revoked reports whether a key is gone for good.
	Revoked(owner batch.Owner) bool
}

// isLinesOwn reports whether a refusal is for what the line says. Any other is for the policy or the state of
// the queue, and may pass: an operator's slip must not cost a night's batch.
func isLinesOwn(problem *apierror.Problem) bool {
	switch problem.Code {
	case apierror.InvalidRequest, apierror.PreviousResponseNotFound, apierror.InvalidEncryptedContent, apierror.ThreadNotFound, apierror.NotFound:
		return true
	default:
		return false
	}
}
