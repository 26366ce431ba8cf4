package overview

import (
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

var modelStalls = map[status.StallCause]string{
	status.ModelPaused: "paused", status.ModelDown: "down", status.ModelSilent: "silent", status.ModelThrottled: "throttled",
}

// stallFindings names what holds back each group of jobs that is large enough to look like a backlog.
func stallFindings(stalls []status.Stall, parked []status.Parked) (found []Finding) {
	add := func(jobs int, what, detail string) {
		if jobs >= backlogJobs {
			found = append(found, Finding{Level: Warning, Title: human.Sprintf("%d jobs wait for %s", jobs, what), Detail: detail})
		}
	}
	for _, stall := range stalls {
		switch stall.Cause {
		case status.OwnerPaused:
			add(stall.Jobs, "a pause to end", "They stay until their key or user is resumed, they are cancelled or their wait runs out.")
		case status.NoWorker:
			add(stall.Jobs, "a worker", "No worker offers a slot.")
		case status.BudgetHeld:
			add(stall.Jobs, budgetName(stall.Budget), "Running calls hold what is left of it, so each job waits for one of those to end.")
		default:
			add(stall.Jobs, "model "+human.Quote(stall.Model)+", which is "+modelStalls[stall.Cause], "They leave once it is back, unless their wait runs out first.")
		}
	}
	for _, p := range parked {
		if p.Cause == status.BudgetSpent {
			add(p.Jobs, human.Truncate(p.Name, 120), "They leave once it resets or is raised, unless their wait runs out first.")
		}
	}
	return found
}

// budgetName is as in: the monthly budget of team “web”.
func budgetName(id budget.ID) string {
	whose := "the whole system"
	switch id.Scope {
	case budget.Team:
		whose = "team " + human.Quote(id.Team)
	case budget.Key, budget.User:
		whose = human.Describe(work.Selector{Key: id.Owner.Key, User: id.Owner.User})
	case budget.System:
	}
	return "the " + string(id.Period) + " budget of " + whose
}
