package check

import (
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// translations says what becomes of the calls of an API that a provider does not speak. It is empty if there is nothing to say.
func translations(p *policy.Provider) string {
	willing := *p
	willing.NoTranslation = false
	var c clauses
	for _, e := range api.Translatable {
		switch via := (work.Route{Endpoint: e}).Via(&willing); {
		case via == "" || via == e:
		case p.NoTranslation:
			c.add(true, "takes no %s calls (translate: false)", e)
		default:
			c.add(true, "%s calls are translated to %s", e, via)
		}
	}
	return c.String()
}

// shareCalls reports whether any call can go to both providers, translated or not.
func shareCalls(a, b *policy.Provider) bool {
	return slices.ContainsFunc(api.Main(), func(spec api.Spec) bool {
		route := work.Route{Endpoint: spec.Endpoint}
		return route.Via(a) != "" && route.Via(b) != ""
	})
}

// servesWhatIsSpoken reports whether b serves any API that a speaks itself.
func servesWhatIsSpoken(a, b *policy.Provider) bool {
	return slices.ContainsFunc(a.APIs, func(spoken policy.API) bool { return work.Route{Endpoint: api.Endpoint(spoken)}.Via(b) != "" })
}
