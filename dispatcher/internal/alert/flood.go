package alert

import (
	"fmt"
	"maps"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	// floodLasts is how long a flood must be seen for. One burst stays in the rates for less.
	floodLasts = 6 * time.Second
	// floodGap is how long a flood may go unseen and still be the same one, until it has alerted. From then on the cooldown is.
	floodGap = 3 * time.Second
	// maxFloods bounds the floods that have alerted and are remembered, since callers make users up.
	maxFloods = 20
)

// flooding stands in State for a flood, which is sent like a breaker's alert.
const flooding status.BreakerState = "flooding"

// An episode is one caller's flood.
type episode struct {
	began, seen time.Time
	alerted     bool
}

// Floods takes the floods that are under way, about once a second, and raises one alert for each that lasts.
func (a *Alerter) Floods(now time.Time, floods []status.Flood) {
	cooldown := max(floodGap, a.current().Alerts.Cooldown)
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.floods, func(_ work.Owner, e episode) bool {
		return now.Sub(e.seen) > cooldown || !e.alerted && now.Sub(e.seen) > floodGap
	})
	alerted := 0
	for _, e := range a.floods {
		if e.alerted {
			alerted++
		}
	}
	for _, flood := range floods {
		e, known := a.floods[flood.Owner]
		if !known {
			e.began = now
		}
		e.seen = now
		if !e.alerted && now.Sub(e.began) >= floodLasts && alerted < maxFloods {
			e.alerted = a.queueLocked(alert{Format: floodFormat, Due: now, State: flooding, Flood: &flood})
			alerted++
		}
		a.floods[flood.Owner] = e
	}
}

func floodSentence(f *status.Flood, show func(string) string) string {
	refused := human.Rate(f.Refused) + " a second are refused. `sluice status` has more."
	if f.Owner == (work.Owner{}) {
		return fmt.Sprintf("There is a flood of %s calls a second, from no one caller, and %s", human.Rate(f.Offered), refused)
	}
	return fmt.Sprintf("There is a flood from %s, which sends %s of the %s calls a second. In all, %s",
		crossing{Scope: budget.User, Owner: f.Owner}.whose(show), human.Rate(f.Sends), human.Rate(f.Offered), refused)
}
