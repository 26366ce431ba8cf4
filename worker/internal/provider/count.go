package provider

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
)

// routeMissing has the statuses with which servers say that they lack an endpoint.
var routeMissing = []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}

// orEstimate puts an estimate in the place of a count of tokens that the provider could not give.
// Some servers that cannot count answer 0, which agents believe.
func (c *Call) orEstimate(r Report) Report {
	missing := r.Failure != nil && slices.Contains(routeMissing, r.Failure.Status)
	if !missing && (r.Verdict != attempt.Answered || dialect.HasCount(r.Body)) {
		return r
	}
	body := c.requestBody()
	if body == nil { // the job has finished meanwhile, or the store is away
		return Report{Verdict: attempt.Faulted, Failure: &attempt.Failure{Message: "the provider does not count tokens, and the request could not be read again"}}
	}
	return countReport(dialect.EstimateCount(body))
}

func countReport(answer []byte) Report {
	return Report{Verdict: attempt.Answered, Status: http.StatusOK, ContentType: "application/json", Body: answer}
}
