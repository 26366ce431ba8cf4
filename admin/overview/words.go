package overview

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sluice/sluice/internal/work"
)

// sayf is Sprintf with thousands separators.
func sayf(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}

// Plain escapes whatever in text could move a cursor or reorder the words around it.
func Plain(text string) string {
	var plain strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return plain.String()
}

// Short is Plain, cut to at most length characters of the original.
func Short(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		text = string(runes[:length-1]) + "…"
	}
	return Plain(text)
}

func quote(name string) string { return "“" + Short(name, 48) + "”" }

// Describe names a target, as in: user “bob” of key “shop”.
func Describe(t work.Selector) string {
	switch {
	case t.Model != "":
		return "model " + quote(t.Model)
	case t.User == "":
		return "key " + quote(t.Key)
	case t.Key == "":
		return "user " + quote(t.User)
	default:
		return "user " + quote(t.User) + " of key " + quote(t.Key)
	}
}

func capital(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }

// Count writes a number of things, as in 1 job or 1,200 jobs.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return sayf("%d %ss", n, thing)
}

// Rate writes calls a second, with a decimal only where it matters.
func Rate(rate float64) string {
	if rate > 0 && rate < 9.95 {
		return strings.TrimSuffix(sayf("%.1f", rate), ".0")
	}
	return sayf("%.0f", rate)
}

// Span writes seconds in the unit that suits them.
func Span(seconds float64) string {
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
		return sayf("$%.2f", amount)
	}
}

// Percent writes a fraction, rounded down so that 100% means all of it.
func Percent(fraction float64) string { return fmt.Sprintf("%d%%", int(fraction*100+1e-9)) }
