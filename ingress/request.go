package ingress

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxModelBytes          = 256
	maxIdempotencyKeyBytes = 1024
	maxForwardedBytes      = 8 << 10
	// minWait gives a job that may not wait at all the time to cross an empty queue.
	minWait = 100 * time.Millisecond
)

// Request asks for one job. Only Endpoint and Body are required.
type Request struct {
	Endpoint api.Endpoint
	// Body is the JSON of the endpoint's API. Whoever reads it in keeps it within the policy's queue.max_body.
	Body []byte
	// Async says that nobody waits for the reply, so the result is stored to be fetched later.
	Async bool
	// MaxWait shortens how long the job may be queued. If it is nil, the policy's limit holds.
	MaxWait *time.Duration
	// IdempotencyKey makes a repeat of the request find the first one's job, and not make another.
	IdempotencyKey string
	// Session is the client's own name for the conversation, if its headers give one.
	Session string
	// Forward has the headers to pass on to the provider.
	Forward []store.Header

	// Background lowers the job's priority, so that it takes only spare capacity. The user's tier may do so too.
	Background bool
	// Deadline is when a background job should be finished. It is zero if there is none.
	Deadline time.Time
	// Batch names the piece of background work that the job is a part of, and Remaining says how many of its jobs
	// are still to be sent after this one. Deadlines and the expected finish then count those too.
	Batch     string
	Remaining int

	// lineJob is the id that the job must have, if it is a line of a batch of the Batch API.
	lineJob string
	// badHeader says why a header could not be parsed. It is reported after any fault in the body.
	badHeader *apierror.Problem
}

// newJob checks a request. It returns the job's record, and the body to store with it.
func newJob(caller Caller, who identity, request Request, parsed dialect.Request) (*store.Record, []byte, *apierror.Problem) {
	if request.Async && parsed.Stream {
		return nil, nil, apierror.Newf(apierror.InvalidRequest, `An async job is not streamed. Leave out "stream": true, or Prefer: respond-async.`)
	}
	if who.tier.MaxTokens > 0 {
		parsed = dialect.CapOutput(request.Endpoint, parsed, who.tier.MaxTokens)
	}
	job := &store.Record{Stream: parsed.Stream, Forward: request.Forward, Job: work.Job{
		Owner: who.owner, Tier: who.jobTier(), Endpoint: request.Endpoint, Size: parsed.Size, Async: request.Async,
		Model:   strings.Clone(cmp.Or(parsed.Model, defaultModel(caller.Policy, request.Endpoint))),
		MaxWait: request.maxWait(caller.Policy), KeyGeneration: caller.KeyGeneration,
	}}
	job.BatchLine = request.lineJob != ""
	job.WantsEvent = request.Async && caller.Key != nil && caller.Key.Webhook != nil
	problem := cmp.Or(checkModel(caller, job, parsed.Body), request.badHeader, checkIdempotencyKey(request.IdempotencyKey), checkForward(request.Forward))
	if problem == nil {
		problem = request.setPriority(caller.Policy, &job.Job)
	}
	if problem != nil {
		return nil, nil, problem
	}
	if mayReachPool(caller.Policy, job) {
		job.Conversation = parsed.Conversation(job.Key, request.Session)
	}
	if problem := checkBilling(caller, job, &parsed); problem != nil {
		return nil, nil, problem
	}
	job.ID, job.Digest = request.jobID(who.owner.In(caller.KeyGeneration))
	return job, parsed.Body, nil
}

func defaultModel(p *policy.Policy, e api.Endpoint) string {
	if name := e.Spec().DefaultModel; name != "" && p.Model(name) != nil {
		return name
	}
	return p.DefaultModel
}

func (r Request) maxWait(p *policy.Policy) time.Duration {
	limit := p.Queue.MaxWait
	if r.Async {
		limit = p.Queue.MaxWaitAsync
	}
	if r.MaxWait == nil {
		return limit
	}
	return min(limit, max(*r.MaxWait, minWait))
}

// jobID names the request's job. With an idempotency key, every repeat gets the same id,
// and the digest tells a true repeat from another request that reuses the key.
func (r Request) jobID(owner work.Owner) (id, digest string) {
	if r.lineJob != "" { // the id stands for one line of one file, so there is no other request to tell it from
		return r.lineJob, r.Batch
	}
	if r.IdempotencyKey == "" {
		return store.NewID(), ""
	}
	sum := sha256.Sum256(r.Body)
	return store.IdempotentID(owner, r.IdempotencyKey), hex.EncodeToString(sum[:16])
}

func validModelName(name string) bool {
	return name != "" && name != policy.Wildcard && len(name) <= maxModelBytes &&
		utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// checkModel refuses a job that no target could ever run, so that it does not wait in the queue for nothing.
func checkModel(caller Caller, job *store.Record, body []byte) *apierror.Problem {
	switch {
	case job.Model == "":
		return apierror.Newf(apierror.InvalidRequest, `The request names no "model", and there is no default_model. GET /v1/models lists them.`)
	case !validModelName(job.Model) || caller.Policy.Model(job.Model) == nil:
		return modelNotFound(job.Model)
	case !caller.mayUse(job.Model):
		return apierror.Newf(apierror.ModelNotAllowed, "This key may not use the model %q. It may use: %s.", job.Model, strings.Join(caller.Key.Models, ", "))
	}
	chain := job.Route().Chain(caller.Policy, job.Model)
	if len(chain) == 0 {
		return notServed(caller.Policy, job)
	}
	if problem := checkTranslation(caller.Policy, job, caller.Policy.Model(chain[0]), body); problem != nil {
		return problem
	}
	route := job.Route()
	fits := func(t *policy.Target) bool { return route.Serves(t) && job.Size.At(route, t).Fits(t) }
	if !slices.ContainsFunc(chain, func(name string) bool { return slices.ContainsFunc(caller.Policy.Model(name).Targets(), fits) }) {
		return apierror.Newf(apierror.RequestTooLarge,
			"The request comes to about %d tokens, which is more than a minute's allowance (tpm) of %s. Send less at a time, or raise tpm.",
			job.Size.Input+job.Size.Output*job.Size.Choices, strings.Join(chain, ", "))
	}
	return nil
}

func modelNotFound(name string) *apierror.Problem {
	return apierror.Newf(apierror.ModelNotFound, "There is no model %.100q. GET /v1/models lists those that you can use.", name)
}

func checkIdempotencyKey(key string) *apierror.Problem {
	if len(key) > maxIdempotencyKeyBytes {
		return apierror.Newf(apierror.InvalidRequest, "Idempotency-Key is longer than %d bytes. A UUID will do.", maxIdempotencyKeyBytes)
	}
	return nil
}

var headerLine = regexp.MustCompile(`^[\w-]+:[ -~\t]*$`)

func checkForward(headers []store.Header) *apierror.Problem {
	size := 0
	for _, header := range headers {
		size += len(header.Name) + len(header.Value)
		if size > maxForwardedBytes {
			return apierror.Newf(apierror.InvalidRequest, "The anthropic-*, session and trace headers come to more than %d bytes. Send fewer.", maxForwardedBytes)
		}
		// The worker's HTTP client would refuse to send it, and that would count as the provider's failure.
		if !headerLine.MatchString(header.Name + ":" + header.Value) {
			return apierror.Newf(apierror.InvalidRequest, "The header %.60q must be printable ASCII.", header.Name)
		}
	}
	return nil
}
