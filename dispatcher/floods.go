package dispatcher

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/tick"
)

// AlertOnFloods asks who is flooding, while this dispatcher is the active one, and raises the alerts. It returns when ctx ends.
func (d *Dispatcher) AlertOnFloods(ctx context.Context, floods func() []status.Flood) {
	for tick.Wait(ctx, statusInterval) {
		d.mu.Lock()
		active := d.term != nil
		d.mu.Unlock()
		if active {
			d.alerts.Floods(time.Now(), floods())
		}
	}
}
