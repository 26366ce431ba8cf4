package overview

import (
	"fmt"

	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
)

// parkedJobs says which jobs wait for the policy to be mended. Those that wait for a spent budget are a matter of money, not of health.
func parkedJobs(parked []status.Parked) (found []Finding) {
	for _, p := range parked {
		name, jobs := human.Quote(p.Name), fmt.Sprintf("%d jobs wait", p.Jobs)
		if p.Jobs == 1 {
			jobs = "1 job waits"
		}
		var why, remedy string
		switch p.Cause {
		case status.ModelMissing:
			why, remedy = "the policy no longer serves model "+name, "Put the model, or its provider's API, back in the policy."
		case status.KeyMissing:
			why, remedy = "key "+name+" is not in the policy", "Put the key back, or cancel its jobs with sluice pause --cancel."
		case status.TokenLimitTooLow:
			why, remedy = "the tpm of model "+name+" is less than one of them needs", "Raise tpm."
		case status.CostUnbounded:
			why, remedy = "nothing bounds the cost of model "+name, "Give it a price and a max_output."
		case status.BudgetTooLow:
			why, remedy = human.Truncate(p.Name, 120)+" is less than one of them can cost", "Raise the budget."
		default:
			continue
		}
		found = append(found, Finding{Level: Critical, Title: jobs + " because " + why,
			Detail: remedy + " Until then they stay queued, for as long as they may wait."})
	}
	return found
}
