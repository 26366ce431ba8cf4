package work

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/pkg/policy"
)

// Terms is what bears on a call's price and pace, besides its numbers of tokens.
type Terms struct {
	Service

	// MarksCache says that the request asks for some of its input to be cached.
	MarksCache bool `json:"marks_cache,omitempty"`
	// Compacts says that the provider may first summarize the input, in a sub-call that is billed too.
	Compacts bool `json:"compacts,omitempty"`
	// Uncapped says that a budget applies to a call with no cap, so each target is sent its [Size.DefaultCap].
	Uncapped bool `json:"uncapped,omitempty"`
	// DearerImages is how many more tokens the request's images can come to in another API than its own.
	DearerImages int64 `json:"dearer_images,omitempty"`
}

// Service is how a call asks to be served, or how an answer says that it was.
// Each value is a name that a price's service tiers may list, or empty.
type Service struct {
	Tier   string `json:"service_tier,omitempty"`
	Speed  string `json:"speed,omitempty"`
	Region string `json:"inference_geo,omitempty"`
}

// autoTier leaves the choice to the account's settings at the provider.
const autoTier = "auto"

// notDearer has the names that providers give to their standard service, and to cheaper ones.
var notDearer = []string{
	"", autoTier, "default", "standard", "standard_only", "on_demand", "global", "not_available", "flex", "batch",
}

// at leaves out what a target's provider is never sent.
func (s Service) at(t *policy.Target) Service {
	for _, field := range t.Provider.Drop {
		switch field {
		case "service_tier":
			s.Tier = ""
		case "speed":
			s.Speed = ""
		case "inference_geo":
			s.Region = ""
		}
	}
	return s
}

// Unpriced returns a field of the request, and its value, that may make it dearer at a target by an unknown amount.
// The field is empty if there is none.
func (s Service) Unpriced(t *policy.Target) (field, value string) {
	if s == (Service{}) || t.Price == nil || t.Price.Input == 0 && !t.Price.ChargesForOutput() {
		return "", ""
	}
	s = s.at(t)
	for _, asked := range [...][2]string{{"service_tier", s.Tier}, {"speed", s.Speed}, {"inference_geo", s.Region}} {
		if _, listed := t.Price.ServiceTier(asked[1]); !listed && !slices.Contains(notDearer, asked[1]) {
			return asked[0], asked[1]
		}
	}
	return "", ""
}

// dearest returns the highest multiplier that a call can get by asking for s. Any call may be served in the standard way.
func (s Service) dearest(t *policy.Target) policy.Multiplier {
	p := t.Price
	if p == nil || p.ServiceTiers == nil {
		return policy.Unchanged
	}
	s = s.at(t)
	tier := highest(p, cmp.Or(s.Tier, autoTier), s.Speed, "default", "standard")
	if s.Tier == autoTier {
		tier = max(tier, highest(p, "priority", "scale"))
	}
	return product(tier, highest(p, s.Region))
}

// charged returns the multiplier of a call that asked for s, and whose answer says that it was served so.
// Where the answer is silent, a dearer service is taken to have been given, and a cheaper one not.
func (s Service) charged(t *policy.Target, served Service) policy.Multiplier {
	p := t.Price
	if p == nil || p.ServiceTiers == nil {
		return policy.Unchanged
	}
	s = s.at(t)
	of := func(asked, served string) policy.Multiplier {
		if served == "" || served == autoTier {
			return highest(p, asked)
		}
		f, _ := p.ServiceTier(served)
		return f
	}
	tier := of(cmp.Or(s.Tier, autoTier), served.Tier)
	if speed := of(s.Speed, served.Speed); speed > policy.Unchanged {
		tier = max(tier, speed)
	}
	return product(tier, of(s.Region, served.Region))
}

// Assumed returns the multiplier of a call that asked for s, and got no answer that says how it was served.
func (s Service) Assumed(t *policy.Target) policy.Multiplier { return s.charged(t, Service{}) }

// highest returns the highest multiplier of some service tiers, and at least 1.
func highest(p *policy.Price, names ...string) policy.Multiplier {
	found := policy.Unchanged
	for _, name := range names {
		f, _ := p.ServiceTier(name)
		found = max(found, f)
	}
	return found
}

func product(a, b policy.Multiplier) policy.Multiplier {
	return (a*b + policy.Unchanged - 1) / policy.Unchanged
}
