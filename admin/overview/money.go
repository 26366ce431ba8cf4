package overview

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/human"
)

// Fractions of a budget. allSpent is below 1 because calls are refused as soon as a call's hold no longer fits.
const (
	nearlySpent = 0.8
	allSpent    = 0.99
)

// moneyFinding says what it costs.
func moneyFinding(s *Spend) Finding {
	if s == nil {
		return Finding{Level: Unknown, Title: "Spend is unknown", Detail: "Only a dispatcher adds it up, and none is heard."}
	}
	f := Finding{Level: OK, Title: human.USD(s.System.Spent) + " spent today"}
	if s.System.Budget > 0 {
		f.Title = human.Sprintf("%s of %s spent today", human.USD(s.System.Spent), human.USD(s.System.Budget))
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
		f.Detail += human.Sprintf(" This month, %s of %s is spent.", human.USD(month.Spent), human.USD(month.Budget))
	}
	ofDay, ofMonth := tightest(s.Teams, s.Keys), tightest(s.Month.Teams, s.Month.Keys)
	f.Detail += nearlySpentNote(ofDay, "") + nearlySpentNote(ofMonth, " for the month")
	if f.Level == OK && max(s.System.Used(), month.Used(), ofDay.Used(), ofMonth.Used()) >= nearlySpent {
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
