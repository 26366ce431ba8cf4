package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
)

const asyncAdvice = `Try again later, or send it with "Prefer: respond-async" to queue it for longer.`

func modelGone(j *job) *apierror.Problem {
	return apierror.Newf(apierror.ModelNotFound,
		"The policy no longer serves the model %q through this API. GET /v1/models lists what it serves.", j.model())
}

func accountGone(j *job) *apierror.Problem {
	return apierror.Newf(apierror.ModelNotFound,
		"This request names something that is stored at provider %q, which no longer serves the model %q.", j.class.Value().account, j.model())
}

func (c *Core) noTargetLeft(j *job, chain []*target) *apierror.Problem {
	// A target that the job has been to, and may go to again, is out only because its tpm has since been lowered.
	outgrown := slices.ContainsFunc(chain, func(t *target) bool {
		past := j.historyAt(t.idFor(j))
		return past != nil && !c.ruledOut(j, past)
	})
	switch {
	case j.resume() != nil:
		return j.history.cutShort
	case j.history != nil && len(j.history.targets) > 0 && !outgrown:
		return apierror.Newf(apierror.ProviderUnavailable, "Every model failed. %s Try again later.", j.lastErrors(describe))
	default:
		return apierror.Newf(apierror.RequestTooLarge,
			"The request is larger than a minute's allowance (tpm) of %q and of each of its fallbacks. Send less, or raise tpm.", j.model())
	}
}

func accountsRefuse(targets []*target) *apierror.Problem {
	var causes []string
	for _, t := range targets {
		causes = append(causes, fmt.Sprintf("%s: %s.", t.id, t.health.lastError))
	}
	return apierror.Newf(apierror.ProviderUnavailable, "Every model fails for a reason that waiting will not mend. %s Tell Sluice's operator.", strings.Join(causes, " "))
}

func cutShort(code apierror.Code, model string, failure attempt.Failure) *apierror.Problem {
	problem := apierror.Newf(code, "The answer broke off and could not be continued (%s: %s). Send the request again.", model, describe(failure))
	if len(failure.Body) > 0 {
		problem.Cause = &apierror.ProviderError{Status: failure.Status, Body: failure.Body}
	}
	return problem
}

func killsWorkers() *apierror.Problem {
	return apierror.Newf(apierror.WorkerLost,
		"%d workers died or froze while running this job, so the job itself may be what kills them. See the workers' logs before sending it again.", maxLosses)
}

func tooFarBack(j *job, ahead int) *apierror.Problem {
	return apierror.Newf(apierror.QueueTimeout,
		"At the pace set for %q, with %d of your own jobs ahead, this job cannot leave the queue within %s. %s",
		j.model(), ahead, j.class.Value().maxWait, asyncAdvice)
}

func (c *Core) expired(j *job) *apierror.Problem {
	if j.queue != nil && j.queue.parking != nil {
		if _, problem := c.affordablePlan(j); problem != nil {
			return problem
		}
	}
	sentences := []string{fmt.Sprintf("The job waited %s for %q, which is as long as it may.", j.class.Value().maxWait, j.model())}
	if c.keyGone(j) {
		sentences = append(sentences, "Its key has been revoked, or is not in the dispatcher's policy.")
	} else if c.ownerPaused(j) {
		sentences = append(sentences, "An operator has paused this key or user.")
	}
	if c.slots == 0 {
		sentences = append(sentences, "No worker is running.")
	}
	if errors := j.lastErrors(describe); errors != "" {
		sentences = append(sentences, errors)
	}
	for _, t := range c.chain(j) {
		if c.targetPaused(t) {
			sentences = append(sentences, fmt.Sprintf("An operator has paused %s.", t.id))
		} else if t.coverage.Covers(j.user.Owner) && j.historyAt(t.id) == nil {
			sentences = append(sentences, fmt.Sprintf("%s is failing: %s.", t.id, t.health.lastError))
		}
	}
	advice := asyncAdvice
	if j.async() {
		advice = "Submit this async job again."
	}
	problem := &apierror.Problem{Code: apierror.QueueTimeout, Message: strings.Join(append(sentences, advice), " ")}
	if j.queue == nil {
		return problem.After(time.Second)
	}
	return problem.After(c.retryAfter(j.queue, j.queue.jobs.Len()))
}

// retryAfter suggests how long to stay away from a queue that has so many jobs too many.
func (c *Core) retryAfter(q *queue, jobs int) time.Duration {
	wait := c.timeFor(q, jobs)
	if wait < 0 {
		wait = c.policy.Breaker.Cooldown
	}
	return min(max(wait, time.Second), time.Minute)
}

// causeOf says why a job ends in a problem, with none of a provider's own words.
func (j *job) causeOf(problem *apierror.Problem) string {
	return cmp.Or(problem.Summary(), j.lastErrors(summarize), problem.Message)
}

func (j *job) lastErrors(say func(attempt.Failure) string) string {
	if j.history == nil {
		return ""
	}
	var errors []string
	for _, past := range j.history.targets {
		errors = append(errors, fmt.Sprintf("%s: %s.", past.id, say(past.last)))
	}
	if reason := j.history.untranslatable; reason != "" {
		errors = append(errors, "A model was passed over: "+reason)
	}
	return strings.Join(errors, " ")
}

// providersOwnError returns the target whose error the caller gets in place of a problem, or nil.
//
// An overflow outranks other failures, since the caller can mend it. Otherwise it is the job's first target, unless there
// is evidence that one of those that failed it was at fault. Then the caller is told of an outage, and of each cause.
func (c *Core) providersOwnError(j *job, problem *apierror.Problem) *targetHistory {
	if len(j.history.targets) == 0 || j.history.cutShort != nil || problem.Code == apierror.JobCancelled {
		return nil
	}
	if i := slices.IndexFunc(j.history.targets, func(past targetHistory) bool { return past.last.Overflow }); i >= 0 {
		return &j.history.targets[i]
	}
	if problem.Code != apierror.ProviderUnavailable || j.history.targets[0].last.Body == nil {
		return nil
	}
	for _, past := range j.history.targets {
		t := c.targets[past.id]
		othersAnswered := t != nil && t.newestAnswered > past.since && past.last.Blame != attempt.Account
		if !past.unfit && (past.last.Body == nil || past.last.Blame != attempt.Unproven && !othersAnswered) {
			return nil
		}
	}
	return &j.history.targets[0]
}

// summarize is describe for operators and other callers, who must not see a prompt.
func summarize(f attempt.Failure) string { return cmp.Or(f.Summary, describe(f)) }

func describe(f attempt.Failure) string { return strings.TrimSuffix(f.Message, ".") }
