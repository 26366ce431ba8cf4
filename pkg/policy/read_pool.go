package policy

import (
	"cmp"
	"slices"
)

const maxRank = 100

// readPool reads a model that has a list of providers, or a pool. A member takes from
// the model each field that it does not give itself, but for the limits, which they share.
func (r *reader) readPool(m *Model, own *Target, f fields) {
	if f["pool"].given() && f["provider"].given() {
		f["provider"].fail("cannot stand beside pool: make it one of the pool's members, as in - {provider: main}")
	}
	listed := f["provider"]
	if f["pool"].given() {
		listed = f["pool"]
	}
	items := listed.items(maxMembers)
	if len(items) == 0 {
		listed.fail("names no provider: list some, as in provider: [first, second]")
	}
	own.read(f)
	pool := &Pool{}
	for _, item := range items {
		member := r.readMember(*own, item, f["pool"].given())
		switch {
		case member.Provider == nil:
		case slices.ContainsFunc(pool.Members, func(t *Target) bool { return t.Provider == member.Provider && t.Upstream == member.Upstream }):
			item.fail("has %s in the pool a second time: remove it, or give it another upstream", quote(member.Provider.Name))
		default:
			pool.Members = append(pool.Members, member)
		}
	}
	if len(pool.Members) == 0 {
		m.setFirstTarget(own)
		return
	}
	pool.nameMembers()
	slices.SortStableFunc(pool.Members, func(a, b *Target) int { return cmp.Compare(a.Rank, b.Rank) })
	m.setFirstTarget(pool.Members[0])
	m.Limits, m.Pool = own.Limits, pool
}

func (r *reader) readMember(member Target, item value, mayDiffer bool) *Target {
	member.Shared, member.Limits, member.Rank = member.Limits, Limits{}.withDefaults(), 1
	switch {
	case item.node.kind != mapping:
		r.readProviderOf(&member, item)
	case mayDiffer:
		f := item.fields(append(slices.Clone(targetFields), "rank")...)
		r.readProviderOf(&member, f["provider"])
		member.read(f)
		whole(f["rank"], &member.Rank, 1, maxRank)
	default:
		item.fail("expected a provider's name: for members that differ, write pool: in place of provider:")
	}
	return &member
}

func (p *Pool) nameMembers() {
	uses := map[*Provider]int{}
	for _, member := range p.Members {
		uses[member.Provider]++
	}
	for _, member := range p.Members {
		member.Name = member.Provider.Name
		if uses[member.Provider] > 1 && member.Upstream != "" {
			member.Name += "/" + member.Upstream
		}
	}
}
