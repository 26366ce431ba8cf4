package control

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
)

// Block is a Pause that also has new calls refused, until Resume. It returns once the other processes have had time to learn of it.
func (c *Control) Block(ctx context.Context, selector work.Selector) error {
	if err := checkSelector(selector); err != nil {
		return err
	}
	if selector.Provider != "" {
		return invalidf("calls name no provider, so one cannot be blocked: pause it, or block the whole model")
	}
	err := c.change(ctx, func(r *record, _ bool) error {
		if !slices.Contains(r.Blocks, selector) {
			r.Blocks = append(r.Blocks, selector)
		}
		return c.addPause(r, selector)
	})
	if err == nil {
		broker.Sleep(ctx, 2*pollEvery)
	}
	return err
}

// BlockOf returns the block that refuses an owner's calls for a model, if there is one.
func (s *State) BlockOf(owner work.Owner, model string) (_ work.Selector, blocked bool) {
	if len(s.Blocks) == 0 {
		return work.Selector{}, false
	}
	call := work.Selector{Key: owner.Key, User: owner.User, Model: model}
	return call.FirstCovering(s.Blocks, s.Policy)
}
