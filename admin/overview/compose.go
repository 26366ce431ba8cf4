package overview

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxListed bounds the keys, and the users, in each list of a Status.
const maxListed = 20

// Local is what this process knows by itself, without hearing from the others.
type Local struct {
	Policy     *policy.Policy
	Pauses     []work.Selector
	Connected  bool  // to NATS
	StoreError error // why an embedded server takes no job
	Losses     []status.Loss
}

// paused reports whether any pause covers a target.
func (l Local) paused(target status.Model) bool {
	underWildcard := l.Policy.Models[target.Name] == nil
	return slices.ContainsFunc(l.Pauses, func(p work.Selector) bool {
		ofModel := p.Model == target.Name || p.Model == policy.Wildcard && underWildcard
		if p.Provider == "" {
			return ofModel
		}
		return p.Provider == target.Provider && (ofModel || p.Model == "")
	})
}

// Status returns the state of the whole system.
func (r *Recorder) Status(now time.Time, local Local) Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Status{Rates: r.ratesLocked(now), Models: []Model{}, Pauses: append([]work.Selector{}, local.Pauses...)}
	var dispatcher status.Dispatcher // left empty if the latest is stale, so that old figures are not shown as current
	if !r.dispatcherAt.IsZero() && now.Sub(r.dispatcherAt) <= silentAfter {
		dispatcher = r.dispatcher
		s.Rates.Limit = r.rateLimit.perSecond(dispatcher.Models, local)
		s.Queue = &Queue{dispatcher.Queued, dispatcher.Running, dispatcher.Slots, round(dispatcher.OldestWait.Seconds()), expectedWait(dispatcher)}
		s.Spend = spendView(now, dispatcher.Spend, local.Policy)
		s.Spend.PerHour = r.spendPerHourLocked(now)
		s.Parked = dispatcher.Parked
		pools := map[string][]status.Model{}
		for _, m := range dispatcher.Models {
			if m.Member != nil {
				pools[m.Name] = append(pools[m.Name], m)
			} else {
				s.Models = append(s.Models, modelView(m, local.paused(m)))
			}
		}
		for _, members := range pools {
			s.Models = append(s.Models, poolView(members, local))
		}
		slices.SortFunc(s.Models, func(a, b Model) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Name, b.Name)) })
	}
	s.Keys, s.Users = r.heaviestLocked(now, dispatcher.Load, local.Pauses)
	s.Processes = r.processesLocked(now, dispatcher.Process, local.Policy.Digest)

	s.Traffic, s.Money = trafficFinding(s), moneyFinding(s.Spend)
	s.Health, s.Notices = healthFindings(s, local, now.Sub(r.started) <= silentAfter)
	return s
}

func (r *Recorder) ratesLocked(now time.Time) Rates {
	from, to := r.settled(now, rateSeconds)
	var sum second
	for n := from; n < to; n++ {
		s := r.secondLocked(n)
		sum.offered, sum.refused, sum.sent = sum.offered+s.offered, sum.refused+s.refused, sum.sent+s.sent
	}
	seconds := float64(max(1, to-from))
	return Rates{Offered: round(sum.offered / seconds), Refused: round(sum.refused / seconds), Sent: round(sum.sent / seconds)}
}

func modelView(m status.Model, paused bool) Model {
	return Model{Name: m.Name, Queued: m.Queued, Condition: conditionOf(m, paused)}
}

func conditionOf(m status.Model, paused bool) Condition {
	view := Condition{
		Provider: m.Provider, Breaker: m.Breaker, RPM: round(m.RPM),
		OpenFor: round(m.OpenFor.Seconds()), ThrottledFor: round(m.ThrottledFor.Seconds()),
		Running: m.Running, LastError: m.LastError, Paused: paused,
	}
	if m.Outage != nil {
		view.OpenOnlyFor = m.Outage.OnlyFor
	}
	if calls := m.Successes + m.Failures; calls > 0 {
		view.SuccessRate = new(float64(m.Successes) / float64(calls))
	}
	if m.MeanLatency > 0 {
		view.MeanLatency, view.P95Latency = new(m.MeanLatency.Seconds()), new(m.P95Latency.Seconds())
	}
	return view
}

func (c Condition) outOfUse() bool { return c.Breaker != status.Closed || c.Paused }

// rank puts models in trouble first and unused ones last, for a list may run to hundreds.
func (m Model) rank() int {
	switch {
	case m.outOfUse() || slices.ContainsFunc(m.Members, Member.outOfUse):
		return 0
	case m.SuccessRate != nil || m.Queued+m.Running > 0:
		return 1
	default:
		return 2
	}
}

// processesLocked compares each policy with the active dispatcher's, whose limits are the ones in force.
func (r *Recorder) processesLocked(now time.Time, dispatcher, ownPolicy string) []Process {
	inForce := cmp.Or(r.processes[dispatcher].Policy, ownPolicy)
	list := []Process{}
	for _, p := range r.processes {
		state := Up
		switch unheard := now.Sub(p.at); {
		case unheard > forgetAfter:
			continue
		case unheard > silentAfter:
			state = Silent
		case p.Draining:
			state = Draining
		}
		list = append(list, Process{
			ID: p.ID, Host: p.Host, PID: p.PID, Version: p.Version, Roles: p.Roles, State: state,
			Uptime: math.Round(p.Uptime.Seconds()), Dispatching: p.ID == dispatcher,
			Policy: p.Policy, PolicyDiffers: p.Policy != inForce, PolicyError: p.PolicyError,
		})
	}
	slices.SortFunc(list, func(a, b Process) int {
		return cmp.Or(slices.Compare(a.Roles, b.Roles), cmp.Compare(a.Host, b.Host), cmp.Compare(a.PID, b.PID), cmp.Compare(a.ID, b.ID))
	})
	return list
}
