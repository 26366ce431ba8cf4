package overview

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

// inUseFor is how long a model counts as in use while others go on without it.
const inUseFor = 10 * time.Second

// pace works out the limit that the flow to the providers is drawn against.
// Only models in use count, or an idle fallback would lift the line far above a queue that is held back.
type pace struct {
	models   map[string]activity
	lastBusy time.Time // of any model
}

type activity struct {
	state    status.Model
	lastBusy time.Time
}

func (p *pace) observe(now time.Time, models []status.Model) {
	next := make(map[string]activity, len(models))
	for _, m := range models {
		before := p.models[m.Name]
		// Quick calls come and go between pulses, and show only in the figures.
		answered := m.Successes > 0 && m.Successes >= before.state.Successes &&
			(m.Successes != before.state.Successes || m.MeanLatency != before.state.MeanLatency)
		if m.Queued > 0 || m.Running > 0 || answered {
			before.lastBusy, p.lastBusy = now, now
		}
		next[m.Name] = activity{m, before.lastBusy}
	}
	p.models = next
}

// limit returns calls a second, or nil for no limit. A limit that several names share counts once.
func (p *pace) limit(models []status.Model, set Setting) *float64 {
	byEntry := map[*policy.Model]float64{} // every name under the wildcard has the same entry
	for _, m := range models {
		inUse := p.lastBusy.Sub(p.models[m.Name].lastBusy) <= inUseFor
		if entry := set.Policy.Model(m.Name); entry != nil && inUse && m.Breaker != status.Open && !set.modelPaused(m.Name) {
			byEntry[entry] = max(byEntry[entry], orNoLimit(m.RPM))
		}
	}
	byProvider := map[*policy.Provider]float64{}
	for entry, rpm := range byEntry {
		byProvider[entry.Provider] += rpm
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
