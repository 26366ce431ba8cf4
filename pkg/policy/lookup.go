package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"
)

// Model returns the entry that serves a name, or nil.
func (p *Policy) Model(name string) *Model {
	if m, ok := p.Models[name]; ok {
		return m
	}
	return p.Models[Wildcard]
}

// Chain returns the names that may answer a call to the named model without translation,
// in the order they are tried. Those whose provider does not speak api are left out.
func (p *Policy) Chain(name string, api API) []string {
	first := p.Model(name)
	if first == nil {
		return nil
	}
	var chain []string
	for _, link := range append([]string{name}, first.Fallback...) {
		if m := p.Model(link); m != nil && m.Speaks(api) && !slices.Contains(chain, link) {
			chain = append(chain, link)
		}
	}
	return chain
}

// Tier returns the named tier, or free for an unknown name.
func (p *Policy) Tier(name string) *Tier {
	if t, ok := p.Tiers[name]; ok {
		return t
	}
	return p.Tiers["free"]
}

// UserTier returns the tier of a user of the named key. A tier that the policy lacks has free's bucket and weight,
// and the budgets and cap of the key's own tier, so that a slip in a name lifts no limit. Where that has none, free's stay.
func (p *Policy) UserTier(key, name string) *Tier {
	if t, ok := p.Tiers[name]; ok {
		return t
	}
	k, free := p.Keys[key], p.Tier(name)
	if k == nil || free == nil {
		return free
	}
	t, own := *free, p.Tier(k.Tier)
	t.DailyBudget, t.MonthlyBudget = cmp.Or(own.DailyBudget, t.DailyBudget), cmp.Or(own.MonthlyBudget, t.MonthlyBudget)
	t.MaxTokens = cmp.Or(own.MaxTokens, t.MaxTokens)
	return &t
}

// TeamOf returns the name of the team that the named key is in, or "" for none.
func (p *Policy) TeamOf(key string) string {
	if k := p.Keys[key]; k != nil {
		return k.Team
	}
	return ""
}

// WithKeys returns a copy that has further keys. Where a name clashes, the policy's own key stays.
// The digest is that of the original.
func (p *Policy) WithKeys(extra []*Key) *Policy {
	joined := *p
	joined.Keys = make(map[string]*Key, len(p.Keys)+len(extra))
	for _, key := range extra {
		joined.Keys[key.Name] = key
	}
	maps.Copy(joined.Keys, p.Keys)
	return &joined
}

// Speaks reports whether the provider serves an API.
func (p *Provider) Speaks(api API) bool { return slices.Contains(p.APIs, api) }

// Allows reports whether the key may ask for a model.
func (k *Key) Allows(model string) bool {
	return len(k.Models) == 0 || slices.Contains(k.Models, model) || slices.Contains(k.Models, Wildcard)
}

// HashKey returns the form in which a caller's secret is kept and compared.
func HashKey(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Day names the budget day that holds t, as 2006-01-02.
func (b Budget) Day(t time.Time) string { return t.In(b.Timezone).Format(time.DateOnly) }

// Reset returns the start of the budget day after the one that holds t.
func (b Budget) Reset(t time.Time) time.Time {
	year, month, day := t.In(b.Timezone).Date()
	reset := time.Date(year, month, day+1, 0, 0, 0, 0, b.Timezone)
	if b.Day(reset) == b.Day(t) { // the clocks skip this midnight
		_, reset = reset.ZoneBounds()
	}
	return reset
}

// Month names the calendar month that holds t, as 2006-01.
func (b Budget) Month(t time.Time) string { return t.In(b.Timezone).Format("2006-01") }

// MonthlyReset returns the start of the calendar month after the one that holds t.
func (b Budget) MonthlyReset(t time.Time) time.Time {
	year, month, _ := t.In(b.Timezone).Date()
	return b.Reset(time.Date(year, month+1, 0, 12, 0, 0, 0, b.Timezone)) // noon on its last day
}

// InBackground reports whether the policy makes all of a user's jobs background work. Either the user's tier
// or the key's may, so a key cannot raise its priority by naming another tier.
func (p *Policy) InBackground(key, tier string) bool {
	background := func(t *Tier) bool { return t != nil && t.Background }
	k := p.Keys[key]
	return background(p.Tiers[tier]) || k != nil && background(p.Tiers[k.Tier])
}
