//go:build release

package release

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var showFacts = flag.Bool("facts", false, "with -v, print every fact of the release")

// facts is a set of things that a program could rely on, each as a sentence that reads well in a failure.
type facts map[string]bool

func (f facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

// missingFrom returns, in order, the facts that other lacks.
func (f facts) missingFrom(other facts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(fact string) bool { return other[fact] })
}

// wantKept fails the test unless every fact of the release is a fact of this version.
func wantKept(t *testing.T, promised, found facts) {
	t.Helper()
	if len(promised) == 0 {
		t.Fatal("the release showed nothing")
	}
	if *showFacts {
		t.Log("the release shows:\n" + strings.Join(slices.Sorted(maps.Keys(promised)), "\n"))
	}
	t.Logf("%d facts of the release are compared", len(promised))
	if lost := promised.missingFrom(found); len(lost) > 0 {
		t.Errorf("release %s has these, and this version does not:\n%s", Commit, strings.Join(lost, "\n"))
	}
}

// addFields adds the path and the type of each field of a JSON value. A list's items share one path.
// Values differ from run to run, so they count only in the fields that programs branch on.
func (f facts) addFields(subject, path string, value gjson.Result) {
	name := path[strings.LastIndex(path, ".")+1:]
	switch {
	case name == "suspect": // the status names one only in a flood, which depends on how fast the test runs
	case value.IsArray():
		f.add("%s: field %s is a list", subject, path)
		for _, item := range value.Array() {
			f.addFields(subject, path+"[]", item)
		}
	case value.IsObject():
		for key, field := range value.Map() {
			f.addFields(subject, path+"."+key, field)
		}
	case slices.Contains([]string{"object", "type", "code", "status", "scope", "source", "breaker"}, name):
		f.add("%s: field %s is %s", subject, path, value.Raw)
	case value.IsBool():
		f.add("%s: field %s is a boolean", subject, path)
	case value.Type != gjson.Null:
		f.add("%s: field %s is a %s", subject, path, strings.ToLower(value.Type.String()))
	}
}

// addValues adds the path and the value of each field, for a document that is the same in every run.
func (f facts) addValues(subject, path string, value gjson.Result) {
	if value.Type != gjson.JSON {
		f.add("%s: %s is %s", subject, path, value.Raw)
		return
	}
	for key, field := range value.ForEach {
		f.addValues(subject, path+"."+key.String(), field)
	}
}

func TestOnlyAnAdditionKeepsEveryField(t *testing.T) {
	fieldsOf := func(document string) facts {
		f := facts{}
		f.addFields("job", "", gjson.Parse(document))
		return f
	}
	promised := fieldsOf(`{"status": "queued", "rows": [{"cost": 1}]}`)
	for document, wantLost := range map[string]string{
		`{"status": "queued", "rows": [{"cost": 2, "new": 1}], "new": 1}`: "",
		`{"status": "queued", "rows": [{"price": 1}]}`:                    "job: field .rows[].cost is a number",
		`{"status": "queued", "rows": [{"cost": "1"}]}`:                   "job: field .rows[].cost is a number",
		`{"status": "waiting", "rows": [{"cost": 1}]}`:                    `job: field .status is "queued"`,
	} {
		if lost := strings.Join(promised.missingFrom(fieldsOf(document)), "\n"); lost != wantLost {
			t.Errorf("%s loses %q, want %q", document, lost, wantLost)
		}
	}
}
