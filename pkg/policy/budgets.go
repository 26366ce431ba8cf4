package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A budget can be kept only if the highest possible cost of each call is known before the call leaves.
// A budgetGap is a model that a budget covers, with a target whose highest cost is unknown.
type budgetGap struct {
	model  *Model
	reason string
}

// budgetGaps returns at most one gap for each model.
func (p *Policy) budgetGaps() (gaps []budgetGap) {
	keys := []*Key{{NamesUsers: true}} // callers of a keyless API name their own tier
	if len(p.Keys) > 0 {
		keys = sorted(p.Keys)
	}
	seen := map[*Model]bool{}
	tiers, models := sorted(p.Tiers), sorted(p.Models)
	for _, k := range keys {
		for _, gap := range p.gapsOf(k, tiers, models) {
			if !seen[gap.model] {
				seen[gap.model] = true
				gaps = append(gaps, gap)
			}
		}
	}
	return gaps
}

// gapsOf returns the gaps among the models that one key can reach, in any tier that its calls can have.
func (p *Policy) gapsOf(k *Key, tiers []*Tier, models []*Model) (gaps []budgetGap) {
	if !k.NamesUsers {
		tiers = []*Tier{p.Tier(k.Tier)}
	}
	var budgeted, uncapped *Tier // the first tier under a budget, and the first of those without max_tokens
	for _, t := range tiers {
		if p.budgeted(k, t) {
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
		models = p.reachableModels(k.Models)
	}
	for _, m := range models {
		switch targets := m.Targets(); {
		case slices.ContainsFunc(targets, (*Target).lacksPrice):
			gaps = append(gaps, budgetGap{m, fmt.Sprintf(
				"has no price%s, so %s cannot be kept: add price (0 if it is free)", m.atMember((*Target).lacksPrice), p.budgetName(k, budgeted))})
		case uncapped != nil && slices.ContainsFunc(targets, (*Target).hasUnboundedCost):
			gaps = append(gaps, budgetGap{m, fmt.Sprintf(
				"has no bound on its output%s, so %s cannot be kept: add max_output, or max_tokens to tier %q "+
					"(for an embedding model, price its output at 0)", m.atMember((*Target).hasUnboundedCost), p.budgetName(k, uncapped), uncapped.Name)})
		}
	}
	return gaps
}

// atMember names, for a message, the first member of a pool that has a fault.
func (m *Model) atMember(faulty func(*Target) bool) string {
	if m.Pool == nil {
		return ""
	}
	return " at member " + quote(m.Pool.Members[slices.IndexFunc(m.Pool.Members, faulty)].Name)
}

func (t *Target) lacksPrice() bool { return t.Price == nil }

// hasUnboundedCost reports whether a priced target charges for output, and may write any amount of it.
func (t *Target) hasUnboundedCost() bool {
	return t.MaxOutput == 0 && t.Price.ChargesForOutput() && !t.writesNothing()
}

// budgetName names, for a message, the widest budget that covers a key's calls in a tier.
func (p *Policy) budgetName(k *Key, t *Tier) string {
	switch {
	case p.Budget.Daily > 0:
		return "budget.daily"
	case p.Budget.Monthly > 0:
		return "budget.monthly"
	}
	team := cmp.Or(p.Teams[k.Team], &Team{})
	return cmp.Or(
		nameOfBudget("team", team.Name, team.DailyBudget, team.MonthlyBudget),
		nameOfBudget("key", k.Name, k.DailyBudget, k.MonthlyBudget),
		nameOfBudget("tier", t.Name, t.DailyBudget, t.MonthlyBudget),
	)
}

func nameOfBudget(kind, name string, daily, monthly Money) string {
	switch {
	case daily > 0:
		return fmt.Sprintf("the daily_budget of %s %q", kind, name)
	case monthly > 0:
		return fmt.Sprintf("the monthly_budget of %s %q", kind, name)
	}
	return ""
}

// budgeted reports whether any budget covers a key's calls in a tier.
func (p *Policy) budgeted(k *Key, t *Tier) bool {
	team := cmp.Or(p.Teams[k.Team], &Team{})
	return max(p.Budget.Daily, p.Budget.Monthly, team.DailyBudget, team.MonthlyBudget,
		k.DailyBudget, k.MonthlyBudget, t.DailyBudget, t.MonthlyBudget) > 0
}

// reachableModels returns the models that may answer calls to the names, fallbacks included.
func (p *Policy) reachableModels(names []string) []*Model {
	reached := map[string]*Model{}
	for _, name := range names {
		if m := p.Model(name); m != nil {
			reached[m.Name] = m
			for _, fallback := range m.Fallback {
				reached[p.Model(fallback).Name] = p.Model(fallback)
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
	if err := p.checkTeam(k.Team); err != nil { // its keys would be free of the team's budgets
		return err
	}
	if gaps := p.gapsOf(k, sorted(p.Tiers), sorted(p.Models)); len(gaps) > 0 {
		return fmt.Errorf("model %q %s", gaps[0].model.Name, gaps[0].reason)
	}
	return nil
}
