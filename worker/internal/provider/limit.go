package provider

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/pkg/policy"
)

// maxDelay caps the wait that a provider asks for: some quote a day for a limit that lifts in a minute.
const maxDelay = 2 * time.Minute

// limit reads what a provider that asks to wait says of its limits.
func (f *failure) limit(p *policy.Provider) *attempt.Limit {
	l := &attempt.Limit{Tokens: f.outOfTokens()}
	l.RetryAfter = cmp.Or(f.statedDelay(), f.resetDelay(l.Tokens))
	// Anthropic's token headers are left alone: they count input and output apart, and not cached input.
	l.TPM = int64(f.number("X-Ratelimit-Limit-Tokens"))
	// Groq counts its requests by the day, under the same name.
	daily := strings.Contains(p.URL, "groq.com") || f.header.Get("X-Groq-Region") != "" ||
		f.until("X-Ratelimit-Reset-Requests") > time.Minute+time.Second || f.says("per day")
	if !daily {
		l.RPM = cmp.Or(f.number("X-Ratelimit-Limit-Requests"), f.number("Anthropic-Ratelimit-Requests-Limit"))
	}
	return l
}

func (f *failure) outOfTokens() bool {
	if f.Type == "requests" || f.spent("X-Ratelimit-Remaining-Requests", "Anthropic-Ratelimit-Requests-Remaining") {
		return false
	}
	return f.Type == "tokens" || f.quota("Token") || f.says("tokens per", "(tpm)", "token rate limit") ||
		f.spent("X-Ratelimit-Remaining-Tokens", "Anthropic-Ratelimit-Tokens-Remaining",
			"Anthropic-Ratelimit-Input-Tokens-Remaining", "Anthropic-Ratelimit-Output-Tokens-Remaining")
}

func (f *failure) spent(headers ...string) bool {
	for _, name := range headers {
		if f.header.Get(name) == "0" {
			return true
		}
	}
	return false
}

// number returns a header's value, or 0 where it is absent or makes no sense, as Azure's -1 does not.
func (f *failure) number(header string) float64 {
	if n, err := strconv.ParseFloat(f.header.Get(header), 64); err == nil && n > 0 && n < 1e15 {
		return n
	}
	return 0
}

var delayInWords = regexp.MustCompile(`(?:try again|retry) (?:in|after) ((?:[\d.]+(?:ms|h|m|s))+\b|[\d.]+ ?(?:millisecond|second|sec|minute))`)

var unitsInWords = strings.NewReplacer(" ", "", "millisecond", "ms", "second", "s", "sec", "s", "minute", "m")

// statedDelay returns how long the provider asks to wait, or 0.
func (f *failure) statedDelay() time.Duration {
	var inWords string
	if match := delayInWords.FindStringSubmatch(f.text); match != nil {
		inWords = unitsInWords.Replace(match[1])
	}
	return min(maxDelay, cmp.Or(
		duration(f.header.Get("Retry-After-Ms")+"ms"),
		duration(f.header.Get("X-Ms-Retry-After-Ms")+"ms"),
		f.until("Retry-After"),
		duration(f.Detail.Get("details.#.retryDelay|0").Str),
		duration(inWords),
	))
}

// resetDelay returns the time until the allowance that ran out is full, or 0.
// That is later than the next call would fit, so it is the last resort.
func (f *failure) resetDelay(tokens bool) time.Duration {
	kind := "Tokens"
	if !tokens {
		kind = "Requests"
		if f.number("X-Ratelimit-Remaining-Requests")+f.number("Anthropic-Ratelimit-Requests-Remaining") > 0 {
			return 0 // some other limit was hit
		}
	}
	return min(time.Minute, cmp.Or(
		f.until("X-Ratelimit-Reset-"+kind), f.until("Anthropic-Ratelimit-"+kind+"-Reset"), f.until("X-Ratelimit-Reset"),
	))
}

// until reads a header that holds a wait or the time at which it ends, and returns the wait, or 0.
func (f *failure) until(header string) time.Duration {
	const epochSeconds, epochMillis = 1e9, 1e12 // no wait is this long, and no time of interest this early
	value, n := f.header.Get(header), f.number(header)
	var end time.Time
	switch {
	case n >= epochMillis:
		end = time.UnixMilli(int64(n))
	case n >= epochSeconds:
		end = time.Unix(int64(n), 0)
	case n > 0:
		return time.Duration(n * float64(time.Second))
	default:
		var err error
		if end, err = http.ParseTime(value); err != nil {
			if end, err = time.Parse(time.RFC3339, value); err != nil {
				return duration(value)
			}
		}
	}
	now, err := http.ParseTime(f.header.Get("Date")) // the provider's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(0, end.Sub(now))
}

func duration(s string) time.Duration {
	d, _ := time.ParseDuration(s)
	return max(0, d)
}
