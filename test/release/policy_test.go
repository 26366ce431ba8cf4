//go:build release

package release

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

// buildProgram compiles a program in testdata against the version's packages.
func (v version) buildProgram(t *testing.T, name string) (binary string) {
	t.Helper()
	source, err := filepath.Abs(filepath.Join("testdata", name, "main.go"))
	must(t, err)
	binary = filepath.Join(t.TempDir(), name)
	mustRun(t, v.dir, nil, "go", "build", "-ldflags=-w", "-o", binary, source)
	return binary
}

func TestReleasedPoliciesMeanTheSame(t *testing.T) {
	t.Parallel()
	old, now := released(t), current(t)
	policies := map[string]string{}
	for _, path := range slices.Concat(old.glob(t, "examples/*.yaml"), old.glob(t, "deploy/policy/*.yaml")) {
		policies[path] = old.read(t, path)
	}
	var ours string
	for _, path := range now.glob(t, "test/release/testdata/*.yaml") {
		policies[path] = now.read(t, path)
		ours += policies[path]
	}
	for _, field := range findAll(t, "(?m)^\\| `(?:\\w+\\.)?(\\w+)`", tablesOfFields(old.read(t, "docs/policy.md"))) {
		if !regexp.MustCompile(`\b` + field + ":").MatchString(ours) {
			t.Errorf("the release has the field %s: add it to testdata/every-field.yaml", field)
		}
	}
	promised := meanings(t, old, policies)
	// Its provider at api.openai.com lists no APIs, and so gains those of its kind, which the digest rightly shows.
	maps.DeleteFunc(promised, func(fact string, _ bool) bool { return strings.HasPrefix(fact, "examples/shop.yaml: Policy.Digest") })
	wantKept(t, promised, meanings(t, now, policies))
}

func tablesOfFields(page string) string {
	return strings.Join(regexp.MustCompile(`(?m)^\| Field .*\n(\|.*\n)+`).FindAllString(page, -1), "")
}

// meanings returns every value that a version reads from the policies, defaults included.
func meanings(t *testing.T, v version, policies map[string]string) facts {
	f, show := facts{}, v.buildProgram(t, "showpolicy")
	for name, text := range policies {
		file, env := writeFile(t, t.TempDir(), "policy.yaml", text), proc.Env{}
		for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(text, -1) {
			env[variable[1]] = strings.ToLower(strings.ReplaceAll(variable[1], "_", "-"))
		}
		v.sluice(t, env, "check", file)
		for _, line := range findAll(t, `(.+)`, mustRun(t, ".", env, show, file)) {
			f.add("%s: %s", name, line)
		}
	}
	return f
}
