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
	ctx, cancel := context.WithTimeout(w.life, listModelsTimeout)
	defer cancel()
	models, err := w.provider.Models(ctx, wildcard.Provider)
	if err != nil {
		w.cfg.Log.Warn("could not list the provider's models", "provider", wildcard.Provider.Name, "error", err)
	}
	return models, true
}

func (w *Worker) listModelNames(struct{}) (names []string, answered bool) {
	models, answered := w.listModels(struct{}{})
	for _, model := range models {
		names = append(names, model.ID)
	}
	return names, answered
}
