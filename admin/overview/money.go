package overview

import "time"

// Fractions of a budget. Calls are refused a little short of the whole, once the most that one can cost no longer fits.
const (
	nearlySpent = 0.8
	allSpent    = 0.99
)

// judgeMoney says what it costs.
func judgeMoney(s *Spend) Finding {
	if s == nil {
		return Finding{Level: Unknown, Title: "Spend is unknown", Detail: "Only a dispatcher adds it up, and none is heard."}
	}
	f := Finding{Level: OK, Title: USD(s.System.Spent) + " spent today"}
	if s.System.Budget > 0 {
		f.Title = sayf("%s of %s spent today", USD(s.System.Spent), USD(s.System.Budget))
	}
	if s.PerHour > 0 {
		f.Detail = "The last minute’s pace is " + USD(s.PerHour) + " an hour."
	}
	left := (s.System.Budget - s.System.Spent) / s.PerHour * time.Hour.Seconds()
	switch {
	case s.System.Budget == 0:
		f.Detail = sentences(f.Detail, "No daily budget is set for the whole system.")
	case s.System.Used() >= allSpent:
		f.Level, f.Detail = Critical, "The budget is used up: calls are refused until it resets in "+Span(s.ResetsIn)+"."
	case s.PerHour > 0 && left < s.ResetsIn:
		f.Level, f.Detail = Warning, sentences(f.Detail, "At that pace, the budget runs out in "+Span(left)+".")
	default:
		f.Detail = sentences(f.Detail, "The budget resets in "+Span(s.ResetsIn)+".")
	}

	var tightest Account
	for _, key := range s.Keys {
		if key.Used() > tightest.Used() {
			tightest = key
		}
	}
	if tightest.Used() >= nearlySpent {
		f.Detail += sayf(" Key %s has used %s of its %s.", quote(tightest.Key), Percent(tightest.Used()), USD(tightest.Budget))
	}
	if f.Level == OK && max(s.System.Used(), tightest.Used()) >= nearlySpent {
		f.Level = Warning
	}
	return f
}
