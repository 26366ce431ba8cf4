package translate

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// suitsClaude reports whether Anthropic can enforce a schema once writeForClaude has been at it.
// It cannot enforce an object with keys of the model's choosing, a value of any type, or a schema that holds itself.
func suitsClaude(schema value) bool {
	// Both are far beyond what Anthropic compiles. A schema that holds itself has no end of visits.
	const maxBytes, maxVisits = 128 << 10, 2000
	visits := 0
	var suits func(value) bool
	suits = func(s value) bool {
		visits++
		if visits > maxVisits {
			return false
		}
		if target := s.Get("$ref"); target.Exists() {
			return everywhere(definitionOf(schema, target.Text()), suits)
		}
		if describesObject(s) {
			more := s.Get("additionalProperties")
			return more.IsFalse() || !more.Exists() && s.Get("properties").IsObject()
		}
		return slices.ContainsFunc([]text{"type", "enum", "const", "anyOf", "oneOf", "allOf"}, func(name text) bool { return s.Get(name).Exists() })
	}
	return len(schema.Raw()) <= maxBytes && everywhere(schema, suits)
}

// definitionOf returns the definition that a reference such as "#/$defs/Name" points to, if there is one.
func definitionOf(schema value, reference text) value {
	path, isLocal := strings.CutPrefix(reference.Decode(), "#/")
	list, name, _ := rawjson.Escape(path).Cut("/")
	if !isLocal {
		return value{}
	}
	return schema.Get(list).Get(name)
}

var formatsOfClaude = []text{"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}

// claudeEnforces reports whether Anthropic's structured output takes a keyword.
func claudeEnforces(keyword text, v value) bool {
	switch keyword {
	case "type", "title", "description", "enum", "const", "required", "pattern", "default", "$ref",
		"properties", "additionalProperties", "$defs", "definitions", "anyOf", "allOf":
		return true
	case "items":
		return v.IsObject()
	case "minItems":
		return v.Int() <= 1
	case "format":
		return slices.Contains(formatsOfClaude, v.Text())
	default:
		return false
	}
}

// claudeEnforcesAll reports whether Anthropic can enforce a schema as it is.
func claudeEnforcesAll(schema value) bool {
	return suitsClaude(schema) && everywhere(schema, func(s value) bool {
		for keyword, v := range s.Members {
			if !claudeEnforces(keyword, v) {
				return false
			}
		}
		return !describesObject(s) || s.Get("additionalProperties").IsFalse()
	})
}

// writeForClaude writes a schema with its objects closed, and with the keywords that Anthropic refuses moved into descriptions.
func writeForClaude(w *rawjson.Writer, name text, schema value) {
	var notes schemaNotes
	w.Object(name)
	for keyword, v := range schema.Members {
		if keyword == "oneOf" && !schema.Get("anyOf").Exists() {
			keyword = "anyOf"
		}
		switch {
		case keyword == "description" || keyword == "additionalProperties" || keyword == "$schema":
		case !claudeEnforces(keyword, v):
			notes.add(keyword, v)
		case keyword == "items":
			writeForClaude(w, keyword, v)
		case keyword == "properties" || keyword == "$defs" || keyword == "definitions":
			w.Object(keyword)
			for member, inner := range v.Members {
				writeForClaude(w, member, inner)
			}
			w.End()
		case keyword == "anyOf" || keyword == "allOf":
			w.Array(keyword)
			for _, inner := range v.Elements {
				writeForClaude(w, element, inner)
			}
			w.End()
		default:
			w.Copy(keyword, v)
		}
	}
	if describesObject(schema) {
		w.Bool("additionalProperties", false)
	}
	w.TextIfAny("description", notes.after(schema)).End()
}
