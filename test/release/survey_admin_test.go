//go:build release

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluice/sluice/test/proc"
)

// adminChanges calls the routes of the admin API that change something.
func (s *survey) adminChanges() {
	operator := s.sluice.Operator()
	const key = `{"name": "team", "tier": "pro", "names_users": true, "burst": 9, "rate": 3, "max_queued": 7, "daily_budget": 20, "models": ["m"]}`
	s.ask(operator, "POST /admin/v1/keys", key, "")
	s.ask(operator, "POST /admin/v1/keys", key, "with a name that is taken")
	proc.Await(s.t, "the key to be listed", func() bool {
		return operator.Get(s.t.Context(), "/admin/v1/keys").Field(`keys.#(name=="team")`) != ""
	})
	s.ask(operator, "GET /admin/v1/keys", "", "")
	for _, paused := range []string{`{"model": "down"}`, `{"key": "team"}`, `{"key": "team", "user": "bob"}`} {
		s.ask(operator, "POST /admin/v1/pause", strings.Replace(paused, "{", `{"cancel": true, `, 1), paused)
		s.ask(operator, "POST /admin/v1/resume", paused, paused)
	}
	s.ask(operator, "POST /admin/v1/pause", `{"unknown": 1}`, "with an unknown field")
	s.ask(operator, "DELETE /admin/v1/keys/team", "", "")
	s.ask(operator, "DELETE /admin/v1/keys/unknown", "", "")
}

// commands runs the commands that call a gateway, with the output that scripts read.
func (s *survey) commands() {
	dir := s.t.TempDir()
	writeFile(s.t, dir, "requests.jsonl", `{"custom_id":"a","method":"POST","url":"/v1/chat/completions","body":`+chatBody+"}\n")
	for _, command := range []string{
		"submit requests.jsonl --user ann", "jobs list --user ann --limit 1",
		"jobs get --user ann --wait 1m " + s.ann.Submit(s.t, chatBody), "jobs cancel --user paused " + s.paused.Submit(s.t, chatBody),
		"keys create ops --tier pro --daily-budget 20", "keys list", "pause key ops --cancel", "resume key ops", "keys revoke ops",
	} {
		s.addBody("sluice "+jobID.ReplaceAllString(command, "{id}"), s.command(dir, command+" --json"))
	}
	results, err := os.ReadFile(filepath.Join(dir, "requests.results.jsonl"))
	must(s.t, err)
	s.addBody("the results of sluice submit", string(results))
}

func (s *survey) command(dir, command string) string {
	env := proc.Env{"SLUICE_URL": s.sluice.APIURL, "SLUICE_KEY": shopKey, "SLUICE_ADMIN_LISTEN": s.sluice.Env["SLUICE_ADMIN_LISTEN"]}
	return mustRun(s.t, dir, env, s.version.binary, strings.Fields(command)...)
}

var (
	metricType   = regexp.MustCompile(`(?m)^# TYPE (sluice_\w+) (\w+)`)
	metricSeries = regexp.MustCompile(`(?m)^(sluice_\w+(?:\{.*\})?) `)
	// A revoked key's series lingers for a moment, so which keys have one depends on timing.
	keyLabel = regexp.MustCompile(`key="[^"]+"`)
)

// reports reads all that describes the system as it stands.
func (s *survey) reports() {
	operator := s.sluice.Operator()
	for _, path := range []string{"/", "/healthz", "/readyz", "/admin/v1/status", "/admin/v1/history", "/admin/v1/usage?by=day,key,user,model"} {
		s.ask(operator, "GET "+path, "", "")
	}
	s.addBody("sluice status", s.command(".", "status --json"))
	s.addBody("sluice usage", s.command(".", "usage --by day,key,user,model --json"))
	columns, _, _ := strings.Cut(s.command(".", "usage --by day,key,user,model --csv"), "\n")
	for i, column := range strings.Split(strings.TrimSpace(columns), ",") {
		s.add("sluice usage --csv: column %d is %s", i+1, column)
	}

	metrics := string(s.ask(operator, "GET /metrics", "", "").Body)
	for _, match := range metricType.FindAllStringSubmatch(metrics, -1) {
		s.add("metric %s is a %s", match[1], match[2])
	}
	for _, match := range metricSeries.FindAllStringSubmatch(metrics, -1) {
		s.add("metrics have the series %s", keyLabel.ReplaceAllString(match[1], "key=NAME"))
	}
}

// awaitFullReports reads the reports once they have every metric in the version's manual, and the spend of every key.
func (s *survey) awaitFullReports() {
	operator := s.sluice.Operator()
	for _, name := range findAll(s.t, "(?m)^\\| `(sluice_\\w+)`", s.version.read(s.t, "docs/metrics.md")) {
		proc.Await(s.t, "the survey to bring about the metric "+name, func() bool {
			return strings.Contains(string(operator.Get(s.t.Context(), "/metrics").Body), "# TYPE "+name+" ")
		})
	}
	proc.Await(s.t, "the status to show spend", func() bool {
		return operator.Get(s.t.Context(), "/admin/v1/status").Field(`spend.keys.#(key=="small")`) != ""
	})
	s.reports()
}
