package human

import (
	"fmt"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Sprintf is fmt.Sprintf with thousands separators.
func Sprintf(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}

// Count writes a number of things, as in 1 job or 1,200 jobs.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return Sprintf("%d %ss", n, thing)
}

// Rate writes calls a second, with a decimal only where it matters.
func Rate(rate float64) string {
	if rate > 0 && rate < 9.95 {
		return strings.TrimSuffix(Sprintf("%.1f", rate), ".0")
	}
	return Sprintf("%.0f", rate)
}

// Seconds writes a length of time in the unit that suits it, from milliseconds to days.
func Seconds(seconds float64) string {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case seconds > 0 && seconds < 1:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	case seconds < 100:
		return Rate(seconds) + " s"
	case seconds < 100*minute:
		return fmt.Sprintf("%.0f min", seconds/minute)
	case seconds < 2*day:
		return Rate(seconds/hour) + " h"
	default:
		return Rate(seconds/day) + " days"
	}
}

// USD writes dollars to the cent, and smaller amounts so that they do not look like nothing.
func USD(amount float64) string {
	switch {
	case amount > 0 && amount < 0.0001:
		return fmt.Sprintf("$%.6f", amount)
	case amount > 0 && amount < 0.1:
		return "$" + strings.TrimSuffix(fmt.Sprintf("%.4f", amount), "00")
	default:
		return Sprintf("$%.2f", amount)
	}
}

// Percent writes a fraction, rounded down so that 100% means all of it.
func Percent(fraction float64) string { return fmt.Sprintf("%d%%", int(fraction*100+1e-9)) }
