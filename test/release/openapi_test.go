//go:build release

package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"
)

var openAPIFiles = []string{"docs/openapi.yaml", "docs/openapi-admin.yaml"}

// The survey cannot bring about every error code and optional field, so the rest are compared in the OpenAPI files.
func TestDocumentedFieldsAndCodesAreKept(t *testing.T) {
	t.Parallel()
	documented := func(v version) facts {
		f := facts{}
		for _, file := range openAPIFiles {
			f.addDocumented(file, readOpenAPI(t, v, file))
		}
		return f
	}
	wantKept(t, documented(released(t)), documented(current(t)))
}

func readOpenAPI(t *testing.T, v version, file string) gjson.Result {
	document, err := yaml.YAMLToJSON([]byte(v.read(t, file)))
	must(t, err)
	return gjson.ParseBytes(document)
}

// addDocumented adds the names of fields and parameters, and the values of enums, wherever in the file they are.
func (f facts) addDocumented(file string, node gjson.Result) {
	if node.Type != gjson.JSON {
		return
	}
	for name := range node.Get("properties").Map() {
		f.add("%s has the field %s", file, name)
	}
	for _, value := range node.Get("enum").Array() {
		f.add("%s has the value %s", file, value)
	}
	if place := node.Get("in"); place.Exists() {
		f.add("%s has the %s parameter %s", file, place, node.Get("name"))
	}
	for _, child := range node.ForEach {
		f.addDocumented(file, child)
	}
}

// wantEveryRoute keeps the survey from falling behind as releases add routes.
func (s *survey) wantEveryRoute() {
	for _, file := range openAPIFiles {
		for path, methods := range readOpenAPI(s.t, s.version, file).Get("paths").Map() {
			for method := range methods.Map() {
				route := strings.ToUpper(method) + " " + path
				pattern := regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "[^/]+") + `(\?|$)`)
				if method != "parameters" && !slices.ContainsFunc(s.requests, pattern.MatchString) {
					s.t.Errorf("the release has the route %s: add it to the survey", route)
				}
			}
		}
	}
}
