package work

import (
	"cmp"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// usualCap is sent where Messages demands a cap that neither the caller nor the policy gives.
	// An agent can write a long file within it, and all of Anthropic's current models take it.
	usualCap = 32_000
	// minResponsesCap is the smallest cap that Responses takes.
	minResponsesCap = 16
	// maxAddedTokens is held for what a translation adds to a prompt, such as a schema told in words.
	maxAddedTokens = 1_024
)

// At returns the size of the call that a target really gets, which differs where the request is translated.
func (s Size) At(r Route, t *policy.Target) Size {
	via := r.Via(t.Provider)
	if via == r.Endpoint || via == "" || s.Choices == 0 {
		return s
	}
	s.InputMax += maxAddedTokens + s.DearerImages
	s.MarksCache, s.Compacts = via == api.Messages, false
	// OpenAI's two APIs have the same service tiers. No other way of being served is carried over.
	s.Service = Service{Tier: s.Tier}
	if via == api.Messages || r.Endpoint == api.Messages {
		s.Tier = ""
	}
	switch {
	case via == api.Responses && s.Output > 0:
		s.Output = max(s.Output, minResponsesCap)
	case via == api.Messages && s.Output == 0 && t.Provider.CountsMaxTokens:
		s.Output = s.RequiredCap(t)
	}
	return s
}

// RequiredCap returns the cap for a call that names none, at a target whose API demands one.
func (s Size) RequiredCap(t *policy.Target) int64 {
	return s.capWithinMinute(t, cmp.Or(t.MaxOutput, usualCap))
}
