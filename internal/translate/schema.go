package translate

import (
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// isObject reports whether a string that nobody has checked yet is one JSON object.
func isObject(s string) bool {
	if !strings.HasPrefix(strings.TrimLeft(s, " \t\r\n"), "{") {
		return false
	}
	// The index bounds the depth, which the validator does not.
	_, err := rawjson.Parse(s)
	return err == nil && json.Valid([]byte(s))
}

var combinators = []text{"anyOf", "oneOf", "allOf"}

// parametersOf returns a tool's schema in the form that all providers demand at its top: an object
// with properties, and with no alternatives. Those are told in its description, and their properties become its own.
func parametersOf(schema value) string {
	hasAlternatives := slices.ContainsFunc(combinators, func(name text) bool { return schema.Get(name).Exists() })
	if schema.Type() == "object" && schema.Get("properties").IsObject() && !hasAlternatives {
		return schema.Raw()
	}
	var w rawjson.Writer
	var notes schemaNotes
	holders := []value{schema}
	w.Typed(element, "object")
	for name, v := range schema.Members {
		switch {
		case slices.Contains(combinators, name):
			notes.add(name, v)
			for _, alternative := range v.Elements {
				holders = append(holders, alternative)
			}
		case name != "type" && name != "properties" && name != "description":
			w.Copy(name, v)
		}
	}
	w.Object("properties")
	written := map[text]bool{}
	for _, holder := range holders {
		for name, property := range holder.Get("properties").Members {
			if !written[name] {
				written[name] = true
				w.Copy(name, property)
			}
		}
	}
	return string(w.End().TextIfAny("description", notes.after(schema)).End().Bytes)
}

// schemaNotes is the keywords that a provider would refuse, for the model to read in a description.
type schemaNotes []string

func (n *schemaNotes) add(keyword text, v value) {
	*n = append(*n, string(keyword+": "+rawjson.Escape(v.Compact())))
}

func (n schemaNotes) after(schema value) text {
	description := schema.Get("description").Text()
	if len(n) == 0 {
		return description
	}
	return titled(description, "It must also satisfy: "+text(strings.Join(n, ", ")))
}

// subschemas ranges over the schemas directly inside one.
func subschemas(schema value) func(yield func(value) bool) {
	return func(yield func(value) bool) {
		for keyword, v := range schema.Members {
			var inner []value
			switch keyword {
			case "items":
				inner = []value{v}
			case "properties", "$defs", "definitions":
				for _, member := range v.Members {
					inner = append(inner, member)
				}
			case "anyOf", "oneOf", "allOf", "prefixItems":
				for _, alternative := range v.Elements {
					inner = append(inner, alternative)
				}
			}
			if slices.ContainsFunc(inner, func(s value) bool { return !yield(s) }) {
				return
			}
		}
	}
}

// everywhere reports whether something holds of a schema and of all that are inside it.
func everywhere(schema value, holds func(value) bool) bool {
	if !holds(schema) {
		return false
	}
	for inner := range subschemas(schema) {
		if !everywhere(inner, holds) {
			return false
		}
	}
	return true
}

func describesObject(schema value) bool {
	return schema.Get("properties").IsObject() || strings.Contains(schema.Get("type").Raw(), `"object"`)
}

// suitsStrictMode reports whether OpenAI can enforce a schema: every object is closed, and requires all its properties.
func suitsStrictMode(schema value) bool {
	return schema.Type() == "object" && everywhere(schema, func(s value) bool {
		if s.Get("allOf").Exists() || s.Get("oneOf").Exists() {
			return false
		}
		optional := 0
		for range s.Get("properties").Members {
			optional++
		}
		for range s.Get("required").Elements {
			optional--
		}
		return !describesObject(s) || s.Get("additionalProperties").IsFalse() && optional == 0
	})
}

// suitsClaude reports whether Anthropic can enforce a schema once writeForClaude has been at it.
// It cannot enforce an object with keys of the model's choosing, a value of any type, or a schema that holds itself.
func suitsClaude(schema value) bool {
	const maxReferences = 1000 // a schema that holds itself has no end of them
	references := 0
	var suits func(value) bool
	suits = func(s value) bool {
		if target := s.Get("$ref"); target.Exists() {
			references++
			return references < maxReferences && everywhere(definitionOf(schema, target.Text()), suits)
		}
		if describesObject(s) {
			more := s.Get("additionalProperties")
			return more.IsFalse() || !more.Exists() && s.Get("properties").IsObject()
		}
		return slices.ContainsFunc([]text{"type", "enum", "const", "anyOf", "oneOf", "allOf"}, func(name text) bool { return s.Get(name).Exists() })
	}
	return everywhere(schema, suits)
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
