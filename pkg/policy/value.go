package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxFields = 1000      // of one mapping, known or not
	maxValues = 1_000_000 // list items and fields in all, which aliases can multiply
)

// A reader builds one Policy, and gathers its mistakes.
type reader struct {
	Options

	policy   *Policy
	mistakes []Mistake
	values   int
}

func (r *reader) note(line int, field, message string) {
	if len(r.mistakes) < maxMistakes {
		r.mistakes = append(r.mistakes, Mistake{max(1, line), field, message})
	}
}

// A value is a node at its place in the policy. Its methods store what it says,
// or note a mistake; where the file leaves it out, they keep the default.
type value struct {
	reader *reader
	node   *node // nil when left out
	line   int
	path   string
}

func (v value) given() bool { return v.node != nil }

func (v value) fail(format string, args ...any) {
	v.reader.note(v.line, v.path, fmt.Sprintf(format, args...))
}

// reject notes a mistake that starts with the value as it was typed, never with what a variable holds.
func (v value) reject(format string, args ...any) {
	v.fail("%s %s", quote(v.node.text), fmt.Sprintf(format, args...))
}

func (v value) child(name string, line int, n *node) value {
	return value{v.reader, n, line, strings.TrimPrefix(v.path+"."+name, ".")}
}

// holds checks that the value is a list or mapping of no more than most members.
func (v value) holds(want nodeKind, most int, otherwise string) bool {
	if !v.given() || v.node.kind == null {
		return false
	}
	members := len(v.node.items) + len(v.node.entries)
	switch v.reader.values += members; {
	case v.node.kind != want:
		v.fail("%s", otherwise)
	case members > most:
		v.fail("has %d entries: at most %d are allowed", members, most)
	case v.reader.values > maxValues:
		v.fail("aliases expand to more than a million values: use fewer")
	default:
		return true
	}
	return false
}

const runTogether = "a name and its value have run together: put a colon and a space between them"

type fields map[string]value

// fields returns a mapping's fields under all the known names, given or not, and refuses any other.
func (v value) fields(known ...string) fields {
	found := make(fields, len(known))
	for _, name := range known {
		found[name] = v.child(name, v.line, nil)
	}
	expected := fmt.Sprintf("expected fields such as %s, each on its own line as name: value, with a space after the colon", known[0])
	if !v.holds(mapping, maxFields, expected) {
		return found
	}
	for _, e := range v.node.entries {
		at := value{v.reader, e.node, e.line, v.path}
		_, isKnown := found[e.name]
		switch {
		case isKnown:
			found[e.name] = v.child(e.name, e.line, e.node)
		case v.path == "" && strings.HasPrefix(e.name, "x-"): // a place to keep anchors
		case strings.Contains(e.name, ":"):
			at.fail(runTogether)
		case decimalForm.MatchString(e.name):
			at.fail("a comma splits a number in two: write 1500 or 1.5")
		default:
			at.fail("%s is not a field here: %s", quote(e.name), didYouMean(e.name, known))
		}
	}
	return found
}

// require notes a field that is left out.
func (f fields) require(name, fix string) {
	if !f[name].given() {
		f[name].fail("is missing: %s", fix)
	}
}

// each visits a mapping whose names are the user's own.
func (v value) each(most int, visit func(name string, v value)) {
	if !v.holds(mapping, most, "expected names, each followed by a colon and its settings, with no dash in front") {
		return
	}
	for _, e := range v.node.entries {
		switch err := checkName(e.name); {
		case err != nil:
			v.reader.note(e.line, v.path, err.Error())
		case e.node.kind == null && strings.ContainsAny(e.name, ":="): // the name may end in a secret
			v.reader.note(e.line, v.path, runTogether)
		default:
			visit(e.name, v.child(e.name, e.line, e.node))
		}
	}
}

// items returns a list's members. A single value stands for a list of one.
func (v value) items(most int) (items []value) {
	if v.given() && v.node.kind == scalar {
		return []value{v}
	}
	if !v.holds(list, most, "expected a list: write [a, b], or start each entry with a dash") {
		return nil
	}
	for i, n := range v.node.items {
		items = append(items, value{v.reader, n, n.line, fmt.Sprintf("%s[%d]", v.path, i)})
	}
	return items
}

var (
	reference    = regexp.MustCompile(`\$\$\{|\$\{[^}\n]*\}?`)
	variableForm = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^}]*)?\}$`)
	bareVariable = regexp.MustCompile(`^(\$[A-Z_][A-Z0-9_]+|%[A-Z_][A-Z0-9_]+%)$`)
)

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
	ok = true
	text = reference.ReplaceAllStringFunc(v.node.text, func(ref string) string {
		filled, found := v.lookUp(ref)
		ok = ok && found
		return filled
	})
	return strings.TrimSpace(text), ok
}

func (v value) lookUp(ref string) (string, bool) {
	if ref == "$${" {
		return "${", true
	}
	part := variableForm.FindStringSubmatch(ref)
	if part == nil {
		v.fail("has a broken variable: write ${NAME} or ${NAME:-default}, or $${ for a plain ${")
		return "", false
	}
	if text, _ := v.reader.Env(part[1]); strings.TrimSpace(text) != "" {
		return text, true
	}
	if fallback, ok := strings.CutPrefix(part[2], ":-"); ok {
		return fallback, true
	}
	v.fail("the environment variable %[1]s is not set, or is empty: set it, or write ${%[1]s:-default}", part[1])
	return "", false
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
	if v.name(&name) && known[name] == nil {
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

func whole[T int | int64](v value, into *T, least, most T) {
	parsed(v, into, func(text string) (T, error) {
		if _, err := parseDecimal(text); err != nil {
			return 0, err
		}
		n, exact, ok := scaled(text, 1)
		if !ok || !exact || n < int64(least) || n > int64(most) || strings.HasSuffix(text, ".000") {
			return 0, fmt.Errorf("is not a whole number from %d to %d: write one, without separators", least, most)
		}
		return T(n), nil
	})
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

// pace reads a rate, where zero is no limit.
func (v value) pace(into *float64) {
	parsed(v, into, func(text string) (float64, error) {
		rate, err := parseFloat(text)
		if err == nil && !validRate(rate) {
			err = fmt.Errorf("is out of range: write %s to %s, or 0 for no limit", decimal(minRate), decimal(maxRate))
		}
		return rate, err
	})
}

func (v value) number(into *float64, least, most float64) {
	parsed(v, into, func(text string) (float64, error) {
		n, err := parseFloat(text)
		if err == nil && (n < least || n > most) {
			err = fmt.Errorf("is out of range: write %s to %s", decimal(least), decimal(most))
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

func (v value) duration(into *time.Duration, least, most time.Duration) {
	parsed(v, into, func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if err == nil && (d < least || d > most) {
			err = fmt.Errorf("is out of range: write %s to %dd (a bare number is seconds)", least, most/day)
		}
		return d, err
	})
}

func (v value) size(into *int64, most int64, mostText string) {
	parsed(v, into, func(text string) (int64, error) {
		size, err := parseSize(text)
		if err == nil && (size < 1<<10 || size > most) {
			err = fmt.Errorf("is out of range: write 1KB to %s (a bare number is bytes)", mostText)
		}
		return size, err
	})
}

// budget refuses zero, by which people mean both "nothing" and "no limit".
func (v value) budget(into *Money) {
	if parsed(v, into, ParseMoney) && *into == 0 {
		v.fail("a budget of 0 is ambiguous: remove the field for no limit, or use `sluice pause` to stop spending")
	}
}
