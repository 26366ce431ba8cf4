package provider

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/providerkind"
)

// maxDelay caps the wait that a provider asks for: some quote a day for a limit that lifts in a minute.
const maxDelay = 2 * time.Minute

// limit reads what a provider that asks to wait says of its rate limits.
func (e *evidence) limit(kind *providerkind.Kind) *attempt.Limit {
	if e.shows(providerkind.Starting) {
		return &attempt.Limit{NotReady: true, RetryAfter: cmp.Or(e.statedDelay(), startingDelay)}
	}
	l := &attempt.Limit{Tokens: e.outOfTokens()}
	l.RetryAfter = cmp.Or(e.statedDelay(), e.resetDelay(l.Tokens))
	l.TPM = int64(first(providerkind.Any.Tokens.Limit, e.number))
	if !kind.DailyRequestLimit && !e.showsDailyLimit() {
		l.RPM = first(providerkind.Any.Requests.Limit, e.number)
	}
	return l
}

// showsDailyLimit reports whether the request limit in the headers is for a day, and so says nothing of the pace.
func (e *evidence) showsDailyLimit() bool {
	return e.shows(providerkind.DailyLimit) || first(providerkind.Any.DailyResets, e.until) > time.Minute+time.Second
}

// outOfTokens reports whether the limit that was hit counts tokens, and not requests.
func (e *evidence) outOfTokens() bool {
	if e.shows(providerkind.OutOfRequests) || e.noneRemain(providerkind.Any.Requests) {
		return false
	}
	return e.shows(providerkind.OutOfTokens) || e.noneRemain(providerkind.Any.Tokens)
}

func (e *evidence) noneRemain(limit providerkind.LimitHeaders) bool {
	return slices.ContainsFunc(limit.Remaining, func(name string) bool { return e.header.Get(name) == "0" })
}

var (
	delayInWords = regexp.MustCompile(`(?:try again|retry) (?:in|after) ((?:[\d.]+(?:ms|h|m|s))+\b|[\d.]+ ?(?:millisecond|second|sec|minute))`)
	unitsInWords = strings.NewReplacer(" ", "", "millisecond", "ms", "second", "s", "sec", "s", "minute", "m")
)

// statedDelay returns how long the provider asks to wait, or 0. The more exact sources come first.
func (e *evidence) statedDelay() time.Duration {
	var inWords string // other errors than a 429 may quote the caller
	if match := delayInWords.FindStringSubmatch(e.message); match != nil && e.status == http.StatusTooManyRequests {
		inWords = unitsInWords.Replace(match[1])
	}
	return min(maxDelay, cmp.Or(
		first(providerkind.Any.DelayMillis, func(name string) time.Duration { return duration(e.header.Get(name) + "ms") }),
		e.until("Retry-After"),
		first(providerkind.Any.DelayPaths, func(path string) time.Duration { return duration(e.fault.Detail.Get(path).Str) }),
		duration(inWords),
	))
}

// resetDelay returns the time until the allowance that ran out is full, or 0.
// That is later than the next call would fit, so it is the last resort.
func (e *evidence) resetDelay(outOfTokens bool) time.Duration {
	limit := providerkind.Any.Tokens
	if !outOfTokens {
		limit = providerkind.Any.Requests
		if first(limit.Remaining, e.number) > 0 {
			return 0 // some other limit was hit
		}
	}
	return min(time.Minute, first(limit.Reset, e.until))
}

// first reads each source in turn, and returns the first value that is not zero.
func first[T float64 | time.Duration](sources []string, read func(string) T) T {
	for _, source := range sources {
		if value := read(source); value != 0 {
			return value
		}
	}
	return 0
}

// number returns a header's value, or 0 if it is absent or makes no sense, such as Azure's -1.
func (e *evidence) number(header string) float64 {
	if n, err := strconv.ParseFloat(e.header.Get(header), 64); err == nil && n > 0 && n < 1e15 {
		return n
	}
	return 0
}

// until reads a header that holds a wait or the time at which it ends, and returns the wait, or 0.
func (e *evidence) until(header string) time.Duration {
	const epochSeconds, epochMillis = 1e9, 1e12 // no wait is this long, and no time of interest this early
	switch n := e.number(header); {
	case n >= epochMillis:
		return e.timeTo(time.UnixMilli(int64(n)))
	case n >= epochSeconds:
		return e.timeTo(time.Unix(int64(n), 0))
	case n > 0:
		return time.Duration(n * float64(time.Second))
	}
	value := e.header.Get(header)
	if end, err := http.ParseTime(value); err == nil {
		return e.timeTo(end)
	}
	if end, err := time.Parse(time.RFC3339, value); err == nil {
		return e.timeTo(end)
	}
	return duration(value)
}

// timeTo measures from the answer's Date header, since the provider's clock may differ from ours.
func (e *evidence) timeTo(end time.Time) time.Duration {
	now, err := http.ParseTime(e.header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, end.Sub(now))
}

func duration(s string) time.Duration {
	d, _ := time.ParseDuration(s)
	return max(0, d)
}
