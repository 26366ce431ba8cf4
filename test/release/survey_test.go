//go:build release

package release

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/test/proc"
)

// A survey makes the same requests of any version, and gathers the facts that its answers show.
type survey struct {
	facts

	t       *testing.T
	version version
	sluice  *proc.Sluice
	// ann's calls are answered, and paused's stay in the queue.
	ann, paused proc.Caller
	// requests has each HTTP request that was made, as "GET /v1/jobs/{id}".
	requests []string
}

func runSurvey(t *testing.T, v version, natsCaller string) *survey {
	sluice := proc.ServeBinary(t, v.binary, proc.Env{"SLUICE_POLICY": startProvider(t, 0).policy})
	s := &survey{facts: facts{}, t: t, version: v, sluice: sluice, ann: callerOf(sluice, shopKey, "ann"), paused: pauseUser(t, sluice)}
	s.calls()
	s.jobs()
	s.refusals()
	s.subjects()
	s.goClient(natsCaller)
	s.adminChanges()
	s.commands()
	return s
}

func TestRoutesSubjectsHeadersFieldsAndMetricsAreKept(t *testing.T) {
	t.Parallel()
	natsCaller := released(t).buildProgram(t, "natscaller")
	old := runSurvey(t, released(t), natsCaller)
	old.awaitFullReports()
	old.wantEveryRoute()

	now := runSurvey(t, current(t), natsCaller)
	// Reports trail the calls that they describe, so they are read until they have caught up.
	deadline := time.Now().Add(proc.WaitTimeout)
	for len(old.missingFrom(now.facts)) > 0 && time.Now().Before(deadline) {
		now.reports()
		time.Sleep(200 * time.Millisecond)
	}
	wantKept(t, old.facts, now.facts)
}

var jobID = regexp.MustCompile(`job_\w+`)

// ask makes a request, such as "GET /v1/quota", and adds the facts of its answer. The note tells it from others on the same route.
func (s *survey) ask(caller proc.Caller, request, body, note string) proc.Reply {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	reply := caller.Do(s.t.Context(), method, path, body)
	must(s.t, reply.Err)
	request = jobID.ReplaceAllString(request, "{id}")
	s.requests = append(s.requests, request)
	subject := strings.TrimSpace(request + " " + note)
	s.add("%s: status %d", subject, reply.Status)
	s.addHeaders(subject, reply.Header)
	s.addBody(subject, string(reply.Body))
	return reply
}

func (f facts) addHeaders(subject string, headers map[string][]string) {
	for name, values := range headers {
		switch name {
		case "Content-Length": // it comes and goes with the size of the body
		case "Content-Type", "Idempotent-Replayed", "X-Should-Retry", "Ratelimit-Policy", "RateLimit-Policy",
			"Sluice-Model", "Sluice-Attempts", "Sluice-Status", "Sluice-Event", "Sluice-Seq", "Nats-Service-Error-Code":
			f.add("%s: header %s is %s", subject, name, values[0])
		default:
			f.add("%s: header %s is sent", subject, name)
		}
	}
}

// addBody takes JSON, lines of JSON, or a stream of events.
func (f facts) addBody(subject, body string) {
	if gjson.Valid(body) {
		f.addFields(subject, "", gjson.Parse(body))
		return
	}
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if data := strings.TrimPrefix(line, "data: "); gjson.Valid(data) {
			f.addFields(subject, "", gjson.Parse(data))
		} else if strings.HasPrefix(line, "event: ") || strings.HasPrefix(line, "data: ") {
			f.add("%s: sends %s", subject, line)
		}
	}
}
