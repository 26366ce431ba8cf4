package control

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/work"
)

const (
	maxPauses       = 1000
	maxSelectorSize = 4096
)

// Pause holds back the jobs of a model, a key or a user, or takes a provider out of use. Pausing twice is not an error.
func (c *Control) Pause(ctx context.Context, selector work.Selector) error {
	if err := checkSelector(selector); err != nil {
		return err
	}
	return c.change(ctx, func(r *record, _ bool) error { return c.addPause(r, selector) })
}

func (c *Control) addPause(r *record, selector work.Selector) error {
	pauses := r.pausesLike(selector)
	if slices.Contains(*pauses, selector) {
		return nil
	}
	if len(r.Pauses)+len(r.ProviderPauses) >= maxPauses {
		return invalidf("there are already %d pauses: resume some, or pause a whole key", maxPauses)
	}
	*pauses = append(*pauses, selector)
	return c.State().checkExists(selector)
}

// Resume ends a pause or a block.
func (c *Control) Resume(ctx context.Context, selector work.Selector) error {
	if err := checkSelector(selector); err != nil {
		return err
	}
	return c.change(ctx, func(r *record, retried bool) error {
		pauses := r.pausesLike(selector)
		i := slices.Index(*pauses, selector)
		if i >= 0 {
			*pauses = slices.Delete(*pauses, i, i+1)
			r.Blocks = slices.DeleteFunc(r.Blocks, func(block work.Selector) bool { return block == selector })
		} else if !retried {
			return c.State().notPaused(selector)
		}
		return nil
	})
}

func (s *State) notPaused(selector work.Selector) error {
	if wider, covered := selector.FirstCovering(s.Pauses, s.Policy); covered {
		return invalidf("that is not paused by itself, but as part of %s: resume that", human.Describe(wider))
	}
	return invalidf("that is not paused: `sluice status` shows what is")
}

func (r *record) pausesLike(selector work.Selector) *[]work.Selector {
	if selector.Provider != "" {
		return &r.ProviderPauses
	}
	return &r.Pauses
}

// checkSelector checks the form of a selector, whether or not what it names exists.
func checkSelector(selector work.Selector) error {
	switch {
	case (selector.Model == "" && selector.Provider == "") == (selector.Key == "" && selector.User == ""):
		return invalidf("name either a model, or a key, or a user with its key, or a provider with or without a model")
	case len(selector.Model)+len(selector.Provider)+len(selector.Key)+len(selector.User) > maxSelectorSize:
		return invalidf("the name is longer than %d bytes: copy it from `sluice status`", maxSelectorSize)
	case !utf8.ValidString(selector.Model) || !utf8.ValidString(selector.Provider) || !utf8.ValidString(selector.Key) || !utf8.ValidString(selector.User):
		return invalidf("the name is not UTF-8 text: copy it from `sluice status`")
	}
	return nil
}

// checkExists keeps a mistyped name from passing for a pause that works.
func (s *State) checkExists(selector work.Selector) error {
	switch {
	case selector.Model != "" && s.Policy.Model(selector.Model) == nil:
		return invalidf("there is no model named %q: `sluice status` shows them", selector.Model)
	case selector.Provider != "" && s.Policy.Providers[selector.Provider] == nil:
		return invalidf("there is no provider named %q: `sluice status` shows them", selector.Provider)
	case selector.Provider != "" && selector.Model != "" && !s.Policy.Model(selector.Model).Uses(selector.Provider):
		return invalidf("model %q does not use provider %q: `sluice status` shows its members", selector.Model, selector.Provider)
	case selector.Key != "" && s.Policy.Keys[selector.Key] == nil:
		return invalidf("there is no key named %q: `sluice keys list` shows them", selector.Key)
	case selector.User != "" && selector.Key == "" && !s.Keyless:
		return invalidf("each key has its own users: name the key of user %q too", selector.User)
	}
	return nil
}
