package policy

import (
	"fmt"
	"strings"
)

const (
	maxFields = 1000      // of one mapping, known or not
	maxValues = 1_000_000 // list items and fields in all, which aliases can multiply
)

// A value is a node at its place in the policy. Its methods store what it says,
// or note a mistake; where the file leaves it out, they keep the default.
type value struct {
	reader *reader
	node   *node // nil when left out
	line   int
	path   string
}

func (v value) given() bool { return v.node != nil }

// empty reports whether a section is left out or has nothing in it.
func (v value) empty() bool {
	return !v.given() || v.node.kind == null || v.node.kind == mapping && len(v.node.entries) == 0
}

// fail notes a mistake at the value's line and path.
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

// holds checks that the value is a list or mapping of no more than maxMembers members.
// It notes the mistake otherwise if the value is of another kind.
func (v value) holds(want nodeKind, maxMembers int, otherwise string) bool {
	if !v.given() || v.node.kind == null {
		return false
	}
	members := len(v.node.items) + len(v.node.entries)
	v.reader.values += members
	switch {
	case v.node.kind != want:
		v.fail("%s", otherwise)
	case members > maxMembers:
		v.fail("has %d entries: at most %d are allowed", members, maxMembers)
	case v.reader.values > maxValues:
		v.fail("aliases expand to more than a million values: use fewer")
	default:
		return true
	}
	return false
}

const runTogether = "a name and its value have run together: put a colon and a space between them"

// fields holds a value for each field that a section may have, so that a reader need not ask which are given.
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
func (v value) each(maxEntries int, visit func(name string, v value)) {
	if !v.holds(mapping, maxEntries, "expected names, each followed by a colon and its settings, with no dash in front") {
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
func (v value) items(maxItems int) (items []value) {
	if v.given() && v.node.kind == scalar {
		return []value{v}
	}
	if !v.holds(list, maxItems, "expected a list: write [a, b], or start each entry with a dash") {
		return nil
	}
	for i, n := range v.node.items {
		items = append(items, value{v.reader, n, n.line, fmt.Sprintf("%s[%d]", v.path, i)})
	}
	return items
}
