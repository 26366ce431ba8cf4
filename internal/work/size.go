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

	Terms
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

// MaxInput returns the most tokens that one pass over the request can read at a target.
// A request may hold a prompt for each choice, or any number of texts if it generates nothing.
func (s Size) MaxInput(t *policy.Target) int64 {
	if t.Context > 0 && s.Choices > 0 {
		return min(s.InputMax, t.Context*s.Choices)
	}
	return s.InputMax
}

// DefaultCap returns the cap that makes a hold true for a call that names none; 0 if it needs none.
func (s Size) DefaultCap(t *policy.Target) int64 {
	if s.Output > 0 || s.Choices == 0 || !t.Price.ChargesForOutput() {
		return 0
	}
	return s.capWithinMinute(t, t.MaxOutput)
}

// capWithinMinute lowers a cap for a provider that may refuse a call whose cap does not fit in a minute.
func (s Size) capWithinMinute(t *policy.Target, limit int64) int64 {
	if t.Provider.CountsMaxTokens {
		for _, minute := range [...]int64{t.TPM, t.Shared.TPM, t.Provider.TPM} {
			if room := (minute - s.Input) * 9 / 10 / s.Choices; room > 0 {
				limit = min(limit, room)
			}
		}
	}
	return limit
}

// Fits reports whether the call is within one minute of the tokens of a target and its provider.
func (s Size) Fits(t *policy.Target) bool {
	input, output := s.Input, int64(0)
	if s.MarksCache && !t.Provider.CountsCachedInput() { // only the provider knows how much of it counts
		input = 0
	}
	if t.Provider.RefusesCapAboveTPM() {
		output = s.Cap(t) * s.Choices
	}
	within := func(l *policy.Limits) bool {
		return (l.TPM == 0 || input+output <= l.TPM) && (l.InputTPM == 0 || input <= l.InputTPM) && (l.OutputTPM == 0 || output <= l.OutputTPM)
	}
	return within(&t.Limits) && within(&t.Shared) && within(&t.Provider.Limits)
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
