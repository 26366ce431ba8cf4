package dispatcher

import (
	"context"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/pkg/policy"
)

// shareHomes stores and follows the homes of conversations, from when the policy first has a pool.
func (d *Dispatcher) shareHomes(ctx context.Context) {
	for changed := d.cfg.Control.Changed(); !hasPool(d.policy()); changed = d.cfg.Control.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
	d.homes.Run(ctx)
}

func hasPool(p *policy.Policy) bool {
	for _, model := range p.Models {
		if model.Pool != nil {
			return true
		}
	}
	return false
}

// learnHomes does without apply, since a home lets no job leave that could not before.
func (d *Dispatcher) learnHomes(homes []core.Home) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, home := range homes {
		d.core.LearnHome(home)
	}
}
