package ingress

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

// modelView has the fields of both OpenAI's and Anthropic's model objects.
type modelView struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int64  `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Type        string `json:"type"`
	DisplayName string `json:"display_name"`
}

type modelList struct {
	Object  string      `json:"object"`
	Data    []modelView `json:"data"`
	HasMore bool        `json:"has_more"`
}

func (x *exchange) viewModel(name string) (view modelView, usable bool) {
	model := x.caller.Policy.Model(name)
	if model == nil || !validModelName(name) || !x.caller.mayUse(name) {
		return view, false
	}
	return modelView{ID: name, Object: "model", OwnedBy: model.Provider.Name, Type: "model", DisplayName: name}, true
}

func (in *Ingress) listModels(_ context.Context, x *exchange) *apierror.Problem {
	names := slices.Collect(maps.Keys(x.caller.Policy.Models))
	if x.caller.Policy.Models[policy.Wildcard] != nil {
		names = append(names, in.providerModels(x.caller.Policy)...)
	}
	slices.Sort(names)
	list := modelList{Object: "list", Data: []modelView{}}
	for _, name := range slices.Compact(names) {
		if view, usable := x.viewModel(name); usable {
			list.Data = append(list.Data, view)
		}
	}
	return sendJSON(x, http.StatusOK, list)
}

func (in *Ingress) getModel(_ context.Context, x *exchange) *apierror.Problem {
	view, usable := x.viewModel(x.args.ID)
	if !usable {
		return modelNotFound(x.args.ID)
	}
	return sendJSON(x, http.StatusOK, view)
}

// modelCache remembers the models that the wildcard's provider lists.
// Asking is a call that no rate limit of ours counts, so it must be rare.
type modelCache struct {
	mu           sync.Mutex
	names        []string
	policyDigest string
	expires      time.Time
}

// providerModels has a worker ask the wildcard's provider for its models. If that fails, the last list stands.
func (in *Ingress) providerModels(p *policy.Policy) []string {
	const (
		listLifetime    = 5 * time.Minute
		failureLifetime = 5 * time.Second
		timeout         = 2500 * time.Millisecond // Claude Code gives up at 3 s
	)
	cache := &in.models
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.policyDigest == p.Digest && time.Now().Before(cache.expires) {
		return cache.names
	}
	ctx, cancel := context.WithTimeout(in.serving, timeout)
	defer cancel()
	names, err := bus.AskModels.Ask(ctx, in.cfg.Conn.Bus, struct{}{})
	cache.policyDigest, cache.expires = p.Digest, time.Now().Add(failureLifetime)
	if err == nil && len(names) > 0 {
		cache.names, cache.expires = names, time.Now().Add(listLifetime)
	}
	return cache.names
}
