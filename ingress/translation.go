package ingress

import (
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// checkTranslation notes the APIs that cannot carry a job's request, and refuses it if that leaves no target.
//
// It reads the whole request, so it does that only if the job's first choice may be a translation. Of a
// fallback that is seldom needed, a worker finds out in its turn.
func checkTranslation(p *policy.Policy, job *store.Record, first *policy.Model, body []byte) *apierror.Problem {
	route, targets := job.Route(), first.Targets()
	translated := slices.IndexFunc(targets, route.Translates)
	if translated < 0 || !job.Endpoint.Translatable() {
		return nil
	}
	request := dialect.ReadNeutral(job.Endpoint, body)
	job.Barred = request.Barred
	if len(job.Route().Chain(p, job.Model)) > 0 {
		return nil
	}
	return apierror.Newf(apierror.InvalidRequest, "%s", request.WhyBarred(route.Via(targets[translated].Provider)))
}

// notServed says why no target of a job's model serves its endpoint.
func notServed(p *policy.Policy, job *store.Record) *apierror.Problem {
	spoken := job.Endpoint.API()
	if len(work.Route{Endpoint: api.Endpoint(spoken)}.Chain(p, job.Model)) > 0 {
		return apierror.Newf(apierror.ModelNotFound,
			"The model %q gets the %s API only by translation, which does not cover this route. Use a model whose provider speaks that API.", job.Model, spoken)
	}
	return apierror.Newf(apierror.ModelNotFound,
		"The model %q is not served on the %s API. Use another API, or add %[2]s to its provider's api list.", job.Model, spoken)
}

// countsByEstimate reports whether a job asks for a count of tokens that none of its model's providers can give.
func countsByEstimate(p *policy.Policy, job *store.Record) bool {
	return job.Endpoint == api.CountTokens && !p.Model(job.Route().Chain(p, job.Model)[0]).Speaks(policy.Messages)
}
