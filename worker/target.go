package worker

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// reloadTimeout is how long a reload may take to reach every process.
	reloadTimeout = 15 * time.Second
	// mismatchPause keeps a job from going round and round meanwhile.
	mismatchPause = 100 * time.Millisecond
)

// grantedTarget returns the target to call, or nil. During a reload, the dispatcher's policy may have one that this worker's lacks.
func grantedTarget(model *policy.Model, grant attempt.Grant) *policy.Target {
	target := model.Target(grant.Target)
	if target == nil && !grant.OnlyTarget {
		return model.Targets()[0]
	}
	return target
}

// lackTarget gives a grant back at no cost to its job or its target. If the policies differ for longer
// than a reload takes, the attempt fails instead, so that the job moves on and operators see why.
func (a *runningAttempt) lackTarget(ctx context.Context) attempt.Outcome {
	if a.worker.mismatch.note(time.Now()) > reloadTimeout {
		failure := &attempt.Failure{Message: "a worker's policy has no such provider for this model; give every process the same policy"}
		return a.unsent(attempt.Outcome{Verdict: attempt.Faulted, Failure: failure})
	}
	broker.Sleep(ctx, mismatchPause)
	return a.giveBack()
}

// A policyMismatch is a run of grants for targets that the worker does not know.
type policyMismatch struct {
	mu          sync.Mutex
	first, last time.Time
}

// note counts such a grant, and returns how long the run has lasted.
func (m *policyMismatch) note(now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.last) > reloadTimeout {
		m.first = now
	}
	m.last = now
	return now.Sub(m.first)
}
