package overview

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

// inUseFor is how long a model counts as in use while others go on without it.
const inUseFor = 10 * time.Second

// rateLimit works out the limit line in the chart of calls sent to providers.
// Only models in use count: an idle fallback would lift the line far above the rate that holds the queue back.
type rateLimit struct {
	targets  map[targetID]status.Model
	busyAt   map[string]time.Time // by model, since a pool's idle members are ready for its jobs
	lastBusy time.Time            // of any model
}

type targetID struct{ model, member string }

func idOf(target status.Model) targetID {
	if target.Member == nil {
		return targetID{model: target.Name}
	}
	return targetID{target.Name, target.Member.Name}
}

// observe notes which models are in use.
func (l *rateLimit) observe(now time.Time, targets []status.Model) {
	states, busyAt := make(map[targetID]status.Model, len(targets)), map[string]time.Time{}
	for _, m := range targets {
		before := l.targets[idOf(m)]
		states[idOf(m)] = m
		// Quick calls come and go between two statuses, and show only as a change in the figures.
		answered := m.Successes > 0 && m.Successes >= before.Successes && (m.Successes != before.Successes || m.MeanLatency != before.MeanLatency)
		if m.Queued > 0 || m.Running > 0 || answered {
			busyAt[m.Name], l.lastBusy = now, now
		} else if busyAt[m.Name].IsZero() {
			busyAt[m.Name] = l.busyAt[m.Name]
		}
	}
	l.targets, l.busyAt = states, busyAt
}

// perSecond returns calls a second, or nil for no limit.
func (l *rateLimit) perSecond(targets []status.Model, local Local) *float64 {
	inUse := slices.DeleteFunc(slices.Clone(targets), func(m status.Model) bool {
		return l.lastBusy.Sub(l.busyAt[m.Name]) > inUseFor || m.Breaker == status.Open || local.paused(m)
	})
	rpm := jointRPM(inUse, local.Policy)
	if math.IsInf(rpm, 1) {
		return nil
	}
	return new(round(rpm / 60))
}

// jointRPM returns the sum of the targets' paces, under the limits of their pools and providers. It may be infinite.
func jointRPM(targets []status.Model, p *policy.Policy) (total float64) {
	// Every name under the wildcard has the same entry in the policy, whose limits count once.
	type limited struct {
		entry    *policy.Model
		member   string
		provider *policy.Provider
	}
	byTarget := map[limited]float64{}
	for _, m := range targets {
		if entry := p.Model(m.Name); entry != nil {
			t := limited{entry, idOf(m).member, cmp.Or(p.Providers[m.Provider], entry.Provider)}
			byTarget[t] = max(byTarget[t], min(orNoLimit(m.RPM), orNoLimit(entry.RPM)))
		}
	}
	byEntry := map[*policy.Model]float64{}
	for t, rpm := range byTarget {
		byEntry[t.entry] += rpm
	}
	byProvider := map[*policy.Provider]float64{}
	for t, rpm := range byTarget {
		if sum := byEntry[t.entry]; t.entry.RPM > 0 && sum > t.entry.RPM { // members share what their pool may send
			rpm *= t.entry.RPM / sum
		}
		byProvider[t.provider] += rpm
	}
	for provider, rpm := range byProvider {
		total += min(rpm, orNoLimit(provider.RPM))
	}
	return total
}

func orNoLimit(rpm float64) float64 {
	if rpm == 0 {
		return math.Inf(1)
	}
	return rpm
}
