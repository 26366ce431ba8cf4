package ingress

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxDeadline  = 366 * 24 * time.Hour
	maxRemaining = 1_000_000_000
)

var batchName = regexp.MustCompile(`^[ -~]{1,128}$`)

// readPriority takes a request's priority, deadline and batch from its headers.
func (r *Request) readPriority(header http.Header) *apierror.Problem {
	switch priority := header.Get("Sluice-Priority"); strings.ToLower(priority) {
	case "", "normal":
	case "background":
		r.Background = true
	default:
		return apierror.Newf(apierror.InvalidRequest,
			`Sluice-Priority must be "background" or "normal", not %.40q. A caller can lower its priority, never raise it.`, priority)
	}
	r.Batch = header.Get("Sluice-Batch")
	if r.Batch != "" && !batchName.MatchString(r.Batch) {
		return apierror.Newf(apierror.InvalidRequest, "Sluice-Batch must be up to 128 characters of printable ASCII.")
	}
	if text := header.Get("Sluice-Remaining"); text != "" {
		remaining, err := strconv.Atoi(text)
		if err != nil || remaining < 0 || remaining > maxRemaining || r.Batch == "" {
			return apierror.Newf(apierror.InvalidRequest,
				"Sluice-Remaining must come with Sluice-Batch, and be a whole number from 0 to %d. It is %.40q.", maxRemaining, text)
		}
		r.Remaining = remaining
	}
	var problem *apierror.Problem
	if text := header.Get("Sluice-Deadline"); text != "" {
		r.Deadline, problem = parseDeadline(text, time.Now())
	}
	return problem
}

// parseDeadline reads a Sluice-Deadline: a duration from now, or an RFC 3339 time, which may have passed.
func parseDeadline(text string, now time.Time) (time.Time, *apierror.Problem) {
	deadline, err := time.Parse(time.RFC3339, text)
	if err != nil {
		wait, problem := parseWait("", text)
		if problem != nil || wait == 0 {
			return time.Time{}, apierror.Newf(apierror.InvalidRequest,
				"Sluice-Deadline must be a duration such as 8h, or an RFC 3339 time such as 2030-01-31T06:00:00+01:00, not %.40q.", text)
		}
		deadline = now.Add(wait)
	}
	if deadline.Sub(now) > maxDeadline || deadline.IsZero() {
		return time.Time{}, apierror.Newf(apierror.InvalidRequest, "Sluice-Deadline must be within a year from now, not %.40q.", text)
	}
	return deadline, nil
}

// setPriority gives a job the priority, deadline and batch that its request asks for, or that the policy gives it.
func (r Request) setPriority(p *policy.Policy, job *work.Job) *apierror.Problem {
	job.Background = r.Background || p.InBackground(job.Key, job.Tier)
	switch {
	case job.Background:
		job.Batch, job.Remaining = r.Batch, r.Remaining
	case !r.Deadline.IsZero():
		return apierror.Newf(apierror.InvalidRequest,
			`Sluice-Deadline is for background work. Add "Sluice-Priority: background", or use Sluice-Max-Wait to bound a wait.`)
	case r.Batch != "" && !r.Async:
		return apierror.Newf(apierror.InvalidRequest, `Sluice-Batch is for async jobs and background work. Add "Prefer: respond-async".`)
	}
	if r.Deadline.IsZero() {
		return nil
	}
	left := time.Until(r.Deadline)
	if left <= 0 && r.Batch == "" { // a batch that runs late must still be able to finish
		return apierror.Newf(apierror.InvalidRequest, "Sluice-Deadline has passed: it is %s, and now is %s.",
			r.Deadline.Format(time.RFC3339), time.Now().In(r.Deadline.Location()).Format(time.RFC3339))
	}
	job.FinishWithin = max(left, time.Nanosecond)
	return nil
}
