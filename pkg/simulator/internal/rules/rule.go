// Package rules says which requests the real providers refuse.
//
// The rules come from the providers' SDKs, manuals and error messages. They share nothing
// with Sluice's translation between APIs, which they are there to check.
package rules

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Signed reports whether the provider itself put this signature on this reasoning.
type Signed func(signature, reasoning string) bool

// A node is a value of a request, which knows where it stands.
type node struct {
	gjson.Result

	path string
}

func (n node) at(name string) node {
	return node{n.Get(gjson.Escape(name)), strings.TrimPrefix(n.path+"."+name, ".")}
}

func (n node) str(name string) string { return n.at(name).Str }

// given is false for null too, which providers take as left out.
func (n node) given() bool { return n.Type != gjson.Null }

// items is empty for anything but a list.
func (n node) items() (items []node) {
	if !n.IsArray() {
		return nil
	}
	for i, item := range n.Array() {
		items = append(items, node{item, n.path + "." + strconv.Itoa(i)})
	}
	return items
}

// names is empty for anything but an object.
func (n node) names() (names []string) {
	if !n.IsObject() {
		return nil
	}
	for name := range n.ForEach {
		names = append(names, name.Str)
	}
	return names
}

func (n node) refuse(format string, args ...any) error {
	return fmt.Errorf("%s: %s", n.path, fmt.Sprintf(format, args...))
}

// A rule returns why a value is refused, or nil.
type rule func(node) error

func check(body []byte, rules ...rule) error {
	if !gjson.ValidBytes(body) {
		return errors.New("the body is not valid JSON")
	}
	return all(rules...)(node{Result: gjson.ParseBytes(body)})
}

func all(rules ...rule) rule {
	return func(n node) error {
		for _, rule := range rules {
			if err := rule(n); err != nil {
				return err
			}
		}
		return nil
	}
}

func must(expected string, holds func(node) bool) rule {
	return func(n node) error {
		if !holds(n) {
			return n.refuse("expected %s, but got %.80s", expected, n.Raw)
		}
		return nil
	}
}

func anything(node) error { return nil }

func unsupported(n node) error { return n.refuse("not supported with this model") }

var (
	text      = must("a string", func(n node) bool { return n.Type == gjson.String })
	boolean   = must("true or false", node.IsBool)
	anyObject = must("an object", node.IsObject)
	filled    = must("a value that is not empty", func(n node) bool { return n.Str != "" || len(n.items()) > 0 })
	notBlank  = must("text that is not only white space", func(n node) bool { return strings.TrimSpace(n.Str) != "" })
)

func upTo(characters int) rule {
	return all(text, must(fmt.Sprintf("at most %d characters", characters), func(n node) bool { return utf8.RuneCountInString(n.Str) <= characters }))
}

func matching(pattern string) rule {
	compiled := regexp.MustCompile(pattern)
	return all(text, must("a match of "+pattern, func(n node) bool { return compiled.MatchString(n.Str) }))
}

func oneOf(words string) rule {
	return must("one of: "+words, func(n node) bool { return among(n.Str, words) })
}

func among(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

func between(least, most float64) rule {
	return must(fmt.Sprintf("a number from %v to %v", least, most), func(n node) bool {
		return n.Type == gjson.Number && n.Num >= least && n.Num <= most
	})
}

func atLeast(least int64) rule {
	return must(fmt.Sprintf("an integer of at least %d", least), func(n node) bool {
		return n.Type == gjson.Number && n.Num == float64(n.Int()) && n.Int() >= least
	})
}

func list(each rule) rule {
	return all(must("a list", node.IsArray), func(n node) error { return every(n.items(), each) })
}

func every(nodes []node, each rule) error {
	for _, n := range nodes {
		if err := each(n); err != nil {
			return err
		}
	}
	return nil
}

func atMostItems(count int) rule {
	return must(fmt.Sprintf("at most %d items", count), func(n node) bool { return len(n.items()) <= count })
}

// textOr applies the first rule to a string, and the second to any other value.
func textOr(ifText, otherwise rule) rule {
	return func(n node) error {
		if n.Type == gjson.String {
			return ifText(n)
		}
		return otherwise(n)
	}
}

// fields holds an object's rules by name. A name that ends in * is required.
type fields map[string]rule

// open is an object whose other fields are ignored.
func open(known fields) rule {
	names := slices.Sorted(maps.Keys(known))
	return all(anyObject, func(n node) error {
		for _, key := range names {
			name, required := strings.CutSuffix(key, "*")
			field := n.at(name)
			if field.given() {
				if err := known[key](field); err != nil {
					return err
				}
			} else if required {
				return field.refuse("this field is required")
			}
		}
		return nil
	})
}

// closed is an object that may have only the known fields, and the unchecked ones named in others.
func closed(known fields, others string) rule {
	return all(func(n node) error {
		for _, name := range n.names() {
			if known[name] == nil && known[name+"*"] == nil && !among(name, others) {
				return n.at(name).refuse("unknown field")
			}
		}
		return nil
	}, open(known))
}

// variants holds the rules of an object's forms. A key may name several, with spaces between them.
type variants map[string]rule

// by chooses among variants by the field that tags them. The key "" is for an object without it.
func by(tag string, forms variants) rule {
	return all(anyObject, func(n node) error {
		name := n.str(tag)
		for names, form := range forms {
			if names == name || among(name, names) {
				return form(n)
			}
		}
		return n.at(tag).refuse("unknown variant %q", name)
	})
}

// needs refuses a request that has the first field without the second.
func needs(field, other string) rule {
	return func(n node) error {
		if needed := n.at(other); n.at(field).given() && !needed.Bool() && len(needed.items()) == 0 {
			return n.at(field).refuse("only allowed with %s", other)
		}
		return nil
	}
}

// distinct refuses the second of two equal strings.
func distinct(values []node) error {
	seen := map[string]bool{}
	for _, value := range values {
		if seen[value.Str] {
			return value.refuse("%q must be unique", value.Str)
		}
		seen[value.Str] = true
	}
	return nil
}
