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
	model := x.policy.Model(name)
	if model == nil || !validModelName(name) || !x.mayUse(name) {
		return view, false
	}
	return modelView{ID: name, Object: "model", OwnedBy: model.Provider.Name, Type: "model", DisplayName: name}, true
}

func (in *Ingress) listModels(_ context.Context, x *exchange) *apierror.Problem {
	names := slices.Collect(maps.Keys(x.policy.Models))
	if x.policy.Models[policy.Wildcard] != nil {
		names = append(names, in.providerModels(x.policy)...)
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

// listedModels remembers what the wildcard's provider lists, since asking is a call outside the pace.
type listedModels struct {
	mu     sync.Mutex
	names  []string
	digest string
	until  time.Time
}

func (in *Ingress) providerModels(p *policy.Policy) []string {
	const (
		keepList    = 5 * time.Minute
		keepFailure = 5 * time.Second
		timeout     = 2500 * time.Millisecond // Claude Code gives up at 3 s
	)
	l := &in.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.digest == p.Digest && time.Now().Before(l.until) {
		return l.names
	}
	ctx, cancel := context.WithTimeout(in.callers, timeout)
	defer cancel()
	names, err := bus.AskModels.Ask(ctx, in.cfg.Conn.Bus, struct{}{})
	if l.digest, l.until = p.Digest, time.Now().Add(keepFailure); err == nil && len(names) > 0 {
		l.names, l.until = names, time.Now().Add(keepList)
	}
	return l.names
}
