package simulator

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

const maxSchemaDepth = 8

// chooseTool returns the definition of the function that the answer calls, if it calls one.
func chooseTool(req *request, configured string) gjson.Result {
	if !req.tools.Exists() {
		return gjson.Result{}
	}
	choice := req.toolChoice
	mode := cmp.Or(choice.Str, choice.Get("type").Str)
	name := cmp.Or(choice.Get("function.name").Str, choice.Get("name").Str)
	switch {
	case name != "":
	case mode == "required" || mode == "any":
		name = "*"
	case mode == "none" || configured == "" || req.endsInToolResult():
		return gjson.Result{}
	default:
		name = configured
	}
	for _, tool := range req.tools.Array() {
		if tool.Get("type").Str != "function" && !tool.Get("input_schema").Exists() {
			continue
		}
		if nested := tool.Get("function"); nested.Exists() {
			tool = nested
		}
		if name == "*" || name == tool.Get("name").Str {
			return tool
		}
	}
	return gjson.Result{}
}

// argumentTokens returns arguments for the tool, in pieces that are not JSON by themselves.
func argumentTokens(tool gjson.Result) []string {
	schema := tool.Get("parameters")
	if !schema.Exists() {
		schema = tool.Get("input_schema")
	}
	return strings.SplitAfter(sampleObject(schema, 0), ":")
}

func sampleObject(schema gjson.Result, depth int) string {
	properties := schema.Get("properties").Map()
	var fields []string
	for _, name := range schema.Get("required").Array() {
		fields = append(fields, string(quote(name.Str))+":"+sample(properties[name.Str], depth+1))
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func sample(schema gjson.Result, depth int) string {
	if first := schema.Get("enum.0"); first.Exists() {
		return first.Raw
	}
	switch kind := schema.Get("type"); cmp.Or(kind.Str, kind.Get("0").Str) {
	case "object":
		if depth >= maxSchemaDepth {
			return "{}"
		}
		return sampleObject(schema, depth)
	case "array":
		return "[]"
	case "integer", "number":
		return "1"
	case "boolean":
		return "true"
	default:
		return `"a simulated argument"`
	}
}
