package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/pkg/policy"
)

func (r *report) policy(p *policy.Policy) {
	r.section("Providers", func() { eachByName(p.Providers, r.provider) })
	r.section("Models", func() {
		eachByName(p.Models, func(m *policy.Model) { r.model(p, m) })
		if p.DefaultModel != "" {
			r.item("A call that names no model goes to %s.", p.DefaultModel)
		}
	})
	r.section("Keys", func() {
		eachByName(p.Keys, r.key)
		if len(p.Keys) == 0 {
			r.item("None: until one is created, anyone %s may call, in tier open or the one they name.",
				either(p.AllowAnonymous, "who can reach the API", "on this machine"))
		}
		if origins := p.CORS.Origins; len(origins) > 0 {
			r.item("Pages may call from a browser, if their origin is %s.", strings.Join(origins, " or "))
		}
	})
	r.section("Tiers, for each user", func() { eachByName(p.Tiers, r.tier) })
	r.section("Money", func() { r.money(p) })
	r.section("Failures", func() {
		r.item("A job gets %s at each model, %s to %s apart.",
			count(p.Retry.Attempts, "attempt", "attempts"), duration(p.Retry.Base), duration(p.Retry.Max))
		r.item("A model rests for %s after %s; then it gets %s at a time, and is back after %s.",
			duration(p.Breaker.Cooldown), count(p.Breaker.Failures, "failure", "failures"),
			count(p.Breaker.Probes, "probe", "probes"), count(p.Breaker.Successes, "success", "successes"))
		r.item("An attempt has %s.", timeouts(p.Timeouts))
	})
	r.section("Queue", func() {
		q := p.Queue
		r.item("Holds up to %d jobs and %s; a request may be %s.", q.MaxJobs, size(q.MaxBytes), size(q.MaxBody))
		r.item("A job may wait %s, an async one %s; results are kept for %s.",
			duration(q.MaxWait), duration(q.MaxWaitAsync), duration(q.KeepResults))
		r.item("A waiting stream gets a keep-alive every %s.", duration(q.Keepalive))
	})
}

func eachByName[T any](entries map[string]T, visit func(T)) {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		visit(entries[name])
	}
}

// pace describes the limits that are set. It is empty if none is.
func pace(l policy.Limits) (c clauses) {
	if l.RPM > 0 {
		gap := time.Duration(float64(time.Minute) / l.RPM).Round(time.Microsecond)
		c.add(true, "%s calls a minute (one every %s)", number(l.RPM), duration(gap))
		c.add(l.Burst > 1, "%d together after a quiet time", l.Burst)
	}
	c.add(l.TPM > 0, "%d tokens a minute, in bursts of %d", l.TPM, l.TokenBurst)
	c.add(l.InputTPM > 0, "%d input tokens a minute", l.InputTPM)
	c.add(l.OutputTPM > 0, "%d output tokens a minute", l.OutputTPM)
	c.add(l.Concurrency > 0, "%s at once", count(l.Concurrency, "call", "calls"))
	return c
}

func timeouts(t policy.Timeouts) string {
	return duration(t.FirstToken) + " for its first token, " + duration(t.Idle) + " between events and " + duration(t.Total) + " in all"
}

func (r *report) provider(p *policy.Provider) {
	apis := make([]string, len(p.APIs))
	for i, api := range p.APIs {
		apis[i] = string(api)
	}
	r.item("%s: %s, for %s (kind %s)", p.Name, p.URL, strings.Join(apis, ", "), cmp.Or(p.Kind, providerkind.Generic))
	if text := translations(p); text != "" {
		r.detail("%s", text)
	}
	if limits := pace(p.Limits); len(limits) > 0 {
		r.detail("shared by its models: %s", limits)
	}
	var c clauses
	c.add(p.Key != "", "sends its key in %s", cmp.Or(p.AuthHeader, "the API's usual header"))
	for _, header := range p.Headers {
		// A process without the provider's key is without its headers' values too.
		c.add(true, "%s header %s", either(header.Value == "" && p.Key != "", "removes", "sets"), header.Name)
	}
	for _, param := range p.Query {
		c.add(true, "adds query parameter %s", param.Name)
	}
	c.add(len(p.Drop) > 0, "drops %s", strings.Join(p.Drop, ", "))
	c.add(p.CapField != "" && !slices.Contains(p.Drop, p.CapField), "takes a chat call's cap as %s", p.CapField)
	c.add(!p.IncludeUsage, "does not ask for usage in streams")
	c.add(!p.CountsCachedInput(), "cached input does not count against tpm")
	c.add(p.CountsMaxTokens, "unused max_tokens count against tpm")
	if len(c) > 0 {
		r.detail("%s", c)
	}
}

func (r *report) model(p *policy.Policy, m *policy.Model) {
	if m.Pool != nil {
		r.pool(m)
	}
	for _, target := range m.Targets() {
		r.target(p, target)
	}
	if m.Pool == nil && len(m.Fallback) > 0 {
		r.detail("on failure, or after %s in the queue: %s", duration(m.FallbackAfter), fallbacks(m))
	}
}

