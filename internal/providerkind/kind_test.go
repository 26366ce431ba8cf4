package providerkind

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestURLImpliesKind(t *testing.T) {
	for url, want := range map[string]string{
		"https://api.groq.com/openai/v1":                          "groq",
		"https://proxy.example.com/api.groq.com/openai/v1":        "groq",
		"https://shop.openai.azure.com/openai/v1":                 "azure",
		"https://generativelanguage.googleapis.com/v1beta/openai": "gemini",
		"http://localhost:8080/v1":                                "generic",
	} {
		if got := ForURL(url).Name; got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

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
