package translate

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

// parsed indexes JSON that is known to be valid, and small enough.
func parsed(valid string) value {
	v, _ := rawjson.Parse(valid)
	return v
}

// isObject reports whether a string that nobody has checked yet is one JSON object.
func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimLeft(s, " \t\r\n"), "{") && rawjson.Valid(s)
}

// refusedAtTop is the keywords that OpenAI or Anthropic refuses at the top of a tool's schema.
var refusedAtTop = []text{"anyOf", "oneOf", "allOf", "enum", "not"}

// parametersOf returns a tool's schema in the form that all providers demand: an object with properties,
// and with no alternatives. Those are told in its description, and their properties become its own.
// One odd tool of an MCP server would otherwise fail every call of an agent.
func parametersOf(schema value) string {
	schema = withItems(schema)
	hasAlternatives := slices.ContainsFunc(refusedAtTop, func(name text) bool { return schema.Get(name).Exists() })
	if schema.Type() == "object" && schema.Get("properties").IsObject() && !hasAlternatives {
		return schema.Raw()
	}
	var w rawjson.Writer
	var notes schemaNotes
	holders := []value{schema}
	w.Typed(element, "object")
	for name, v := range schema.Members {
		switch {
		case slices.Contains(refusedAtTop, name):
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

// everywhere reports whether something holds of a schema and of all that are inside it.
func everywhere(schema value, holds func(value) bool) bool {
	all := holds(schema)
	for keyword, v := range schema.Members {
		switch keyword {
		case "items":
			all = all && everywhere(v, holds)
		case "properties", "$defs", "definitions":
			for _, inner := range v.Members {
				all = all && everywhere(inner, holds)
			}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			for _, inner := range v.Elements {
				all = all && everywhere(inner, holds)
			}
		}
	}
	return all
}

// withItems says of each array in a schema what it holds, if only "anything", as OpenAI demands.
func withItems(schema value) value {
	lacksItems := func(s value) bool { return s.Type() == "array" && !s.Get("items").IsSet() }
	if everywhere(schema, func(s value) bool { return !lacksItems(s) }) {
		return schema
	}
	schema = parsed(schema.Raw()) // edits cost as much as their whole document
	var edits rawjson.Edits
	everywhere(schema, func(s value) bool {
		if lacksItems(s) {
			edits.Set(s, "items", "{}")
		}
		return true
	})
	return parsed(string(edits.Apply(schema)))
}

func describesObject(schema value) bool {
	return schema.Get("properties").IsObject() || strings.Contains(schema.Get("type").Raw(), `"object"`)
}

// suitsStrictMode reports whether OpenAI can enforce a schema: every object is closed, and requires all its properties.
func suitsStrictMode(schema value) bool {
	return schema.Type() == "object" && everywhere(schema, func(s value) bool {
		if s.Get("allOf").Exists() || s.Get("oneOf").Exists() || s.Type() == "array" && !s.Get("items").IsSet() {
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
