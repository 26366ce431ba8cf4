package ingress

import (
	"context"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxResponseCallBody bounds the arguments of a call that retrieves or deletes a response.
const maxResponseCallBody = 16 << 10

// bindToAccount ties a job that names stored state to the provider that has it, and refuses one that names another key's.
//
// The newest id decides. One from a provider that does not serve the model counts as unknown: the caller
// has changed models, and it is for the new provider to say whether the old state matters.
// A job that names only earlier reasoning may still be translated, and then leaves that behind.
func (in *Ingress) bindToAccount(ctx context.Context, p *policy.Policy, job *store.Record, parsed dialect.Request) *apierror.Problem {
	state, problem := parsed.State()
	job.StoresAnswer = state.StoresAnswer
	if problem != nil || len(state.Refs) == 0 && !state.NamesUpload {
		return problem
	}
	key := job.In(job.KeyGeneration).Key
	origins, problem := in.findOrigins(ctx, key, state.Refs)
	if problem != nil {
		return problem
	}
	providers := providersOf(p, job.Model, job.Endpoint)
	if len(providers) > 0 { // or else checkTranslation has found that the request can do without its state
		job.Account = providers[0]
		if state.NeedsItsAccount() {
			job.Barred = work.AllBarred
		}
	}
	for i, origin := range origins {
		switch {
		case origin.BelongsToAnother(key) && job.Endpoint.Spec().TakesID():
			return dialect.NotStored(state.Refs[i])
		case origin.BelongsToAnother(key):
			return dialect.UnknownState(state.Refs[i])
		case slices.Contains(providers, origin.Provider):
			job.Account = origin.Provider
		}
	}
	return nil
}

func (in *Ingress) findOrigins(ctx context.Context, key string, refs []work.StateRef) ([]issued.Origin, *apierror.Problem) {
	lookup, cancel := in.storeContext(ctx, 0)
	defer cancel()
	origins, err := in.cfg.Issued.Find(lookup, key, refs)
	switch {
	case err == nil:
		return origins, nil
	case ctx.Err() != nil:
		return nil, whyEnded(ctx)
	default:
		return nil, in.storeUnavailable(err)
	}
}

// providersOf returns the providers that may serve a model on an endpoint without translation, in the policy's order.
func providersOf(p *policy.Policy, model string, e api.Endpoint) (names []string) {
	for _, target := range (work.Route{Endpoint: e, Barred: work.AllBarred}).Targets(p, model) {
		names = append(names, target.Provider.Name)
	}
	return names
}

// readResponseCall makes the arguments of a call that retrieves or deletes a response into a job's body.
func (in *Ingress) readResponseCall(ctx context.Context, x *exchange, keyName string) ([]byte, *apierror.Problem) {
	args, problem := x.transport.arguments()
	if problem != nil {
		return nil, problem
	}
	body, release, problem := x.transport.readBody(ctx, maxResponseCallBody, in.requestMemory.of(keyName))
	if problem != nil {
		return nil, problem
	}
	defer release()
	if args.Stream || gjson.GetBytes(body, "stream").Bool() { // OpenAI's Go SDK asks in the body of its GET
		return nil, apierror.Newf(apierror.InvalidRequest, `Only a background response can be streamed again, and Sluice makes none. Leave out "stream".`)
	}
	ref := work.StateRef{Kind: work.ResponseState, ID: args.ID}
	origins, problem := in.findOrigins(ctx, work.Owner{Key: keyName}.In(x.caller.KeyGeneration).Key, []work.StateRef{ref})
	if problem != nil {
		return nil, problem
	}
	model := modelToReach(x.caller, origins[0])
	if model == "" {
		return nil, dialect.NotStored(ref)
	}
	return dialect.ResponseCall{Model: model, User: args.User, ID: args.ID, Include: args.Include}.Body(), nil
}

// modelToReach picks a model that the caller may use and that leads to a response's provider, or else the first that has Responses at all.
func modelToReach(caller Caller, origin issued.Origin) (model string) {
	const viaWildcard = "responses" // any name that is not in the policy
	p := caller.Policy
	names := slices.Concat([]string{origin.Model, p.DefaultModel}, slices.Sorted(maps.Keys(p.Models)), []string{viaWildcard})
	if caller.Key != nil {
		names = append(names, caller.Key.Models...)
	}
	for _, name := range names {
		if !validModelName(name) || !caller.mayUse(name) {
			continue
		}
		switch providers := providersOf(p, name, api.Responses); {
		case slices.Contains(providers, origin.Provider):
			return name
		case model == "" && len(providers) > 0:
			model = name
		}
	}
	return model
}
