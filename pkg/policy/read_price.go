package policy

import (
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

var tokenPriceFields = []string{"input", "cached_input", "cache_write", "cache_write_1h", "output"}

// price reads either one amount for every kind of token, or an amount for each.
func (v value) price(t *Target) *Price {
	var p Price
	if v.node.kind != mapping {
		parsed(v, &p.Input, ParseMoney)
		return &Price{Input: p.Input, CachedInput: p.Input, Output: p.Input}
	}
	f := v.fields(slices.Concat(tokenPriceFields, []string{"long_context", "service_tiers"})...)
	f.require("input", "add the price of a million input tokens")
	// Forgetting the output price, usually the highest, must not make it free.
	if !t.writesNothing() && !inputOnlyName.MatchString(t.Model+" "+t.Upstream) {
		f.require("output", "add the price of a million output tokens, which is 0 for an embedding model")
	}
	parsed(f["input"], &p.Input, ParseMoney)
	p.CachedInput = p.Input
	f.otherTokenPrices(&p)
	if f["long_context"].given() {
		p.LongContext = f["long_context"].longContext(&p)
	}
	p.ServiceTiers = f["service_tiers"].serviceTiers()
	return &p
}

// otherTokenPrices reads the prices besides that of input. Those that are left out stay as p has them.
func (f fields) otherTokenPrices(p *Price) {
	parsed(f["output"], &p.Output, ParseMoney)
	parsed(f["cached_input"], &p.CachedInput, ParseMoney)
	if p.CachedInput > p.Input && p.Input > 0 {
		f["cached_input"].fail("is dearer than input: swap them, or give the price of writing to the cache as cache_write")
	}
	if !f["cache_write"].given() && !f["cache_write_1h"].given() {
		return
	}
	if p.CacheWrite == nil {
		p.CacheWrite = &CacheWritePrice{p.Input, p.Input}
	}
	write := p.CacheWrite
	hourHasOwnPrice := write.OneHour != write.Default
	parsed(f["cache_write"], &write.Default, ParseMoney)
	if !hourHasOwnPrice {
		write.OneHour = write.Default
	}
	parsed(f["cache_write_1h"], &write.OneHour, ParseMoney)
}

// longContext reads the prices of a long call. Those of the cache rise as that of input does, unless they are given.
func (v value) longContext(base *Price) *LongContext {
	f := v.fields(append([]string{"from"}, tokenPriceFields...)...)
	f.require("from", "add the number of input tokens beyond which these prices apply")
	f.require("input", "add the price of a million input tokens in a long call")
	if base.Output > 0 {
		f.require("output", "add the price of a million output tokens in a long call")
	}
	var long LongContext
	whole(f["from"], &long.From, 1, maxContext)
	p := &long.Price
	parsed(f["input"], &p.Input, ParseMoney)
	inStep := func(price Money) Money {
		if base.Input == 0 {
			return p.Input
		}
		raised := new(big.Int).Mul(big.NewInt(int64(price)), big.NewInt(int64(p.Input)))
		if !raised.Quo(raised, big.NewInt(int64(base.Input))).IsInt64() {
			return maxBudget
		}
		return Money(raised.Int64())
	}
	p.CachedInput = inStep(base.CachedInput)
	if write := base.CacheWrite; write != nil {
		p.CacheWrite = &CacheWritePrice{inStep(write.Default), inStep(write.OneHour)}
	}
	f.otherTokenPrices(p)
	return &long
}

var serviceTierName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)

func (v value) serviceTiers() *ServiceTiers {
	multipliers := map[string]Multiplier{}
	v.each(maxParams, func(name string, v value) {
		if !serviceTierName.MatchString(name) {
			v.fail("is not a service tier's name: write it as providers do, in lower case, as in priority")
		}
		var f Multiplier
		parsed(v, &f, parseMultiplier)
		multipliers[name] = f
	})
	if len(multipliers) == 0 {
		return nil
	}
	return &ServiceTiers{multipliers}
}

func parseMultiplier(text string) (Multiplier, error) {
	n, exact, ok := scaled(strings.TrimRight(text, "x×"), int64(Unchanged))
	if !ok || !exact || n == 0 || Multiplier(n) > maxMultiplier {
		return 0, errors.New("is not a multiplier above 0 and up to 100, with at most six decimals: write, say, 2 or 0.5")
	}
	return Multiplier(n), nil
}

var inputOnlyName = regexp.MustCompile(`(?i)embed|rerank|moderation`)

// writesNothing reports whether the target's provider speaks only APIs that have no output tokens.
func (t *Target) writesNothing() bool {
	writes := func(api API) bool { return api != Embeddings && api != Rerank && api != Moderations }
	return t.Provider != nil && len(t.Provider.APIs) > 0 && !slices.ContainsFunc(t.Provider.APIs, writes)
}
