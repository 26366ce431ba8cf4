package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/pkg/policy"
)

// listModelsTimeout bounds the wait for a provider's list of models.
const listModelsTimeout = 2 * time.Second

func (w *Worker) listModels(struct{}) ([]api.ListedModel, bool) {
	wildcard, ok := w.policy().Models[policy.Wildcard]
	if !ok {
		return nil, true
	}
	deadline, targets := time.Now().Add(listModelsTimeout), wildcard.Targets()
	for i, target := range targets { // the first member of a pool that answers speaks for all
		timeout := time.Until(deadline)
		if i < len(targets)-1 {
			timeout /= 2
		}
		ctx, cancel := context.WithTimeout(w.life, timeout)
		models, err := w.provider.Models(ctx, target.Provider)
		cancel()
		if err == nil {
			return models, true
		}
		w.cfg.Log.Warn("could not list the provider's models", "provider", target.Provider.Name, "error", err)
	}
	return nil, true
}

func (w *Worker) listModelNames(struct{}) (names []string, answered bool) {
	models, answered := w.listModels(struct{}{})
	for _, model := range models {
		names = append(names, model.ID)
	}
	return names, answered
}
