package worker

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

func (a *runningAttempt) recordMetrics(outcome attempt.Outcome, firstToken time.Duration) {
	m, model := a.worker.cfg.Metrics, a.target.Model
	m.Attempts.WithLabelValues(model, string(outcome.Verdict)).Inc()
	m.ProviderDuration.WithLabelValues(model).Observe(outcome.Took.Seconds())
	m.Tokens.WithLabelValues(model, "input").Add(float64(outcome.Usage.Input))
	m.Tokens.WithLabelValues(model, "cached_input").Add(float64(outcome.Usage.Cached))
	m.Tokens.WithLabelValues(model, "output").Add(float64(outcome.Usage.Output))
	m.Cost.WithLabelValues(model).Add(outcome.Cost.USD())
	if a.grant.Number == 1 && !a.job.Background {
		m.QueueWait.WithLabelValues(model).Observe(a.grant.Waited.Seconds())
	}
	if a.grant.OtherModel {
		m.Fallbacks.WithLabelValues(model).Inc()
	}
	if a.job.Stream && firstToken > 0 {
		m.FirstToken.WithLabelValues(model).Observe(firstToken.Seconds())
	}
	if failure := outcome.Failure; failure != nil {
		// Not the provider's message: it may quote the prompt.
		a.worker.cfg.Log.Debug("attempt failed", "job", a.grant.Job, "model", a.grant.Model, "outcome", outcome.Verdict, "status", failure.Status)
	}
}
