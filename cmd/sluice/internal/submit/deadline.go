package submit

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/pkg/policy"
)

// maxDeadline is as far ahead as the gateway takes one.
const maxDeadline = 365 * 24 * time.Hour

// ParseDeadline reads a time of day, which means the next in now's zone, a duration from now, or an RFC 3339 time.
func ParseDeadline(text string, now time.Time) (time.Time, error) {
	deadline, ok := deadlineOf(strings.TrimSpace(text), now)
	switch {
	case !ok:
		return time.Time{}, errors.New("give a time of day such as 06:00, a duration such as 8h, or a time such as 2030-01-31T06:00:00+01:00")
	case !deadline.After(now):
		return time.Time{}, fmt.Errorf("it has passed: now is %s", now.Format(time.RFC3339))
	case deadline.Sub(now) > maxDeadline:
		return time.Time{}, errors.New("it is over a year away")
	}
	return deadline, nil
}

func deadlineOf(text string, now time.Time) (_ time.Time, ok bool) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			on := func(day int) time.Time {
				return time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			}
			if today := on(now.Day()); today.After(now) {
				return today, true
			}
			return on(now.Day() + 1), true
		}
	}
	// A bare number may be meant as an hour, so a duration needs its unit.
	if wait, err := policy.ParseDuration(text); err == nil && strings.ContainsFunc(text, unicode.IsLetter) {
		return now.Add(wait), true
	}
	at, err := time.Parse(time.RFC3339, text)
	return at, err == nil
}

// clock shows a time as briefly as tells it apart from now.
func clock(at, now time.Time) string {
	at = at.In(now.Location())
	if at.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("2006-01-02 15:04")
}
