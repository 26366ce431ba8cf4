package control

import (
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

// KeyJSON gives each field of policy.Key its name in the store and in the admin API, which both embed it.
// One type converts to the other, so no field is copied by hand, and the compiler refuses a field that only one has.
//
// The tags cannot go on policy.Key itself: that would change the JSON of a Policy, on which
// the policy's digest and programs that import pkg/policy rely.
type KeyJSON struct {
	Name        string       `json:"name"`
	Hash        string       `json:"-"`
	Tier        string       `json:"tier,omitempty"`
	NamesUsers  bool         `json:"names_users,omitempty"`
	Burst       int          `json:"burst,omitempty"`
	Rate        float64      `json:"rate,omitempty"`
	MaxQueued   int          `json:"max_queued,omitempty"`
	DailyBudget policy.Money `json:"daily_budget,omitempty"`
	Models      []string     `json:"models,omitempty"`

	Team          string       `json:"team,omitempty"`
	MonthlyBudget policy.Money `json:"monthly_budget,omitempty"`
	Expires       time.Time    `json:"expires,omitzero"`

	// Webhook has its secret in the store, since events are signed with it. A KeyInfo has it redacted.
	Webhook *policy.Webhook `json:"webhook,omitempty"`
}
