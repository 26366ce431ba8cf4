package admin_test

import (
	"cmp"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/admin/overview"
)

func openAPI() gjson.Result {
	return gjson.ParseBytes(must(yaml.YAMLToJSON(must(os.ReadFile("../docs/openapi-admin.yaml")))))
}

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	var documented, served []string
	for route, methods := range openAPI().Get("paths").Map() {
		for method := range methods.Map() {
			documented = append(documented, strings.ToUpper(method)+" "+route)
		}
	}
	for _, route := range admin.Routes() {
		served = append(served, route.Method+" "+route.Path)
	}
	slices.Sort(documented)
	slices.Sort(served)
	if !slices.Equal(documented, served) {
		t.Errorf("documented %q,\nbut served %q", documented, served)
	}
}

func TestOpenAPIHasExactlyTheFields(t *testing.T) {
	schemas := openAPI().Get("components.schemas")
	for _, answer := range []reflect.Type{
		reflect.TypeFor[overview.Status](), reflect.TypeFor[overview.History](), reflect.TypeFor[admin.Usage](), reflect.TypeFor[admin.ListedKey](),
		reflect.TypeFor[admin.ListedTeam](),
	} {
		compareFields(t, schemas, schemas.Get(answer.Name()), answer)
	}
}

func compareFields(t *testing.T, schemas, schema gjson.Result, of reflect.Type) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return
	}
	documented := properties(schemas, schema)
	for _, field := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property, ok := documented[name]; ok {
			compareFields(t, schemas, property, field.Type)
			delete(documented, name)
		} else if name != "" && name != "-" {
			t.Errorf("%s.%s is not documented", of, name)
		}
	}
	for name := range documented {
		t.Errorf("%s.%s is documented, but does not exist", of, name)
	}
}

// properties gathers a schema's own, and those of its items and of what it refers to.
func properties(schemas, schema gjson.Result) map[string]gjson.Result {
	if items := schema.Get("items"); items.Exists() {
		schema = items
	}
	all := schema.Get("properties").Map()
	if ref := cmp.Or(schema.Get("$ref").Str, schema.Get("allOf.0.$ref").Str); ref != "" {
		maps.Copy(all, properties(schemas, schemas.Get(path.Base(ref))))
	}
	return all
}
