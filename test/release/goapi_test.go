//go:build release

package release

import (
	"path/filepath"
	"strings"
	"testing"
)

// apidiff is the path of golang.org/x/exp/cmd/apidiff, in the version that tools/go.mod names.
type apidiff string

func buildAPIDiff(t *testing.T) apidiff {
	t.Helper()
	return apidiff(strings.TrimSpace(mustRun(t, "tools", nil, "go", "tool", "-n", "apidiff")))
}

// breaks returns the incompatible changes to a package between two copies of its module, one on a line.
// A package that is gone fails the test.
func (a apidiff) breaks(t *testing.T, pkg, oldDir, newDir string) string {
	t.Helper()
	oldAPI := filepath.Join(t.TempDir(), "api")
	mustRun(t, oldDir, nil, string(a), "-w", oldAPI, pkg)
	return mustRun(t, newDir, nil, string(a), "-incompatible", oldAPI, pkg)
}

func TestExportedGoNamesAreKept(t *testing.T) {
	t.Parallel()
	old, now, diff := released(t), current(t), buildAPIDiff(t)
	for _, pkg := range findAll(t, `(.+)`, mustRun(t, old.dir, nil, "go", "list", "./pkg/...")) {
		if strings.Contains(pkg+"/", "/internal/") {
			continue
		}
		if breaks := diff.breaks(t, pkg, old.dir, now.dir); breaks != "" {
			t.Errorf("%s breaks programs written against release %s:\n%s", pkg, Commit, breaks)
		}
	}
}

func TestAnIncompatibleChangeIsFound(t *testing.T) {
	t.Parallel()
	module := func(declarations string) string {
		dir := t.TempDir()
		writeFile(t, dir, "go.mod", "module example.com/sample\n")
		writeFile(t, dir, "sample.go", "package sample\n"+declarations)
		return dir
	}
	diff, old := buildAPIDiff(t), module("type Job struct{ ID string }; func Call(string) {}")
	for declarations, want := range map[string]string{
		"type Job struct{ ID, Model string }; func Call(string) {}; func Cancel() {}": "",
		"type Job struct{ Name string }; func Call(string) {}":                        "- Job.ID: removed",
		"type Job struct{ ID string }; func Call(int) {}":                             "- Call: changed from func(string) to func(int)",
	} {
		if got := strings.TrimSpace(diff.breaks(t, "example.com/sample", old, module(declarations))); got != want {
			t.Errorf("for %s got %q, want %q", declarations, got, want)
		}
	}
}
