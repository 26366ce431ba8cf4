package policy

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The errors of this file complete a sentence that starts with the value.

const day = 24 * time.Hour

var (
	decimalForm  = regexp.MustCompile(`^[+-]?(\d[\d_]{0,30}(\.\d{0,30})?|\.\d{1,30})([eE][+-]?\d{1,2})?$`)
	durationPart = regexp.MustCompile(`^([\d._]+) *([a-zµ]+) *`)
	sizeForm     = regexp.MustCompile(`^(.*?) *(?:([kmgt])i?)?b?$`)

	errComma = errors.New("has a comma, which could mean thousands or decimals: write 1500 or 1.5")
)

// parseDecimal reads a number exactly.
func parseDecimal(text string) (*big.Rat, error) {
	if strings.Contains(text, ",") {
		return nil, errComma
	}
	if decimalForm.MatchString(text) {
		if number, ok := new(big.Rat).SetString(strings.ReplaceAll(text, "_", "")); ok {
			return number, nil
		}
	}
	return nil, errors.New("is not a number: write digits only, as in 600")
}

func parseFloat(text string) (float64, error) {
	number, err := parseDecimal(text)
	if err != nil {
		return 0, err
	}
	f, _ := number.Float64()
	return f, nil
}

func decimal(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// scaled returns text × unit, rounded toward zero, and whether that is exact.
func scaled(text string, unit int64) (n int64, exact, ok bool) {
	number, err := parseDecimal(text)
	if err != nil || number.Sign() < 0 {
		return 0, false, false
	}
	number.Mul(number, big.NewRat(unit, 1))
	whole := new(big.Int).Quo(number.Num(), number.Denom())
	return whole.Int64(), number.IsInt(), whole.IsInt64()
}

// ParseMoney reads an amount of US dollars, such as 20, 0.42 or $1.50, exactly.
// Its error completes a sentence that starts with the text.
func ParseMoney(text string) (Money, error) {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "$"), "USD"))
	amount, exact, ok := scaled(text, int64(Dollar))
	switch {
	case strings.Contains(text, ","):
		return 0, errComma
	case !ok || Money(amount) > maxBudget:
		return 0, errors.New("is not an amount of US dollars from 0 to 100 million: write, say, 20 or 0.42")
	case !exact:
		return 0, errors.New("is finer than a billionth of a dollar: use at most nine decimals")
	}
	return Money(amount), nil
}

var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
}

// ParseDuration reads a length of time, such as 500ms, 1h30m or 7d. A bare number is seconds.
// Its error completes a sentence that starts with the text.
func ParseDuration(text string) (time.Duration, error) {
	invalid := errors.New("is not a length of time: write, say, 500ms, 30s, 5m, 2h or 1d")
	text = strings.ToLower(strings.TrimSpace(text))
	if seconds, _, ok := scaled(text, int64(time.Second)); ok {
		return time.Duration(seconds), nil
	}
	var total time.Duration
	for {
		part := durationPart.FindStringSubmatch(text)
		if part == nil || timeUnits[part[2]] == 0 {
			return 0, invalid
		}
		length, _, ok := scaled(part[1], int64(timeUnits[part[2]]))
		total += time.Duration(length)
		if !ok || total < 0 { // a negative total has overflowed
			return 0, invalid
		}
		text = text[len(part[0]):]
		if text == "" {
			return total, nil
		}
	}
}

// parseSize reads a number of bytes. KB, MB, GB and TB are powers of 1024, like KiB and the rest.
func parseSize(text string) (int64, error) {
	if part := sizeForm.FindStringSubmatch(strings.ToLower(text)); part != nil {
		unit := map[string]int64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}[part[2]]
		if size, _, ok := scaled(part[1], unit); ok {
			return size, nil
		}
	}
	return 0, errors.New("is not a size: write, say, 512KB, 32MB or 10GB")
}
