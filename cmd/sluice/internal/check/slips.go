package check

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/suggest"
	"github.com/sluice/sluice/pkg/policy"
)

// slips gathers what is valid in a policy, but probably not what its author meant.
type slips struct {
	clauses

	policy *policy.Policy
}

// findSlips takes the policy and its file, which is empty if it has none.
func findSlips(p *policy.Policy, file string) []string {
	s := slips{policy: p}
	if text, err := policy.ReadFile(file); err == nil {
		s.foreignVariables(string(text))
	}
	eachByName(p.Providers, s.provider)
	eachByName(p.Models, s.model)
	eachByName(p.Keys, func(k *policy.Key) {
		for _, name := range k.Models {
			s.pattern("keys."+k.Name+".models", name)
		}
	})
	return distinct(s.clauses) // a pool's members inherit their model's slips
}

func distinct(all []string) (kept []string) {
	seen := map[string]bool{}
	for _, text := range all {
		if !seen[text] {
			kept, seen[text] = append(kept, text), true
		}
	}
	return kept
}

var (
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// foreignVariable matches the ways in which other programs' files name an environment variable.
	foreignVariable = regexp.MustCompile(`(?:\bos\.environ/|\bos\.environ\[["']|\bprocess\.env\.|\benv[.:]|\$\(|\{\{ *\.?)([A-Z_][A-Z0-9_]+)\b|\bos\.environ/(\w+)`)
)

// foreignVariables looks at the file itself, since a loaded policy keeps only a hash of a caller's key.
func (s *slips) foreignVariables(text string) {
	for i, line := range strings.Split(text, "\n") {
		for _, match := range foreignVariable.FindAllStringSubmatch(comment.ReplaceAllString(line, ""), -1) {
			s.add(true, "line %d: %q is taken as it stands, not as a variable: write ${%s}", i+1, match[0], cmp.Or(match[1], match[2]))
		}
	}
}

func (s *slips) provider(p *policy.Provider) {
	at, hosts := "providers."+p.Name, providerkind.ForURL(p.URL)
	s.add(p.Kind != "" && hosts.Name != providerkind.Generic && hosts.Name != p.Kind,
		"%s: its kind is %s, but its url is of kind %s", at, p.Kind, hosts.Name)
	s.add(p.AuthHeader == "" && strings.HasPrefix(strings.ToLower(p.Key), "bearer "),
		`%s.key: starts with "Bearer", which Sluice adds itself: give the key alone`, at)
	dropsChatCap := slices.Contains(p.Drop, providerkind.MaxTokens) && slices.Contains(p.Drop, providerkind.MaxCompletionTokens)
	s.add(dropsChatCap || slices.Contains(p.Drop, "max_output_tokens"),
		"%s.drop: leaves no field for a cap on output, so one is still sent where a tier or a budget relies on it", at)
}

func (s *slips) model(m *policy.Model) {
	at := "models." + m.Name
	s.pattern("models", m.Name)
	for _, t := range m.Targets() {
		s.target(at, t)
	}
	if m.Pool != nil {
		s.pool(at, m)
	}
	for _, name := range m.Fallback {
		s.fallback(at+".fallback", m, name)
	}
	s.add(len(m.Fallback) > 0 && m.FallbackAfter >= s.policy.Queue.MaxWait,
		"%s: fallback_after (%s) is not below queue.max_wait (%s), so a call that only waits never reaches a fallback",
		at, duration(m.FallbackAfter), duration(s.policy.Queue.MaxWait))
}

func (s *slips) pattern(at, name string) {
	s.add(name != policy.Wildcard && strings.ContainsAny(name, "*?"),
		`%s: %q is not a pattern, and matches only that very name: list each model, or use "*" for all`, at, name)
}

func (s *slips) target(at string, t *policy.Target) {
	kind := providerkind.Named(t.Provider.Kind)
	s.add(strings.Contains(t.Upstream, "*"), "%s.upstream: %q is sent as it stands: leave it out to send the caller's name", at, t.Upstream)
	// Aggregators, and servers that load from a hub, do have such names.
	ownName, prefixed := strings.CutPrefix(cmp.Or(t.Upstream, t.Model), kind.Name+"/")
	s.add(prefixed && slices.Contains([]string{"openai", "azure", "anthropic", "gemini", "deepseek", "mistral", "ollama"}, kind.Name),
		"%s: the provider is asked for a name that starts with %q: write upstream: %s", at, kind.Name+"/", ownName)
	s.add(t.Prefill && kind.Prefill == providerkind.PrefillNone,
		"%s.prefill: a provider of kind %s starts a new turn, and cannot continue an answer", at, kind.Name)
	if t.Price != nil {
		s.price(at+".price", t.Price)
		s.add(kind.Name == "anthropic" && t.Price.Input > 0 && t.Price.CacheWrite == nil,
			"%s.price: Anthropic charges more for input that it writes to its cache: add cache_write and cache_write_1h", at)
	}
}

func (s *slips) price(at string, p *policy.Price) {
	// No provider is known to ask so little for a million tokens.
	const minInput, minOutput = policy.Dollar / 250, policy.Dollar / 50
	tooLow := p.Input > 0 && p.Input < minInput || p.Output > 0 && p.Output < minOutput && p.Output != p.Input
	s.add(tooLow, "%s: looks like the price of one token, or of a thousand: give the price of a million tokens", at)
	s.add(p.Output > 0 && p.Output < p.Input, "%s: output is cheaper than input: are the two swapped?", at)
}

func (s *slips) fallback(at string, m *policy.Model, name string) {
	next := s.policy.Model(name)
	s.pattern(at, name)
	if next.Name == policy.Wildcard {
		meant := suggest.Nearest(name, slices.DeleteFunc(slices.Sorted(maps.Keys(s.policy.Models)), func(known string) bool {
			return known == policy.Wildcard || known == m.Name || slices.Contains(m.Fallback, known)
		}))
		s.add(meant != "", `%s: %q has no entry, so "*" serves it: did you mean %q?`, at, name, meant)
	}
	switch {
	case !anyPair(m, next, shareCalls):
		s.add(true, "%s: %s is never used here, since its provider serves none of the same APIs", at, name)
	case !anyPair(m, next, servesWhatIsSpoken):
		s.add(true, "%s: %s is never used for a call in an API that %s speaks, since its provider has translate: false", at, name, m.Name)
	case m.Name != policy.Wildcard && embeds(m.Name, m) != embeds(name, next):
		s.add(true, "%s: %s can never answer here, if only one of the two is an embedding model, as their names suggest", at, name)
	}
}

// embeds guesses from its names that a model makes embeddings.
func embeds(name string, m *policy.Model) bool {
	return slices.ContainsFunc(m.Targets(), func(t *policy.Target) bool { return strings.Contains(strings.ToLower(name+" "+t.Upstream), "embed") })
}

// anyPair reports whether the providers of some target of a, and of some target of b, are so related.
func anyPair(a, b *policy.Model, related func(ofA, ofB *policy.Provider) bool) bool {
	for _, ofA := range a.Targets() {
		for _, ofB := range b.Targets() {
			if related(ofA.Provider, ofB.Provider) {
				return true
			}
		}
	}
	return false
}
