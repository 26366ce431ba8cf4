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

// Multiplier scales a price. It is in millionths, so that money stays exact.
type Multiplier int64

// Unchanged is the multiplier 1.
const Unchanged Multiplier = 1e6

// String returns the multiplier as, say, 2 or 0.5.
func (f Multiplier) String() string { return decimal(float64(f) / float64(Unchanged)) }

// Times scales an amount, rounding up.
func (m Money) Times(f Multiplier) Money {
	if f == Unchanged {
		return m
	}
	return perMillion(m, int64(f))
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
