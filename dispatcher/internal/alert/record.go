package alert

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// An alert is about a budget, a breaker, a flood or a loss. It is stored.
type alert struct {
	Format int       `json:"v"`
	Due    time.Time `json:"due"`
	Done   bool      `json:"done,omitempty"`

	Crossing crossing     `json:"crossing,omitzero"`
	Spent    policy.Money `json:"spent,omitempty"`
	Total    policy.Money `json:"total,omitempty"` // spent by the whole system

	Model  string              `json:"model,omitempty"`
	Member string              `json:"member,omitempty"` // of the model's pool
	State  status.BreakerState `json:"state,omitempty"`
	Reason string              `json:"reason,omitempty"`

	Flood *status.Flood `json:"flood,omitempty"`

	revision uint64
}

// A crossing is one budget reaching one level in one day or month. Each raises one alert at most.
// A budget whose limit was changed counts as a new budget.
type crossing struct {
	Day   string       `json:"day"` // or the month, as 2006-01
	Scope budget.Scope `json:"scope"`
	Owner work.Owner   `json:"owner,omitzero"`
	Team  string       `json:"team,omitempty"`
	Limit policy.Money `json:"limit"`
	Level float64      `json:"level"` // a fraction of Limit
	// Loss is set in place of a budget, to Sluice's own words for what the store has lost.
	Loss string `json:"loss,omitempty"`
}

func (c crossing) period() budget.Period {
	if len(c.Day) == len("2006-01") {
		return budget.Monthly
	}
	return budget.Daily
}

// Levels that are not thresholds.
const (
	exhausted = 1.0
	// muted is the notice that a day or a month has had its maxUserAlerts.
	muted = -1.0
)

// accountFault stands in State for a provider's refusal that an operator must mend. It is sent
// like a breaker's alert, but takes turns of its own, so that it does not delay the one that follows it.
const accountFault status.BreakerState = "account_fault"

// topic names the run of alerts among which alerts.cooldown is kept.
func (al *alert) topic() string {
	if al.Flood != nil {
		return fmt.Sprintf("\x00flood %q %q", al.Flood.Key, al.Flood.User)
	}
	topic := al.Model
	if al.Member != "" {
		topic += "\x00member " + al.Member
	}
	if al.State == accountFault {
		topic += "\x00account"
	}
	return topic
}

func (al *alert) aboutBreaker() bool { return al.State != "" }
func (al *alert) aboutUser() bool    { return al.Crossing.Scope == budget.User }

// key returns the alert's key in the bucket. Names are hashed, since they may hold any character.
func (al *alert) key() string {
	if al.aboutBreaker() {
		return fmt.Sprintf("breaker.%x.%d", sha256.Sum256([]byte(al.topic())), al.Due.UnixNano())
	}
	c := al.Crossing
	name := fmt.Appendf(nil, "%q %q %d %g", cmp.Or(c.Team, c.Owner.Key), c.Owner.User, int64(c.Limit), c.Level)
	name = append(name, c.Loss...)
	return fmt.Sprintf("%s.%s.%x", c.Scope, c.Day, sha256.Sum256(name))
}
