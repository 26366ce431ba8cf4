package policy

import (
	"math/bits"
	"strconv"
)

// Money is an amount in billionths of a US dollar.
type Money int64

// Dollar is one US dollar.
const Dollar Money = 1e9

// maxCost is a billion dollars: above every budget, yet safe to add up.
const maxCost = 1e9 * Dollar

// USD returns the amount in dollars, for display.
func (m Money) USD() float64 { return float64(m) / float64(Dollar) }

// String returns the amount as, say, $1.50 or $0.000042.
func (m Money) String() string {
	if m%(Dollar/100) == 0 {
		return "$" + strconv.FormatFloat(m.USD(), 'f', 2, 64)
	}
	return "$" + strconv.FormatFloat(m.USD(), 'f', -1, 64)
}

// Price is what a million tokens cost.
type Price struct{ Input, CachedInput, Output Money }

// Cost prices a call, rounding up. The cached tokens are a part of input. A nil Price is free.
func (p *Price) Cost(input, cached, output int64) Money {
	if p == nil {
		return 0
	}
	cached = max(0, min(cached, input))
	return perMillion(p.Input, input-cached) + perMillion(p.CachedInput, cached) + perMillion(p.Output, output)
}

func perMillion(price Money, tokens int64) Money {
	const million = 1e6
	if price <= 0 || tokens <= 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(price), uint64(tokens))
	if high >= million {
		return maxCost
	}
	cost, rest := bits.Div64(high, low, million)
	return Money(min(cost, uint64(maxCost)) + min(rest, 1))
}
