package providerkind

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAnyHasEveryFieldOfQuirks(t *testing.T) {
	for field, value := range reflect.ValueOf(Any).Fields() {
		if value.IsZero() {
			t.Errorf("%s is empty: add it to combine", field.Name)
		}
	}
}

// Messages are compared in lower case, so a capital letter in the table would never match.
func TestWordingIsInLowerCase(t *testing.T) {
	for _, sign := range Any.Signs {
		for _, words := range slices.Concat(sign.Prefixes, sign.Phrases, sign.Unless) {
			if words != strings.ToLower(words) {
				t.Errorf("%q is not in lower case", words)
			}
		}
	}
}
