package overview

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
)

// Fractions of a budget. allSpent is below 1 because calls are refused as soon as a call's hold no longer fits.
const (
	nearlySpent = 0.8
	allSpent    = 0.99
)

// maxShortagesListed bounds the budgets that get a finding each.
const maxShortagesListed = 5

// moneyFindings says which budgets stop calls, or else what it costs. There is always one.
func moneyFindings(s *Spend, dispatcher status.Dispatcher) (found []Finding) {
	if s == nil {
		return []Finding{{Level: Unknown, Title: "Spend is unknown", Detail: "Only a dispatcher adds it up, and none is heard."}}
	}
	for _, shortage := range dispatcher.Shortages[:min(len(dispatcher.Shortages), maxShortagesListed)] {
		found = append(found, shortageFinding(shortage, s))
	}
	spending := spendingFinding(s)
	if len(found) > 0 {
		found[0].Detail += " In all, " + spending.Title + "."
		if more := len(dispatcher.Shortages) - len(found); more > 0 {
			found[len(found)-1].Detail += " At least " + human.Count(more, "other budget") + " cannot pay either."
		}
		return found
	}
	if i := slices.IndexFunc(dispatcher.Stalls, func(stall status.Stall) bool { return stall.Cause == status.BudgetHeld }); i >= 0 {
		stall := dispatcher.Stalls[i]
		spending.Detail = human.Sprintf("Running calls hold what is left of %s, which stalls %s. %s", budgetName(stall.Budget), human.Count(stall.Jobs, "job"), spending.Detail)
		if spending.Level == OK {
			spending.Level = Warning
		}
	}
	return []Finding{spending}
}

func shortageFinding(short status.Shortage, s *Spend) Finding {
	f := Finding{Level: Critical, Title: "Jobs wait for " + budgetName(short.Budget)}
	var refused, parked string
	if short.Refused > 0 {
		f.Title = "Calls are refused by " + budgetName(short.Budget)
		refused = human.Sprintf("It has refused %s, the last %s ago.", human.Count(short.Refused, "call"), human.Seconds(math.Ceil(short.LastRefusal.Seconds())))
	}
	if short.Parked > 0 {
		parked = "It holds back " + human.Count(short.Parked, "job") + "."
	}
	resetsIn := s.ResetsIn
	if short.Budget.Period == budget.Monthly {
		resetsIn = s.Month.ResetsIn
	}
	remedy := "It resets in " + human.Seconds(resetsIn) + "."
	if short.Hold > short.Limit {
		remedy = "Raise it, or lower max_output."
	}
	left := human.Sprintf("It has %s of %s left, and a call can cost up to %s.",
		human.USD(max(0, short.Limit-short.Spent).USD()), human.USD(short.Limit.USD()), human.USD(short.Hold.USD()))
	f.Detail = sentences(left, refused, parked, remedy)
	return f
}

func spendingFinding(s *Spend) Finding {
	f := Finding{Level: OK, Title: s.System.SpentText() + " spent today"}
	if s.System.Budget > 0 {
		f.Title = human.Sprintf("%s of %s spent today", s.System.SpentText(), human.USD(s.System.Budget))
	}
	if s.PerHour > 0 {
		f.Detail = "The last minute’s pace is " + human.USD(s.PerHour) + " an hour."
	}
	secondsLeft := (s.System.Budget - s.System.Spent) / s.PerHour * time.Hour.Seconds()
	switch {
	case s.System.Budget == 0:
		f.Detail = sentences(f.Detail, "No daily budget is set for the whole system.")
	case s.System.Used() >= allSpent:
		f.Level, f.Detail = Critical, "The budget is used up: calls are refused until it resets in "+human.Seconds(s.ResetsIn)+"."
	case s.PerHour > 0 && secondsLeft < s.ResetsIn:
		f.Level, f.Detail = Warning, sentences(f.Detail, "At that pace, the budget runs out in "+human.Seconds(secondsLeft)+".")
	default:
		f.Detail = sentences(f.Detail, "The budget resets in "+human.Seconds(s.ResetsIn)+".")
	}

	month := s.Month.System
	switch {
	case month.Used() >= allSpent:
		f.Level, f.Detail = Critical, human.Sprintf("The month’s budget of %s is used up: calls are refused until it resets in %s.",
			human.USD(month.Budget), human.Seconds(s.Month.ResetsIn))
	case month.Budget > 0:
		f.Detail += human.Sprintf(" This month, %s of %s is spent.", month.SpentText(), human.USD(month.Budget))
	}
	ofDay, ofMonth := tightest(s.Teams, s.Keys), tightest(s.Month.Teams, s.Month.Keys)
	f.Detail += nearlySpentNote(ofDay, "") + nearlySpentNote(ofMonth, " for the month")
	used := max(s.System.Used(), month.Used(), ofDay.Used(), ofMonth.Used())
	if used >= allSpent {
		f.Level = Critical
	} else if f.Level == OK && used >= nearlySpent {
		f.Level = Warning
	}
	return f
}

// tightest returns the account that has used most of its budget.
func tightest(teams, keys []Account) (found Account) {
	for _, a := range slices.Concat(teams, keys) {
		if a.Used() > found.Used() {
			found = a
		}
	}
	return found
}

func nearlySpentNote(a Account, period string) string {
	if a.Used() < nearlySpent {
		return ""
	}
	who := "Key " + human.Quote(a.Key)
	if a.Team != "" {
		who = "Team " + human.Quote(a.Team)
	}
	return human.Sprintf(" %s has used %s of its %s%s.", who, human.Percent(a.Used()), human.USD(a.Budget), period)
}
