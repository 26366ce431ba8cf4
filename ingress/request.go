package ingress

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	longestModel          = 256
	longestIdempotencyKey = 1024
	mostForwarded         = 8 << 10
	// shortestWait leaves a job that may not wait at all the time to cross an empty queue.
	shortestWait = 100 * time.Millisecond
)

// newJob checks a request, and returns its record and the body to store.
func (x *exchange) newJob(raw []byte) (*store.Record, []byte, *apierror.Problem) {
	request, problem := dialect.Read(x.endpoint, raw)
	x.identify(request.User)
	if problem != nil {
		return nil, nil, problem
	}
	if x.tier.MaxTokens > 0 {
		request = dialect.CapOutput(x.endpoint, request, x.tier.MaxTokens)
	}
	job := &store.Record{Stream: request.Stream, Job: work.Job{
		Owner: x.owner, Tier: x.tier.Name, Endpoint: x.endpoint, Size: request.Size,
		Model: strings.Clone(cmp.Or(request.Model, x.policy.DefaultModel)), Async: prefersAsync(x.request),
	}}
	if job.Async && job.Stream {
		return nil, nil, apierror.Newf(apierror.InvalidRequest, `An async job is not streamed. Leave out "stream": true, or Prefer: respond-async.`)
	}
	problem = cmp.Or(x.checkModel(job), x.setMaxWait(job), x.setID(job, raw), x.setForward(job))
	return job, request.Body, problem
}

func prefersAsync(request http.Header) bool {
	for _, line := range request.Values("Prefer") {
		for preference := range strings.SplitSeq(line, ",") {
			if name, _, _ := strings.Cut(preference, ";"); strings.EqualFold(strings.TrimSpace(name), "respond-async") {
				return true
			}
		}
	}
	return false
}

func validModelName(name string) bool {
	return name != "" && name != policy.Wildcard && len(name) <= longestModel &&
		utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func (x *exchange) checkModel(job *store.Record) *apierror.Problem {
	switch {
	case job.Model == "":
		return apierror.Newf(apierror.InvalidRequest, `The request names no "model", and there is no default_model. GET /v1/models lists them.`)
	case !validModelName(job.Model) || x.policy.Model(job.Model) == nil:
		return modelNotFound(job.Model)
	case !x.mayUse(job.Model):
		return apierror.Newf(apierror.ModelNotAllowed, "This key may not use the model %q. It may use: %s.", job.Model, strings.Join(x.key.Models, ", "))
	}
	chain := x.policy.Chain(job.Model, policy.API(job.Endpoint.API()))
	if len(chain) == 0 {
		return apierror.Newf(apierror.ModelNotFound,
			"The model %q is not served on the %s API. Use another API, or add %[2]s to its provider's api list.", job.Model, job.Endpoint.API())
	}
	if !slices.ContainsFunc(chain, func(name string) bool { return slices.ContainsFunc(x.policy.Model(name).Targets(), job.Size.Fits) }) {
		return apierror.Newf(apierror.RequestTooLarge,
			"The request comes to about %d tokens, which is more than a minute's allowance (tpm) of %s. Send less at a time, or raise tpm.",
			job.Size.Input+job.Size.Output*job.Size.Choices, strings.Join(chain, ", "))
	}
	return nil
}

func modelNotFound(name string) *apierror.Problem {
	return apierror.Newf(apierror.ModelNotFound, "There is no model %.100q. GET /v1/models lists those that you can use.", name)
}

func (x *exchange) setMaxWait(job *store.Record) *apierror.Problem {
	if job.MaxWait = x.policy.Queue.MaxWait; job.Async {
		job.MaxWait = x.policy.Queue.MaxWaitAsync
	}
	text := x.request.Get("Sluice-Max-Wait")
	if text == "" {
		return nil
	}
	asked, problem := parseWait("Sluice-Max-Wait", text)
	job.MaxWait = min(job.MaxWait, max(asked, shortestWait))
	return problem
}

func (x *exchange) setID(job *store.Record, raw []byte) *apierror.Problem {
	key := strings.Trim(x.request.Get("Idempotency-Key"), `"`)
	if key == "" {
		job.ID = store.NewID()
		return nil
	}
	if len(key) > longestIdempotencyKey {
		return apierror.Newf(apierror.InvalidRequest, "Idempotency-Key is longer than %d bytes. A UUID will do.", longestIdempotencyKey)
	}
	sum := sha256.Sum256(raw)
	job.ID, job.Digest = store.IdempotentID(x.owner, key), hex.EncodeToString(sum[:16])
	return nil
}

var (
	traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?$`)
	headerLine  = regexp.MustCompile(`^[A-Za-z0-9-]+:[ -~\t]*$`)
)

// setForward picks the headers that the provider gets too. Keys are never among them.
func (x *exchange) setForward(job *store.Record) *apierror.Problem {
	var names []string
	for name := range x.request {
		if strings.HasPrefix(name, "Anthropic-") || name == "Openai-Beta" {
			names = append(names, name)
		}
	}
	if traceParent.MatchString(x.request.Get(store.TraceParent)) { // a broken one is to be ignored
		names = append(names, store.TraceParent, "Tracestate")
	}
	size := 0
	for _, name := range names {
		for _, value := range x.request[name] {
			if size += len(name) + len(value); size > mostForwarded {
				return apierror.Newf(apierror.InvalidRequest, "The anthropic-* and trace headers come to more than %d bytes. Send fewer.", mostForwarded)
			}
			// The provider's client would refuse it, and that would count against the provider.
			if !headerLine.MatchString(name + ":" + value) {
				return apierror.Newf(apierror.InvalidRequest, "The header %.60q must be printable ASCII.", name)
			}
			job.Forward = append(job.Forward, store.Header{Name: name, Value: value})
		}
	}
	return nil
}
