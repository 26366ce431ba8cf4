package ingress

import (
	"slices"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// checkBilling refuses a field that would take a job past its budgets, or past its key's list of models.
// It also notes in the job's size whether a budget needs a cap that the request lacks.
func checkBilling(caller Caller, job *store.Record, parsed *dialect.Request) *apierror.Problem {
	budgeted := false
	for range budget.Of(caller.Policy, job.Owner, job.Tier) {
		budgeted = true
		break
	}
	listed := caller.Key != nil && !caller.Key.Allows(policy.Wildcard)
	if !budgeted && !listed || job.Endpoint.Spec().Free {
		return nil
	}
	job.Size.Uncapped = budgeted && job.Size.Choices > 0 && job.Size.Output == 0

	for _, extra := range parsed.Extras() {
		sent := slices.ContainsFunc(job.Route().Targets(caller.Policy, job.Model), func(t *policy.Target) bool { return !slices.Contains(t.Provider.Drop, extra.Field) })
		switch {
		case !sent:
		case budgeted && extra.OtherModel:
			return apierror.Newf(apierror.ModelNotAllowed,
				"A budget applies to this call, and %q lets the provider use a model whose cost cannot be held. Leave it out.", extra.Path)
		case budgeted:
			return apierror.Newf(apierror.InvalidRequest,
				"A budget applies to this call, and %q asks for work whose cost cannot be held. Leave it out.", extra.Path)
		case extra.OtherModel && !mayReachDirectly(caller, extra.Model):
			return apierror.Newf(apierror.ModelNotAllowed,
				"%q lets the provider use a model that is not among this key's. Leave it out.", extra.Path)
		}
	}
	return checkService(caller.Policy, job)
}

// mayReachDirectly reports whether a caller may use the model that providers know by a name.
func mayReachDirectly(caller Caller, name string) bool {
	m := caller.Policy.Model(name)
	return m != nil && caller.mayUse(name) &&
		!slices.ContainsFunc(m.Targets(), func(t *policy.Target) bool { return t.Upstream != "" && t.Upstream != name })
}

// checkService refuses a service tier that the model itself has no price for. A fallback that has none is passed over.
func checkService(p *policy.Policy, job *store.Record) *apierror.Problem {
	if job.Size.Service == (work.Service{}) {
		return nil
	}
	var field, value string
	for _, t := range p.Model(job.Model).Targets() {
		field, value = job.Size.At(job.Route(), t).Unpriced(t)
		if field == "" {
			return nil
		}
	}
	return apierror.Newf(apierror.InvalidRequest,
		"%q: %q may cost more than the price that the policy gives %q. Leave it out, or have it added to that price's service_tiers.",
		field, value, job.Model)
}
