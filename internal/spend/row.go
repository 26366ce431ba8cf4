package spend

import (
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// UsageRow is what one user used of one model on one day.
type UsageRow struct {
	work.Owner
	work.Usage

	Day   string       `json:"day"`
	Model string       `json:"model"`
	Calls int64        `json:"calls"`
	Cost  policy.Money `json:"cost"`
	// Others marks the row that gathers a key's users beyond the number that a day keeps by name.
	Others bool `json:"others,omitempty"`
}
