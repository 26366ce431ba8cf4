package overview

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxListed is the most keys, and the most users, in each list of a Status.
const maxListed = 20

// Setting is what the process that draws the picture knows for itself.
type Setting struct {
	Policy    *policy.Policy
	Pauses    []work.Selector
	Connected bool // to NATS
}

func (s Setting) modelPaused(name string) bool {
	wild := s.Policy.Models[name] == nil
	return slices.Contains(s.Pauses, work.Selector{Model: name}) || (wild && slices.Contains(s.Pauses, work.Selector{Model: policy.Wildcard}))
}

// Status returns the picture as it is now.
func (r *Recorder) Status(now time.Time, set Setting) Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Status{Rates: r.ratesLocked(now), Models: []Model{}, Pauses: append([]work.Selector{}, set.Pauses...)}
	var pulse status.Dispatcher // a stale one would pass the past off as the present
	if !r.pulseAt.IsZero() && now.Sub(r.pulseAt) <= silentAfter {
		pulse = r.pulse
		s.Rates.Limit = r.pace.limit(pulse.Models, set)
		s.Queue = &Queue{pulse.Queued, pulse.Running, pulse.Slots, round(pulse.OldestWait.Seconds()), expectedWait(pulse)}
		s.Spend = spend(now, pulse.Spend, set.Policy)
		s.Spend.PerHour = r.spendPerHourLocked(now)
		for _, m := range pulse.Models {
			s.Models = append(s.Models, model(m, set.modelPaused(m.Name)))
		}
		slices.SortFunc(s.Models, func(a, b Model) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Name, b.Name)) })
	}
	s.Keys, s.Users = r.heaviestLocked(now, pulse.Load, set.Pauses)
	s.Processes = r.processesLocked(now, pulse.Process, set.Policy.Digest)

	s.Traffic, s.Money = judgeTraffic(s), judgeMoney(s.Spend)
	s.Health, s.Notices = judgeHealth(s, set.Connected, now.Sub(r.started) <= silentAfter)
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

func (r *Recorder) spendPerHourLocked(now time.Time) float64 {
	from, to := r.settled(now, callerSeconds)
	spent := r.pulse.Spend.System.Spent
	for n := from; n < to; n++ {
		// A second with more spent than now belongs to yesterday.
		if first := r.secondLocked(n); !first.pulseAt.IsZero() && first.pulseAt.Before(r.pulseAt) && first.spent <= spent {
			return (spent - first.spent).USD() / r.pulseAt.Sub(first.pulseAt).Hours()
		}
	}
	return 0
}

func model(m status.Model, paused bool) Model {
	view := Model{
		Name: m.Name, Provider: m.Provider, Breaker: m.Breaker, RPM: round(m.RPM),
		OpenFor: round(m.OpenFor.Seconds()), ThrottledFor: round(m.ThrottledFor.Seconds()),
		Queued: m.Queued, Running: m.Running, LastError: m.LastError, Paused: paused,
	}
	if calls := m.Successes + m.Failures; calls > 0 {
		view.SuccessRate = new(float64(m.Successes) / float64(calls))
	}
	if m.MeanLatency > 0 {
		view.MeanLatency, view.P95Latency = new(m.MeanLatency.Seconds()), new(m.P95Latency.Seconds())
	}
	return view
}

// rank puts models in trouble first and unused ones last, for a list may run to hundreds.
func (m Model) rank() int {
	switch {
	case m.Breaker != status.Closed || m.Paused:
		return 0
	case m.SuccessRate != nil || m.Queued+m.Running > 0:
		return 1
	default:
		return 2
	}
}

func spend(now time.Time, today status.Spend, p *policy.Policy) *Spend {
	account := func(o work.Owner, a budget.Balance, budget policy.Money) Account {
		return Account{o, a.Spent.USD(), a.Held.USD(), budget.USD()}
	}
	s := &Spend{
		Day: today.Day, Timezone: p.Budget.Timezone.String(), ResetsIn: math.Round(p.Budget.Reset(now).Sub(now).Seconds()),
		System: account(work.Owner{}, today.System, p.Budget.Daily), Keys: []Account{}, Users: []Account{},
	}
	for _, amount := range today.Hours[:now.In(p.Budget.Timezone).Hour()+1] {
		s.Hours = append(s.Hours, amount.USD())
	}
	for i, spender := range today.Keys {
		var budget policy.Money
		if key := p.Keys[spender.Key]; key != nil {
			budget = key.DailyBudget
		}
		// A small spender still matters when it is near its own budget.
		if a := account(spender.Owner, spender.Balance, budget); i < maxListed || a.Used() >= nearlySpent {
			s.Keys = append(s.Keys, a)
		}
	}
	for _, spender := range today.Users {
		s.Users = append(s.Users, account(spender.Owner, spender.Balance, 0))
	}
	return s
}

// Used returns the fraction of the budget that is spent; 0 without a budget.
func (a Account) Used() float64 {
	if a.Budget == 0 {
		return 0
	}
	return a.Spent / a.Budget
}

// weight is what one caller has offered lately, and has in the queue.
type weight struct{ recent, minute, jobs float64 }

type weights map[work.Owner]weight

func (w weights) add(o work.Owner, more weight) {
	w[o] = weight{w[o].recent + more.recent, w[o].minute + more.minute, w[o].jobs + more.jobs}
}

// heaviestLocked joins what callers offer with what they have queued: one that is refused at its bucket shows only in the first.
func (r *Recorder) heaviestLocked(now time.Time, load status.QueueCounts, pauses []work.Selector) (keys, users []Caller) {
	byKey, byUser := weights{}, weights{}
	from, to := r.settled(now, callerSeconds)
	recentFrom, _ := r.settled(now, rateSeconds)
	for n := from; n < to; n++ {
		var perSecond float64
		if n >= recentFrom {
			perSecond = 1 / float64(to-recentFrom)
		}
		counts := r.callersLocked(n)
		for o, calls := range counts.keys {
			byKey.add(o, weight{recent: calls * perSecond, minute: calls})
		}
		for o, calls := range counts.users {
			byUser.add(o, weight{recent: calls * perSecond, minute: calls})
		}
	}
	for name, key := range load.Keys {
		byKey.add(work.Owner{Key: name}, weight{jobs: float64(key.Jobs)})
	}
	for _, user := range load.Heaviest {
		byUser.add(user.Owner, weight{jobs: float64(user.Jobs)})
	}
	return byKey.heaviest(pauses), byUser.heaviest(pauses)
}

func (w weights) heaviest(pauses []work.Selector) []Caller {
	// The present counts as if it had lasted the minute, so that a new flood leads the list at once.
	score := func(o work.Owner) float64 { return max(w[o].recent*callerSeconds, w[o].minute) + w[o].jobs }
	owners := slices.SortedFunc(maps.Keys(w), func(a, b work.Owner) int {
		return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User))
	})
	callers := []Caller{}
	for _, o := range owners[:min(len(owners), maxListed)] {
		callers = append(callers, Caller{
			Key: o.Key, User: o.User, Offered: round(w[o].recent), LastMinute: int(math.Round(w[o].minute)), Jobs: int(w[o].jobs),
			Paused: slices.Contains(pauses, work.Selector{Key: o.Key, User: o.User}),
		})
	}
	return callers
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
