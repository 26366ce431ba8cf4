package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The methods here read one kind of single value each. Where the file leaves a value out, they store nothing.

// text returns a scalar with its variables filled in.
func (v value) text() (text string, ok bool) {
	switch {
	case !v.given():
		return "", false
	case v.node.kind == null:
		v.fail("has no value: give one, or remove the field")
		return "", false
	case v.node.kind != scalar:
		v.fail("expected a single value, not a list or a group of fields")
		return "", false
	case bareVariable.MatchString(v.node.text):
		v.fail("looks like a variable, but would be taken as it stands: write ${NAME}, with braces")
		return "", false
	case strings.IndexAny(v.node.text, "“”‘’") == 0:
		v.fail(`is in curly quotes, as a word processor writes them: type plain ones (")`)
		return "", false
	}
	text, ok = v.fillVariables()
	return strings.TrimSpace(text), ok
}

// secret returns a value that no message may show. One that this process does without is never looked up.
func (v value) secret(unneeded bool) (string, bool) {
	if unneeded && v.given() && v.node.kind == scalar {
		return "", false
	}
	text, ok := v.text()
	if ok && !fitsHeader(text) {
		v.fail("has a line break or an invisible character, or is over 8KB: copy it again")
		return "", false
	}
	return text, ok
}

// name stores the name of something, such as a key or a header, and reports whether it did.
func (v value) name(into *string) bool {
	text, ok := v.text()
	if !ok {
		return false
	}
	if err := checkName(text); err != nil {
		v.fail("%v", err)
		return false
	}
	*into = text
	return true
}

// oneOf reads the name of an entry of known, such as a provider.
func oneOf[T any](v value, what string, known map[string]*T) *T {
	var name string
	if !v.name(&name) {
		return nil
	}
	if known[name] == nil {
		v.reject("is not a %s: %s", what, didYouMean(name, slices.Sorted(maps.Keys(known))))
	}
	return known[name]
}

func (v value) flag(into *bool) {
	text, ok := v.text()
	if !ok {
		return
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		*into = true
	case "false", "no", "off", "0":
		*into = false
	default:
		v.reject("is neither true nor false: write one of the two")
	}
}

// parsed stores what parse makes of the value, and reports whether it did.
func parsed[T any](v value, into *T, parse func(string) (T, error)) bool {
	text, ok := v.text()
	if !ok {
		return false
	}
	result, err := parse(text)
	if err != nil {
		v.reject("%v", err)
		return false
	}
	*into = result
	return true
}

// whole stores a whole number. It refuses 90.000, which is ninety thousand in much of the world.
func whole[T int | int64](v value, into *T, low, high T) {
	parsed(v, into, func(text string) (T, error) {
		if _, err := parseDecimal(text); err != nil {
			return 0, err
		}
		n, exact, ok := scaled(text, 1)
		if !ok || !exact || n < int64(low) || n > int64(high) || strings.HasSuffix(text, ".000") {
			return 0, fmt.Errorf("is not a whole number from %d to %d: write one, without separators", low, high)
		}
		return T(n), nil
	})
}

// pace stores a rate, where zero is no limit.
func (v value) pace(into *float64) {
	parsed(v, into, func(text string) (float64, error) {
		rate, err := parseFloat(text)
		if err == nil && !validRate(rate) {
			err = fmt.Errorf("is out of range: write %s to %s, or 0 for no limit", decimal(minRate), decimal(maxRate))
		}
		return rate, err
	})
}

func (v value) number(into *float64, low, high float64) {
	parsed(v, into, func(text string) (float64, error) {
		n, err := parseFloat(text)
		if err == nil && (n < low || n > high) {
			err = fmt.Errorf("is out of range: write %s to %s", decimal(low), decimal(high))
		}
		return n, err
	})
}

func (v value) fraction(into *float64) bool {
	return parsed(v, into, func(text string) (float64, error) {
		if percent, ok := strings.CutSuffix(text, "%"); ok {
			text = strings.TrimSpace(percent) + "e-2"
		}
		n, err := parseFloat(text)
		if err != nil || n <= 0 || n > 1 {
			return 0, fmt.Errorf("is not a fraction above 0 and up to 1: write, say, 0.9 or 90%%")
		}
		return n, nil
	})
}

func (v value) duration(into *time.Duration, low, high time.Duration) {
	parsed(v, into, func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if err == nil && (d < low || d > high) {
			err = fmt.Errorf("is out of range: write %s to %dd (a bare number is seconds)", low, high/day)
		}
		return d, err
	})
}

func (v value) size(into *int64, high int64, highText string) {
	parsed(v, into, func(text string) (int64, error) {
		size, err := parseSize(text)
		if err == nil && (size < 1<<10 || size > high) {
			err = fmt.Errorf("is out of range: write 1KB to %s (a bare number is bytes)", highText)
		}
		return size, err
	})
}

// budget refuses zero, by which people mean both "nothing" and "no limit".
func (v value) budget(into *Money) {
	stored := parsed(v, into, ParseMoney)
	if stored && *into == 0 {
		v.fail("a budget of 0 is ambiguous: remove the field for no limit, or use `sluice pause` to stop spending")
	}
}
