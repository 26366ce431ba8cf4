package work

import (
	"github.com/sluice/sluice/internal/apierror"
)

// Status is how far a job has come.
type Status string

// The statuses. All but Queued and Running are final.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
)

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
