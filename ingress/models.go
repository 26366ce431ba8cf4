package ingress

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

// modelView has the fields of both OpenAI's and Anthropic's model objects.
type modelView struct {
	api.ModelLimits

	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int64  `json:"created"`
	CreatedAt   string `json:"created_at"`
	OwnedBy     string `json:"owned_by"`
	Type        string `json:"type"`
	DisplayName string `json:"display_name"`
}

type modelList struct {
	Object  string      `json:"object"`
	Data    []modelView `json:"data"`
	HasMore bool        `json:"has_more"`
	FirstID *string     `json:"first_id"`
	LastID  *string     `json:"last_id"`
}

// listing is the models that the providers list, by the names that callers ask for.
type listing map[string]api.ListedModel

func (x *exchange) mayList(name string) bool {
	return x.caller.Policy.Model(name) != nil && validModelName(name) && x.caller.mayUse(name)
}

func (l listing) view(p *policy.Policy, name string) modelView {
	listed := l[name]
	return modelView{
		ModelLimits: listed.ModelLimits, ID: name, Object: "model", Type: "model", OwnedBy: p.Model(name).Provider.Name,
		DisplayName: cmp.Or(listed.DisplayName, name), Created: listed.Created, CreatedAt: time.Unix(listed.Created, 0).UTC().Format(time.RFC3339),
	}
}

func (in *Ingress) listModels(_ context.Context, x *exchange) *apierror.Problem {
	p := x.caller.Policy
	listed := in.providerModels(p)
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.Models)), maps.Keys(listed))
	slices.Sort(names)
	list := modelList{Object: "list", Data: []modelView{}}
	for _, name := range slices.Compact(names) {
		if x.mayList(name) {
			list.Data = append(list.Data, listed.view(p, name))
			list.FirstID, list.LastID = cmp.Or(list.FirstID, &name), &name
		}
	}
	return sendJSON(x, http.StatusOK, list)
}

func (in *Ingress) getModel(ctx context.Context, x *exchange) *apierror.Problem {
	switch name, p := x.args.ID, x.caller.Policy; {
	case name == "": // GET /v1/models/
		return in.listModels(ctx, x)
	case !x.mayList(name):
		return modelNotFound(name)
	default:
		return sendJSON(x, http.StatusOK, in.providerModels(p).view(p, name))
	}
}

// modelCache remembers the models that the providers list.
// Asking is a call that no rate limit of ours counts, so it must be rare.
type modelCache struct {
	mu           sync.Mutex
	listed       listing
	policyDigest string
	expires      time.Time
}

// providerModels has a worker ask the providers for their models. If that fails, the last list stands.
func (in *Ingress) providerModels(p *policy.Policy) listing {
	const (
		listLifetime    = 5 * time.Minute
		failureLifetime = 5 * time.Second
		timeout         = 2500 * time.Millisecond // Claude Code gives up at 3 s
	)
	cache := &in.models
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.policyDigest == p.Digest && time.Now().Before(cache.expires) {
		return cache.listed
	}
	ctx, cancel := context.WithTimeout(in.serving, timeout)
	defer cancel()
	listed := askForListing(ctx, in.cfg.Conn.Bus)
	cache.policyDigest, cache.expires = p.Digest, time.Now().Add(failureLifetime)
	if len(listed) > 0 {
		cache.listed, cache.expires = listed, time.Now().Add(listLifetime)
	}
	return cache.listed
}

// askForListing returns an empty listing if no worker gives one.
func askForListing(ctx context.Context, b *bus.Bus) listing {
	listed := listing{}
	models, err := bus.AskListing.Ask(ctx, b, struct{}{})
	for _, model := range models {
		listed[model.ID] = model
	}
	if err != nil { // the workers may be of an earlier release
		names, _ := bus.AskModels.Ask(ctx, b, struct{}{})
		for _, name := range names {
			listed[name] = api.ListedModel{ID: name}
		}
	}
	return listed
}
