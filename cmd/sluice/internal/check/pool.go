package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/pkg/policy"
)

// pool says what holds for a model's members together. Each is then described by itself.
func (r *report) pool(m *policy.Model) {
	members := m.Targets()
	r.item("%s: a pool of %s; a conversation stays with one, and new ones go to the least loaded",
		modelName(m.Name), count(len(members), "member", "members"))
	if limits := pace(jointLimits(members)); len(limits) > 0 {
		r.detail("their limits add up to %s", limits)
	}
	if limits := pace(m.Limits); len(limits) > 0 {
		r.detail("the model limits all together to %s", limits)
	}
	if members[0].Rank != members[len(members)-1].Rank {
		r.detail("a higher rank is used only when the lower ones have no room")
	}
	if len(m.Fallback) > 0 {
		r.detail("if no member can serve, or after %s in the queue: %s", duration(m.FallbackAfter), fallbacks(m))
	}
}

// jointLimits sums the limits on calls that every member has, itself or at its provider.
func jointLimits(members []*policy.Target) policy.Limits {
	return policy.Limits{
		RPM:         sumOf(members, func(l policy.Limits) float64 { return l.RPM }),
		Concurrency: sumOf(members, func(l policy.Limits) int { return l.Concurrency }),
	}
}

func sumOf[N int | float64](members []*policy.Target, limit func(policy.Limits) N) (sum N) {
	used := map[*policy.Provider]N{}
	for _, t := range members {
		own, shared := limit(t.Limits), limit(t.Provider.Limits)
		if shared > 0 {
			own = min(cmp.Or(own, shared), shared-used[t.Provider])
		} else if own == 0 {
			return 0
		}
		used[t.Provider] += own
		sum += own
	}
	return sum
}

func modelName(name string) string { return either(name == policy.Wildcard, "any other name", name) }

func targetName(p *policy.Policy, t *policy.Target) string {
	if p.Models[t.Model].Pool == nil {
		return modelName(t.Model)
	}
	return fmt.Sprintf("%s, member of rank %d", modelName(t.Model), t.Rank)
}

func (s *slips) pool(at string, m *policy.Model) {
	members := m.Targets()
	for i, t := range members {
		twin := slices.IndexFunc(members[:i], func(other *policy.Target) bool { return sameAccount(t, other) })
		if twin >= 0 {
			s.add(true, "%s: %s and %s have the same address and key, so they are one account with one set of limits: remove one", at, members[twin].Name, t.Name)
		}
		s.add(!shareCalls(t.Provider, members[0].Provider),
			"%s: %s and %s serve none of the same APIs, so no call can go to both", at, members[0].Name, t.Name)
	}
	last := members[len(members)-1]
	if i := slices.IndexFunc(members, func(t *policy.Target) bool { return t.Rank < last.Rank && unlimited(t) }); i >= 0 {
		s.add(true, "%s: %s has no limit, so it always has room, and %s is used only when it fails: give it rpm, tpm or concurrency", at, members[i].Name, last.Name)
	}
}

func unlimited(t *policy.Target) bool { return len(pace(t.Limits))+len(pace(t.Provider.Limits)) == 0 }

// sameAccount goes by all that is sent with a call, since a header or a query parameter can choose the account too.
func sameAccount(a, b *policy.Target) bool {
	x, y := a.Provider, b.Provider
	return x.URL == y.URL && x.Key == y.Key && a.Upstream == b.Upstream && slices.Equal(x.Headers, y.Headers) && slices.Equal(x.Query, y.Query)
}
