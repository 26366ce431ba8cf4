package policy

// Price is what a million tokens cost.
type Price struct {
	Input, CachedInput, Output Money

	CacheWrite   *CacheWritePrice `json:",omitempty"` // nil if a write costs what other input does
	LongContext  *LongContext     `json:",omitempty"`
	ServiceTiers *ServiceTiers    `json:",omitempty"`
}

// CacheWritePrice is what a million input tokens cost that are written to a provider's cache.
type CacheWritePrice struct{ Default, OneHour Money }

// LongContext is the price of all the tokens of a call that has more than From tokens of input.
type LongContext struct {
	From  int64
	Price Price
}

// ServiceTiers has the multiplier of each way of serving a call that has a price of its own, such as "priority".
type ServiceTiers struct{ Multipliers map[string]Multiplier }

// Tokens is what one pass of a model read and wrote.
type Tokens struct {
	Input        int64
	Cached       int64 // a part of Input
	CacheWrite   int64 // a part of Input, apart from Cached
	CacheWrite1h int64 // a part of CacheWrite
	Output       int64
}

// Cost prices a call, rounding up. The cached tokens are a part of input. A nil Price is free.
func (p *Price) Cost(input, cached, output int64) Money {
	return p.CostOf(Tokens{Input: input, Cached: cached, Output: output})
}

// CostOf prices tokens in the standard service tier, rounding up. A nil Price is free.
func (p *Price) CostOf(t Tokens) Money {
	if p == nil {
		return 0
	}
	p = p.forInput(t.Input)
	cached := max(0, min(t.Cached, t.Input))
	fresh := t.Input - cached
	cost := perMillion(p.CachedInput, cached) + perMillion(p.Output, t.Output)
	if p.CacheWrite != nil {
		written := max(0, min(t.CacheWrite, fresh))
		forAnHour := max(0, min(t.CacheWrite1h, written))
		fresh -= written
		cost += perMillion(p.CacheWrite.Default, written-forAnHour) + perMillion(p.CacheWrite.OneHour, forAnHour)
	}
	return cost + perMillion(p.Input, fresh)
}

// MaxCost returns the most that up to so many tokens of input, and of output, can cost in the standard service tier.
func (p *Price) MaxCost(input, output int64) (ofInput, ofOutput Money) {
	if p == nil {
		return 0, 0
	}
	long := p.forInput(input)
	return perMillion(max(p.dearestInput(), long.dearestInput()), input), perMillion(max(p.Output, long.Output), output)
}

func (p *Price) forInput(tokens int64) *Price {
	if p.LongContext != nil && tokens > p.LongContext.From {
		return &p.LongContext.Price
	}
	return p
}

func (p *Price) dearestInput() Money {
	if p.CacheWrite == nil {
		return max(p.Input, p.CachedInput)
	}
	return max(p.Input, p.CachedInput, p.CacheWrite.Default, p.CacheWrite.OneHour)
}

// ChargesForOutput reports whether output can cost anything.
func (p *Price) ChargesForOutput() bool {
	return p != nil && (p.Output > 0 || p.LongContext != nil && p.LongContext.Price.Output > 0)
}

// ServiceTier returns the multiplier of a service tier, and whether the price lists it. One that it does not list is Unchanged.
// "fast" and "priority" stand in for each other, as they do at OpenAI.
func (p *Price) ServiceTier(name string) (_ Multiplier, listed bool) {
	if p == nil || p.ServiceTiers == nil {
		return Unchanged, false
	}
	f, listed := p.ServiceTiers.Multipliers[name]
	if !listed {
		f, listed = p.ServiceTiers.Multipliers[tierSynonyms[name]]
	}
	if !listed {
		return Unchanged, false
	}
	return f, true
}

var tierSynonyms = map[string]string{"fast": "priority", "priority": "fast"}
