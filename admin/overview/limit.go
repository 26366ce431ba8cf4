package overview

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

// inUseFor is how long a model counts as in use while others go on without it.
const inUseFor = 10 * time.Second

// rateLimit works out the limit line in the chart of calls sent to providers.
// Only models in use count: an idle fallback would lift the line far above the rate that holds the queue back.
type rateLimit struct {
	models   map[string]activity
	lastBusy time.Time // of any model
}

type activity struct {
	state    status.Model
	lastBusy time.Time
}

// observe notes which models are in use.
func (l *rateLimit) observe(now time.Time, models []status.Model) {
	next := make(map[string]activity, len(models))
	for _, m := range models {
		before := l.models[m.Name]
		// Quick calls come and go between two statuses, and show only as a change in the figures.
		answered := m.Successes > 0 && m.Successes >= before.state.Successes &&
			(m.Successes != before.state.Successes || m.MeanLatency != before.state.MeanLatency)
		if m.Queued > 0 || m.Running > 0 || answered {
			before.lastBusy, l.lastBusy = now, now
		}
		next[m.Name] = activity{m, before.lastBusy}
	}
	l.models = next
}

// perSecond returns calls a second, or nil for no limit. A limit that several names share counts once.
func (l *rateLimit) perSecond(models []status.Model, local Local) *float64 {
	// Every name under the wildcard has the same entry in the policy, and so the same targets.
	type target struct {
		entry    *policy.Model
		provider *policy.Provider
	}
	byTarget := map[target]float64{}
	for _, m := range models {
		inUse := l.lastBusy.Sub(l.models[m.Name].lastBusy) <= inUseFor
		if entry := local.Policy.Model(m.Name); entry != nil && inUse && m.Breaker != status.Open && !local.modelPaused(m.Name) {
			t := target{entry, entry.Target(m.Provider).Provider}
			byTarget[t] = max(byTarget[t], orNoLimit(m.RPM))
		}
	}
	byProvider := map[*policy.Provider]float64{}
	for t, rpm := range byTarget {
		byProvider[t.provider] += rpm
	}
	var total float64
	for provider, rpm := range byProvider {
		total += min(rpm, orNoLimit(provider.RPM))
	}
	if math.IsInf(total, 1) {
		return nil
	}
	return new(round(total / 60))
}

func orNoLimit(rpm float64) float64 {
	if rpm == 0 {
		return math.Inf(1)
	}
	return rpm
}