func fallbacks(m *policy.Model) string { return strings.Join(m.Fallback, ", then ") }

func (r *report) target(p *policy.Policy, t *policy.Target) {
	r.item("%s: on %s%s", targetName(p, t), t.Provider.Name,
		either(t.Upstream != "", ", as "+t.Upstream, ""))
	if limits := pace(t.Limits); len(limits) > 0 {
		r.detail("%s", limits)
	} else if unlimited(t) && len(pace(t.Shared)) == 0 {
		r.detail("no limit here or on its provider: calls leave as fast as they come")
	}
	if t.Price != nil {
		r.price(t.Price)
	}
	var c clauses
	c.add(t.Context > 0, "reads at most %d tokens", t.Context)
	c.add(t.MaxOutput > 0, "writes at most %d tokens", t.MaxOutput)
	c.add(t.Prefill, "can continue a cut answer")
	c.add(t.Timeouts != p.Timeouts, "has %s", timeouts(t.Timeouts))
	if len(c) > 0 {
		r.detail("%s", c)
	}
}

func (r *report) price(p *policy.Price) {
	r.detail("a million tokens cost %s", tokenPrices(p))
	if long := p.LongContext; long != nil {
		r.detail("with more than %d tokens of input: %s", long.From, tokenPrices(&long.Price))
	}
	if p.ServiceTiers != nil {
		var c clauses
		for _, name := range slices.Sorted(maps.Keys(p.ServiceTiers.Multipliers)) {
			c.add(true, "%s costs %s times that", name, p.ServiceTiers.Multipliers[name])
		}
		r.detail("%s", c)
	}
}

func tokenPrices(p *policy.Price) string {
	text := fmt.Sprintf("%s in, %s cached, %s out", p.Input, p.CachedInput, p.Output)
	if write := p.CacheWrite; write != nil {
		text += fmt.Sprintf(", %s written to the cache (%s for an hour)", write.Default, write.OneHour)
	}
	return text
}

func (r *report) key(k *policy.Key) {
	var c clauses
	c.add(true, "tier %s", k.Tier)
	c.add(k.Team != "", "team %s", k.Team)
	c.add(k.NamesUsers, "names its own users and their tiers")
	c.add(k.Rate > 0, "a burst of %d calls, then %s a second", k.Burst, number(k.Rate))
	c.add(k.MaxQueued > 0, "up to %d queued", k.MaxQueued)
	c.add(k.DailyBudget > 0, "%s a day", k.DailyBudget)
	c.add(k.MonthlyBudget > 0, "%s a month", k.MonthlyBudget)
	c.add(!k.Expires.IsZero(), "%s at %s", either(k.Expired(time.Now()), "expired", "expires"), k.Expires.Format(time.RFC3339))
	c.add(!k.Allows(policy.Wildcard), "only %s", strings.Join(k.Models, ", "))
	r.item("%s: %s", k.Name, c)
}

func (r *report) tier(t *policy.Tier) {
	var c clauses
	c.add(t.Rate > 0, "a burst of %d calls, then %s a second", t.Burst, number(t.Rate))
	c.add(t.Rate == 0, "any rate")
	c.add(t.Wait > 0, "waits up to %s for its turn", duration(t.Wait))
	c.add(true, "weight %s", number(t.Weight))
	c.add(t.DailyBudget > 0, "%s a day", t.DailyBudget)
	c.add(t.MonthlyBudget > 0, "%s a month", t.MonthlyBudget)
	c.add(t.MaxTokens > 0, "answers of up to %d tokens", t.MaxTokens)
	r.item("%s: %s", t.Name, c)
}

func budgets(daily, monthly policy.Money) string {
	var c clauses
	c.add(daily > 0, "%s a day", daily)
	c.add(monthly > 0, "%s a month", monthly)
	return strings.Join(c, " and ")
}

func (r *report) money(p *policy.Policy) {
	if limits := budgets(p.Budget.Daily, p.Budget.Monthly); limits != "" {
		r.item("The whole system may spend %s.", limits)
	} else {
		r.item("The system as a whole has no budget.")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Teams)) {
		r.item("Team %s may spend %s.", name, cmp.Or(budgets(p.Teams[name].DailyBudget, p.Teams[name].MonthlyBudget), "any amount"))
	}
	r.item("Days end at midnight, %s. From %s of a budget on, the cheapest model of a chain goes first.",
		p.Budget.Timezone, percent(p.Budget.DegradeAt))
	if p.Alerts.Webhook == "" {
		r.item("This process has no webhook for alerts.")
		return
	}
	var levels []string
	for _, threshold := range p.Alerts.Thresholds {
		levels = append(levels, percent(threshold))
	}
	r.item("The webhook hears when a budget is %s, and of breakers at most every %s.",
		strings.Join(append(levels, "used up"), ", "), duration(p.Alerts.Cooldown))
}
