package prometheus_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/metrics"
)

type rule struct {
	Alert string `yaml:"alert"`
	Expr  string `yaml:"expr"`
}

type group struct {
	Name  string `yaml:"name"`
	Rules []rule `yaml:"rules"`
}

type ruleFile struct {
	Groups []group `yaml:"groups"`
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func alerts(t *testing.T) (rules []rule) {
	t.Helper()
	var file ruleFile
	if err := yaml.Unmarshal([]byte(read(t, "alerts.yml")), &file); err != nil {
		t.Fatal(err)
	}
	for _, g := range file.Groups {
		rules = append(rules, g.Rules...)
	}
	return rules
}

// panels returns Grafana's queries as rules, with its variables filled in.
func panels(t *testing.T) (rules []rule) {
	t.Helper()
	dashboard := read(t, "../grafana/provisioning/dashboards/sluice.json")
	queries := gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array()
	if !gjson.Valid(dashboard) || len(queries) == 0 {
		t.Fatal("the Grafana dashboard is not JSON with queries in it")
	}
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h")
	for _, query := range queries {
		rules = append(rules, rule{Alert: "Panel", Expr: variables.Replace(query.String())})
	}
	return rules
}

func TestEveryQueryNamesAMetricThatExists(t *testing.T) {
	var (
		notAName = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|\bby \([^)]*\)|\w+ ?\(|\b(sum|max|or|and)\b`)
		name     = regexp.MustCompile(`\b[a-zA-Z_]\w*`)
		series   = regexp.MustCompile(`_(bucket|sum|count)$`)
		exported = append(metrics.New().Names(), "up")
	)
	for _, r := range slices.Concat(alerts(t), panels(t)) {
		names := name.FindAllString(notAName.ReplaceAllString(r.Expr, " "), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", r.Expr)
		}
		for _, n := range names {
			if !slices.Contains(exported, series.ReplaceAllString(n, "")) {
				t.Errorf("%s names %s, which Sluice does not export", r.Expr, n)
			}
		}
	}
}

func TestTheManualListsEveryMetricAndAlert(t *testing.T) {
	names := metrics.New().Names()
	for _, r := range alerts(t) {
		names = append(names, r.Alert)
	}
	manual := read(t, "../../docs/metrics.md")
	for _, name := range names {
		if !strings.Contains(manual, "\n| `"+name+"` |") {
			t.Errorf("docs/metrics.md has no row for %s", name)
		}
	}
}

func TestPromtoolAcceptsEverything(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("promtool is not on PATH; it comes with Prometheus")
	}
	grafana := filepath.Join(t.TempDir(), "grafana.yml")
	data, err := yaml.Marshal(ruleFile{[]group{{"grafana", panels(t)}}})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(grafana, data, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"check", "config", "prometheus.yml"},
		{"check", "rules", "--lint-fatal", "alerts.yml"},
		{"check", "rules", "--lint=none", grafana},
		{"test", "rules", "alerts_test.yml"},
	} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
}
