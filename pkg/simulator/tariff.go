package simulator

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseTariff reads a tariff as the simulate command takes it, such as "input=3,output=15,cache-write=3.75,priority=2".
// The rates are input, cached-input, cache-write, cache-write-1h and output. Each may also start with "long-",
// beside long-from. The service tiers are priority, flex, scale and fast.
func ParseTariff(text string) (*Tariff, error) {
	t := &Tariff{ServiceTiers: map[string]float64{}}
	for option := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(option), "=")
		number, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(number) || number < 0 || number > 1e7 {
			return nil, fmt.Errorf("%s needs a number from 0 to ten million, as in %[1]s=3", name)
		}
		rates := &t.Rates
		rate, long := strings.CutPrefix(name, "long-")
		if long {
			rates = &t.LongContext
		}
		known := map[string]*float64{
			"input": &rates.Input, "cached-input": &rates.CachedInput, "cache-write": &rates.CacheWrite,
			"cache-write-1h": &rates.CacheWrite1h, "output": &rates.Output,
		}
		switch {
		case known[rate] != nil:
			*known[rate] = number
		case name == "long-from":
			t.LongContextFrom = int(number)
		case name == "priority" || name == "flex" || name == "scale" || name == "fast":
			t.ServiceTiers[name] = number
		default:
			return nil, fmt.Errorf("%q is not a rate or a service tier: write, say, input=3,output=15,priority=2", name)
		}
	}
	return t, nil
}
