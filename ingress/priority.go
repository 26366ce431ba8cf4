package ingress

import (
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

// setPriority gives a job the priority, deadline and batch that its request asks for.
func (r Request) setPriority(job *work.Job) *apierror.Problem {
	job.Background, job.Batch, job.Remaining = r.Background, r.Batch, r.Remaining
	if !r.Deadline.IsZero() {
		job.FinishWithin = max(time.Until(r.Deadline), time.Nanosecond)
	}
	return nil
}
