package simulator

import (
	"cmp"
	"math/big"
	"strconv"
)

// Tariff is what the simulator bills, in US dollars for a million tokens. The bill is worked out in exact
// fractions, and shares no code with Sluice's own prices, so that each can check the other.
type Tariff struct {
	Rates

	// LongContext replaces Rates for all the tokens of a pass that reads more than LongContextFrom.
	LongContext     Rates
	LongContextFrom int
	// ServiceTiers has the multiplier of each tier that is served, by the name that answers give it:
	// "priority", "flex", or "fast" for the speed of Messages. Others are served as the standard one.
	ServiceTiers map[string]float64
	// DowngradeEvery serves every nth call in the standard tier, whichever it asks for.
	DowngradeEvery int64
}

// Rates has a price for each kind of token. Those of the cache default to Input, and CacheWrite1h to CacheWrite.
type Rates struct{ Input, CachedInput, CacheWrite, CacheWrite1h, Output float64 }

// A pass is one run of the model. A call has two if its input is compacted first.
type pass struct{ input, cached, written, output int }

// serve settles the tier that a call gets; empty for the standard one.
func (t *Tariff) serve(asked string, call int64) string {
	if t == nil || t.ServiceTiers[asked] == 0 || t.DowngradeEvery > 0 && call%t.DowngradeEvery == 0 {
		return ""
	}
	return asked
}

// bill returns what a call comes to, in billionths of a dollar, rounded up.
func (t *Tariff) bill(a *answer, passes ...pass) int64 {
	if t == nil {
		return 0
	}
	sum := new(big.Rat)
	for _, p := range passes {
		rates := t.Rates
		if t.LongContextFrom > 0 && p.input > t.LongContextFrom {
			rates = t.LongContext
		}
		writeRate := cmp.Or(rates.CacheWrite, rates.Input)
		if a.cachesForAnHour {
			writeRate = cmp.Or(rates.CacheWrite1h, writeRate)
		}
		for _, line := range []struct {
			tokens int
			rate   float64
		}{
			{p.input - p.cached - p.written, rates.Input},
			{p.cached, cmp.Or(rates.CachedInput, rates.Input)},
			{p.written, writeRate},
			{p.output, rates.Output},
		} {
			sum.Add(sum, new(big.Rat).Mul(asWritten(line.rate), big.NewRat(int64(line.tokens), 1_000_000)))
		}
	}
	if a.servedTier != "" {
		sum.Mul(sum, asWritten(t.ServiceTiers[a.servedTier]))
	}
	sum.Mul(sum, big.NewRat(1_000_000_000, 1))
	whole, rest := new(big.Int).QuoRem(sum.Num(), sum.Denom(), new(big.Int))
	return whole.Int64() + int64(rest.Sign())
}

// asWritten takes 0.3 for three tenths, and not for the nearest binary fraction.
func asWritten(number float64) *big.Rat {
	if exact, ok := new(big.Rat).SetString(strconv.FormatFloat(number, 'f', -1, 64)); ok {
		return exact
	}
	return new(big.Rat)
}

const (
	defaultCompactionTrigger = 150_000
	summaryTokens            = 50
)

// settleTerms decides how a call that has been let in is served. It comes after the cache has had its say.
func (a *answer) settleTerms(t *Tariff, api dialect, call int64) {
	asked := a.serviceTier
	if _, ok := api.(messages); ok {
		asked = a.speed
		if a.compactAbove > 0 && a.inputTokens > a.compactAbove {
			a.compaction = pass{a.inputTokens, a.cachedTokens, a.writtenTokens, summaryTokens}
			a.inputTokens, a.cachedTokens, a.writtenTokens = summaryTokens, 0, 0
		}
	} else {
		a.cachesForAnHour = false
		a.reportsWrites = t != nil && t.CacheWrite > 0 && a.writtenTokens > 0
		if asked == "fast" {
			asked = "priority"
		}
	}
	a.servedTier = t.serve(asked, call)
}

// charge completes a call's result with its compaction and its bill.
func (x *exchange) charge() {
	a, r := &x.answer, &x.result
	if _, free := x.api.(countTokens); free || r.InputTokens == 0 {
		return
	}
	r.Bill = x.sim.config.Tariff.bill(a, pass{r.InputTokens, r.CachedTokens, r.CacheWriteTokens, r.OutputTokens}, a.compaction)
	r.InputTokens, r.OutputTokens = r.InputTokens+a.compaction.input, r.OutputTokens+a.compaction.output
	r.CachedTokens, r.CacheWriteTokens = r.CachedTokens+a.compaction.cached, r.CacheWriteTokens+a.compaction.written
}

// tierMember returns the member of one of OpenAI's answers that names its tier, if the request named one.
func (a *answer) tierMember() string {
	if a.serviceTier == "" {
		return ""
	}
	return `,"service_tier":` + string(quote(cmp.Or(a.servedTier, "default")))
}

// writesMember returns the member of OpenAI's input details that counts cache writes, where those have a price.
func (a *answer) writesMember() string {
	if !a.reportsWrites {
		return ""
	}
	return `,"cache_write_tokens":` + strconv.Itoa(a.writtenTokens)
}
