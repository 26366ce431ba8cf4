package policy

import (
	"errors"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The errors of this file complete a sentence that starts with the value.

const day = 24 * time.Hour

var (
	decimalForm  = regexp.MustCompile(`^[+-]?(\d[\d_]{0,30}(\.\d{0,30})?|\.\d{1,30})([eE][+-]?\d{1,2})?$`)
	durationPart = regexp.MustCompile(`^([\d._]+) *([a-zµ]+) *`)
	sizeForm     = regexp.MustCompile(`^(.*?) *(?:([kmgt])i?)?b?$`)

	errLongName = errors.New("a name may be at most 200 bytes long: shorten it")
	errComma    = errors.New("has a comma, which could mean thousands or decimals: write 1500 or 1.5")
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
		if total += time.Duration(length); !ok || total < 0 {
			return 0, invalid
		}
		if text = text[len(part[0]):]; text == "" {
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

// parseBaseURL reads a provider's address as people paste it, and returns the base that routes are added to.
func parseBaseURL(text string) (base string, query []Param, err error) {
	address, err := parseURL(text)
	if err != nil {
		return "", nil, err
	}
	if address.User != nil {
		return "", nil, errors.New("holds a login: give it as the provider's key, or as an Authorization header")
	}
	path := strings.TrimRight(address.EscapedPath(), "/")
	if path == "" {
		path = "/v1"
	}
	path = withoutRoute(path)
	for name, values := range address.Query() {
		query = append(query, Param{name, values[0]})
	}
	slices.SortFunc(query, byName)
	return address.Scheme + "://" + strings.ToLower(address.Host) + path, query, nil
}

func byName(a, b Param) int { return strings.Compare(a.Name, b.Name) }

// parseURL never repeats the address in its error: it may be a credential.
func parseURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" ||
		strings.ContainsFunc(strings.TrimSpace(text), unicode.IsSpace) {
		return nil, errors.New("is not a web address: write it in full, starting with https:// or http://")
	}
	if _, err := strconv.ParseUint("0"+address.Port(), 10, 16); err != nil {
		return nil, errors.New("has a port above 65535: correct it")
	}
	return address, nil
}

func fitsHeader(text string) bool {
	return len(text) <= maxSecret && !strings.ContainsFunc(text, func(r rune) bool { return !printable(r) })
}

func printable(r rune) bool { return unicode.IsPrint(r) && r != utf8.RuneError }

// joiners are invisible, but Persian, Indic scripts and emoji are spelled with them.
var joiners = strings.NewReplacer("\u200c", "", "\u200d", "")

// checkName admits any printable text of a sensible length.
func checkName(name string) error {
	switch {
	case joiners.Replace(name) == "":
		return errors.New("a name cannot be empty")
	case len(name) > maxName:
		return errLongName
	case name != strings.TrimSpace(name):
		return errors.New("a name cannot start or end with a space: remove it")
	case !fitsHeader(joiners.Replace(name)):
		return errors.New("a name must be printable UTF-8 text: remove control and invisible characters, and save the file as UTF-8")
	}
	return nil
}
