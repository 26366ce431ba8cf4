package ingress

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func openAPI(t *testing.T) gjson.Result {
	t.Helper()
	document, err := yaml.YAMLToJSON([]byte(readFile(t, "../docs/openapi.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	return gjson.ParseBytes(document)
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func texts(array gjson.Result) (all []string) {
	for _, element := range array.Array() {
		all = append(all, element.Str)
	}
	return all
}

func sameSet(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	slices.Sort(documented)
	slices.Sort(actual)
	if len(actual) == 0 || !slices.Equal(slices.Compact(documented), actual) {
		t.Errorf("%s: documented %q,\nbut there are %q", what, documented, actual)
	}
}

func TestDocsHaveExactlyTheRoutes(t *testing.T) {
	var documented, served []string
	for path, item := range openAPI(t).Get("paths").Map() {
		for method := range item.Map() {
			if method != "parameters" {
				documented = append(documented, strings.ToUpper(method)+" "+path)
			}
		}
	}
	subjects := []string{"hangup"}
	for _, route := range routes() {
		served = append(served, route.method+" "+strings.Replace(route.path, "...", "", 1))
		if route.subject != "" {
			subjects = append(subjects, route.subject)
		}
	}
	sameSet(t, "routes", documented, served)
	sameSet(t, "subjects", captures("`sluice\\.v1\\.([a-z_.]+)`", readFile(t, "../docs/nats.md")), subjects)
}

func TestDocsHaveExactlyTheErrorCodes(t *testing.T) {
	codes := captures(`Code = "(\w+)"`, readFile(t, "../internal/apierror/problem.go"))
	sameSet(t, "codes", texts(openAPI(t).Get("components.schemas.Code.enum")), codes)

	var rows []string
	for _, code := range codes {
		rows = append(rows, fmt.Sprintf("%d | `%s`", (&apierror.Problem{Code: apierror.Code(code)}).HTTPStatus(), code))
	}
	sameSet(t, "rows of api.md", captures("(?m)^\\| (\\d{3} \\| `\\w+`)", readFile(t, "../docs/api.md")), rows)
}

func TestOpenAPIHasExactlyTheFields(t *testing.T) {
	schemas := openAPI(t).Get("components.schemas")
	for name, view := range map[string]reflect.Type{
		"Model": reflect.TypeFor[modelView](), "ModelList": reflect.TypeFor[modelList](),
		"Job": reflect.TypeFor[jobView](), "Result": reflect.TypeFor[resultView](), "JobPage": reflect.TypeFor[jobPage](),
		"File": reflect.TypeFor[fileView](), "FileList": reflect.TypeFor[listView[fileView]](),
		"Batch": reflect.TypeFor[batchView](), "BatchList": reflect.TypeFor[listView[batchView]](),
		"Quota": reflect.TypeFor[quotaView](), "Bucket": reflect.TypeFor[bucketView](), "Budget": reflect.TypeFor[budgetView](),
	} {
		var fields []string
		for _, field := range reflect.VisibleFields(view) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous {
				fields = append(fields, tag)
			}
		}
		sameSet(t, name, texts(schemas.Get(name+".properties.@keys")), fields)
	}
}

func TestOpenAPIReferencesResolve(t *testing.T) {
	document := openAPI(t)
	for _, reference := range captures(`"#/([\w/]+)"`, document.Raw) {
		if !document.Get(strings.ReplaceAll(reference, "/", ".")).Exists() {
			t.Errorf("there is no %s", reference)
		}
	}
}
