package worker

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/pkg/policy"
)

// listModelsTimeout bounds the wait for a provider's list of models.
const listModelsTimeout = 2 * time.Second

// listModels returns what the providers list, under the names that callers ask for: an entry for each
// model of the policy, and the wildcard's other models. It returns none if the wildcard's are unknown.
func (w *Worker) listModels(struct{}) ([]api.ListedModel, bool) {
	p := w.policy()
	lists := w.askProviders(p)
	var models []api.ListedModel
	for name, model := range p.Models {
		if name != policy.Wildcard {
			models = append(models, lists.find(name, model))
			continue
		}
		listed, ok := lists.first(model)
		if !ok {
			return nil, true
		}
		for _, entry := range listed {
			if p.Models[entry.ID] == nil {
				models = append(models, entry)
			}
		}
	}
	return models, true
}

// modelLists has the list of each provider that gave one, by the provider's name.
type modelLists map[string][]api.ListedModel

// askProviders asks all providers that serve a model at once, so that a silent one costs the others nothing.
func (w *Worker) askProviders(p *policy.Policy) modelLists {
	providers := map[string]*policy.Provider{}
	for _, model := range p.Models {
		for _, target := range model.Targets() {
			providers[target.Provider.Name] = target.Provider
		}
	}
	ctx, cancel := context.WithTimeout(w.life, listModelsTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	lists := modelLists{}
	for name, provider := range providers {
		asking.Go(func() {
			models, err := w.provider.Models(ctx, provider)
			if err != nil {
				level := slog.LevelDebug // many providers have no list, and only the wildcard needs one
				if wildcard := p.Models[policy.Wildcard]; wildcard != nil && wildcard.Uses(name) {
					level = slog.LevelWarn
				}
				w.cfg.Log.Log(ctx, level, "could not list the provider's models", "provider", name, "error", err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			lists[name] = models
		})
	}
	asking.Wait()
	return lists
}

// first returns the list of a model's first provider that gave one, which speaks for a whole pool.
func (l modelLists) first(model *policy.Model) ([]api.ListedModel, bool) {
	for _, target := range model.Targets() {
		if listed, ok := l[target.Provider.Name]; ok {
			return listed, true
		}
	}
	return nil, false
}

// find returns a model's entry at the first of its targets that lists it, or else a bare one.
func (l modelLists) find(name string, model *policy.Model) api.ListedModel {
	for _, target := range model.Targets() {
		for _, entry := range l[target.Provider.Name] {
			if entry.ID != cmp.Or(target.Upstream, name) {
				continue
			}
			if entry.ID != name {
				entry.ID, entry.DisplayName = name, ""
			}
			return entry
		}
	}
	return api.ListedModel{ID: name}
}

func (w *Worker) listModelNames(struct{}) (names []string, answered bool) {
	models, answered := w.listModels(struct{}{})
	for _, model := range models {
		names = append(names, model.ID)
	}
	return names, answered
}
