package overview

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

// poolView returns the one row of a pool, with its members under it.
func poolView(members []status.Model, local Local) Model {
	slices.SortStableFunc(members, func(a, b status.Model) int { return cmp.Compare(a.Member.Rank, b.Member.Rank) })
	unpaused := slices.DeleteFunc(slices.Clone(members), local.paused)
	allPaused := len(unpaused) == 0
	if allPaused {
		unpaused = members
	}
	best := slices.MinFunc(unpaused, compareHealth)
	whole := status.Model{
		Name: best.Name, RPM: poolRPM(unpaused, local.Policy),
		Breaker: best.Breaker, OpenFor: best.OpenFor, Outage: best.Outage, ThrottledFor: best.ThrottledFor, LastError: best.LastError,
		SilentFor: best.SilentFor, Unanswered: best.Unanswered,
	}
	var views []Member
	var took time.Duration
	for _, m := range members {
		whole.Queued, whole.Running = whole.Queued+m.Queued, whole.Running+m.Running
		whole.Successes, whole.Failures = whole.Successes+m.Successes, whole.Failures+m.Failures
		whole.P95Latency, whole.LastError = max(whole.P95Latency, m.P95Latency), cmp.Or(whole.LastError, m.LastError)
		took += m.MeanLatency * time.Duration(m.Successes)
		views = append(views, memberView(m, local))
	}
	whole.MeanLatency = took / time.Duration(max(1, whole.Successes))
	view := modelView(whole, local) // with no provider, so that one member's pause is not taken for the pool's
	view.Provider, view.Paused, view.Members = members[0].Provider, allPaused, views
	return view
}

// compareHealth puts first the member that can serve soonest.
func compareHealth(a, b status.Model) int {
	order := []status.BreakerState{status.Closed, status.HalfOpen, status.Open}
	return cmp.Or(cmp.Compare(slices.Index(order, a.Breaker), slices.Index(order, b.Breaker)),
		cmp.Compare(a.OpenFor, b.OpenFor), cmp.Compare(a.SilentFor, b.SilentFor), cmp.Compare(a.ThrottledFor, b.ThrottledFor))
}

// poolRPM returns the joint pace of the members that are up, or of all if none is; 0 is no limit.
func poolRPM(members []status.Model, p *policy.Policy) float64 {
	if up := slices.DeleteFunc(slices.Clone(members), func(m status.Model) bool { return m.Breaker == status.Open }); len(up) > 0 {
		members = up
	}
	if rpm := jointRPM(members, p); !math.IsInf(rpm, 1) {
		return rpm
	}
	return 0
}

func memberView(m status.Model, local Local) Member {
	view := Member{Name: m.Member.Name, Rank: m.Member.Rank, Condition: conditionOf(m, local), Spills: m.Member.Spills}
	limited := func(l policy.Limits) bool { return l.RPM > 0 || l.TPM > 0 || l.Concurrency > 0 }
	if model := local.Policy.Model(m.Name); model != nil {
		if target := model.Target(view.Name); target != nil && (limited(target.Limits) || limited(target.Provider.Limits)) {
			view.Load = new(round(m.Member.Load))
		}
	}
	if m.Member.InputTokens > 0 {
		view.CachedShare = new(float64(m.Member.CachedTokens) / float64(m.Member.InputTokens))
	}
	return view
}

// memberTrouble has a warning for each member in trouble. None is critical, since the pool's other members serve its jobs.
func memberTrouble(pool Model) (found []Finding) {
	for _, m := range pool.Members {
		name := "Member " + human.Quote(m.Name) + " of model " + human.Quote(pool.Name)
		if f, troubled := trouble(name, m.Condition, "go to other members"); troubled && !m.Paused {
			f.Level = Warning
			found = append(found, f)
		}
	}
	return found
}
