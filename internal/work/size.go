package work

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

// Size is a request's size in tokens. It is all zero for a call that is neither billed nor counted.
type Size struct {
	Input    int64 `json:"in,omitempty"`     // an estimate
	InputMax int64 `json:"in_max,omitempty"` // the most that the input can come to
	Output   int64 `json:"out,omitempty"`    // the cap on each choice; 0 if the call names none
	Choices  int64 `json:"n,omitempty"`      // 0 for a call that generates nothing
}

// Cap returns the cap on each choice that a target is sent; 0 if the call names none.
func (s Size) Cap(t *policy.Target) int64 {
	if t.MaxOutput > 0 {
		return min(s.Output, t.MaxOutput)
	}
	return s.Output
}

// MaxOutput returns the most tokens that the call can generate at a target; 0 if nothing bounds it.
func (s Size) MaxOutput(t *policy.Target) int64 { return cmp.Or(s.Cap(t), t.MaxOutput) * s.Choices }

// MaxCost returns what must be held before the call goes to a target.
func (s Size) MaxCost(t *policy.Target) policy.Money {
	return t.Price.Cost(s.InputMax, 0, s.MaxOutput(t))
}

// Fits reports whether the call is within one minute of the tokens of a target and its provider.
func (s Size) Fits(t *policy.Target) bool {
	tokens := s.Input
	if t.Provider.RefusesCapAboveTPM() {
		tokens += s.Cap(t) * s.Choices
	}
	within := func(tpm int64) bool { return tpm == 0 || tokens <= tpm }
	return within(t.TPM) && within(t.Shared.TPM) && within(t.Provider.TPM)
}

// Usage is what one attempt consumed.
type Usage struct {
	Input      int64 `json:"in,omitempty"`
	Cached     int64 `json:"cached,omitempty"`      // a part of Input
	CacheWrite int64 `json:"cache_write,omitempty"` // a part of Input, apart from Cached
	Output     int64 `json:"out,omitempty"`
	Reasoning  int64 `json:"reasoning,omitempty"` // a part of Output
	Estimated  bool  `json:"estimated,omitempty"` // the provider did not report all of it
}

// GuessOutput estimates the tokens that a call wrote unseen, from the time that it ran.
func GuessOutput(ran time.Duration, choices int64) int64 {
	const tokensPerSecond = 50
	return int64(ran.Seconds()*tokensPerSecond) * choices
}
