package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A budget is hard only if the most that each call can cost is known before it leaves.
// A gap is a model under a budget for which it is not.
type gap struct {
	model  *Model
	reason string
}

// budgetGaps returns at most one gap for each model.
func (p *Policy) budgetGaps() (gaps []gap) {
	keys := []*Key{{NamesUsers: true}} // callers of a keyless API name their own tier
	if len(p.Keys) > 0 {
		keys = sorted(p.Keys)
	}
	seen := map[*Model]bool{}
	add := func(found []gap) {
		for _, g := range found {
			if !seen[g.model] {
				seen[g.model] = true
				gaps = append(gaps, g)
			}
		}
	}
	tiers, models := sorted(p.Tiers), sorted(p.Models)
	for _, k := range keys {
		add(p.gapsOf(k, tiers, models))
	}
	return gaps
}

func (p *Policy) gapsOf(k *Key, tiers []*Tier, models []*Model) (gaps []gap) {
	if !k.NamesUsers {
		tiers = []*Tier{p.Tier(k.Tier)}
	}
	var budgeted, uncapped *Tier
	for _, t := range tiers {
		if p.Budget.Daily > 0 || k.DailyBudget > 0 || t.DailyBudget > 0 {
			budgeted = cmp.Or(budgeted, t)
			if t.MaxTokens == 0 {
				uncapped = cmp.Or(uncapped, t)
			}
		}
	}
	if budgeted == nil {
		return nil
	}
	if !k.Allows(Wildcard) {
		models = p.reach(k.Models)
	}
	for _, m := range models {
		switch {
		case m.Price == nil:
			gaps = append(gaps, gap{m, fmt.Sprintf(
				"has no price, so %s cannot be kept: add price (0 if it is free)", p.budgetName(k, budgeted))})
		case uncapped != nil && m.MaxOutput == 0 && m.Price.Output > 0 && !m.Targets()[0].onlyEmbeds():
			gaps = append(gaps, gap{m, fmt.Sprintf(
				"has no bound on its output, so %s cannot be kept: add max_output, or max_tokens to tier %q "+
					"(for an embedding model, price its output at 0)", p.budgetName(k, uncapped), uncapped.Name)})
		}
	}
	return gaps
}

func (p *Policy) budgetName(k *Key, t *Tier) string {
	switch {
	case p.Budget.Daily > 0:
		return "budget.daily"
	case k.DailyBudget > 0:
		return fmt.Sprintf("the daily_budget of key %q", k.Name)
	default:
		return fmt.Sprintf("the daily_budget of tier %q", t.Name)
	}
}

// reach returns the models that may answer calls to the names, fallbacks included.
func (p *Policy) reach(names []string) []*Model {
	reached := map[string]*Model{}
	for _, name := range names {
		if m := p.Model(name); m != nil {
			reached[m.Name] = m
			for _, link := range m.Fallback {
				reached[p.Model(link).Name] = p.Model(link)
			}
		}
	}
	return sorted(reached)
}

func sorted[T any](byName map[string]T) []T {
	values := make([]T, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

// CheckBudgets reports a budget that could not be kept for the calls of a key from outside the file.
func (p *Policy) CheckBudgets(k *Key) error {
	if gaps := p.gapsOf(k, sorted(p.Tiers), sorted(p.Models)); len(gaps) > 0 {
		return fmt.Errorf("model %q %s", gaps[0].model.Name, gaps[0].reason)
	}
	return nil
}
