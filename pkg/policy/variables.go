package policy

import (
	"regexp"
	"strings"
)

var (
	// reference also matches what only starts like a variable, so that a broken one is reported.
	reference    = regexp.MustCompile(`\$\$\{|\$\{[^}\n]*\}?`)
	variableForm = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^}]*)?\}$`)
	bareVariable = regexp.MustCompile(`^(\$[A-Z_][A-Z0-9_]+|%[A-Z_][A-Z0-9_]+%)$`)
)

// Variables returns the names of the environment variables that a policy file mentions.
func Variables(data []byte) (names []string) {
	for _, ref := range reference.FindAllString(decode(data), -1) {
		if part := variableForm.FindStringSubmatch(ref); part != nil {
			names = append(names, part[1])
		}
	}
	return names
}

// fillVariables returns a scalar's text with each ${NAME} replaced, and whether all could be.
// This happens after the YAML is parsed, so a variable's content can never change the file's structure.
func (v value) fillVariables() (text string, ok bool) {
	ok = true
	text = reference.ReplaceAllStringFunc(v.node.text, func(ref string) string {
		filled, found := v.lookUp(ref)
		ok = ok && found
		return filled
	})
	return text, ok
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
