package rules

import "slices"

// everySchema applies a rule to a JSON Schema and to each one inside it.
func everySchema(each rule) rule {
	return func(n node) error {
		if !n.IsObject() {
			return nil
		}
		if err := each(n); err != nil {
			return err
		}
		inner := []node{n.at("items")}
		for _, keyword := range []string{"anyOf", "allOf", "oneOf", "prefixItems"} {
			inner = append(inner, n.at(keyword).items()...)
		}
		for _, keyword := range []string{"properties", "$defs", "definitions"} {
			for _, name := range n.at(keyword).names() {
				inner = append(inner, n.at(keyword).at(name))
			}
		}
		return every(inner, everySchema(each))
	}
}

func without(keywords string) rule {
	return func(n node) error {
		for _, name := range n.names() {
			if among(name, keywords) {
				return n.at(name).refuse("this keyword is not supported here")
			}
		}
		return nil
	}
}

func objectsAreClosed(n node) error {
	if extra := n.at("additionalProperties"); n.str("type") == "object" && extra.Raw != "false" {
		return extra.refuse("must be supplied, and be false")
	}
	return nil
}

func propertiesAreRequired(n node) error {
	for _, name := range n.at("properties").names() {
		if !slices.ContainsFunc(n.at("required").items(), func(required node) bool { return required.Str == name }) {
			return n.at("required").refuse("must include every property, and lacks %q", name)
		}
	}
	return nil
}

func arraysHaveItems(n node) error {
	if n.str("type") == "array" && !n.at("items").given() {
		return n.refuse("array schema missing items")
	}
	return nil
}

// ifStrict applies a rule to the named schema of an object that says "strict": true.
func ifStrict(name string, schema rule) rule {
	return func(n node) error {
		if !n.at("strict").Bool() {
			return nil
		}
		return open(fields{name: schema})(n)
	}
}

var (
	openAIParameters = all(open(fields{"type": oneOf("object")}), without("oneOf anyOf allOf enum not"), everySchema(arraysHaveItems))

	openAIStrictSchema = all(open(fields{"type*": oneOf("object")}), everySchema(all(
		objectsAreClosed, propertiesAreRequired, without("oneOf allOf not if then else dependentRequired dependentSchemas"))))

	anthropicInputSchema = all(open(fields{"type*": oneOf("object")}), without("oneOf anyOf allOf"))

	anthropicStrictSchema = everySchema(all(
		objectsAreClosed,
		without("oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems prefixItems contains"),
		open(fields{"minItems": between(0, 1), "format": oneOf("date-time time date duration email hostname uri ipv4 ipv6 uuid")})))
)
