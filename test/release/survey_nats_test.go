//go:build release

package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/test/proc"
)

// subjects calls each subject of the NATS API.
func (s *survey) subjects() {
	conn := proc.JetStream(s.t, s.sluice.NATSURL).Conn()
	var asked []string
	ask := func(name, user, body, note string) {
		asked = append(asked, "sluice.v1."+name)
		s.askNATS(conn, "sluice.v1."+name, user, body, note)
	}
	for path, api := range apis {
		name := strings.ReplaceAll(path, "/", ".")
		ask(name, "ann", api.body, "")
		ask(name, "ann", `{"model":"unknown"`, "with broken JSON")
		if api.streams {
			ask(name, "ann", streamed(api.body), "streamed")
		}
	}
	ask("jobs.get", "ann", fmt.Sprintf(`{"id": %q, "wait": "1m"}`, s.ann.Submit(s.t, chatBody)), "")
	ask("jobs.cancel", "", fmt.Sprintf(`{"id": %q, "user": "paused"}`, s.paused.Submit(s.t, chatBody)), "")
	ask("jobs.list", "ann", `{"limit": 1}`, "")
	ask("models", "ann", "", "")
	ask("quota", "ann", "", "")
	s.hangUp(conn)

	service, err := conn.Request("$SRV.INFO.sluice", nil, proc.WaitTimeout)
	must(s.t, err)
	for _, endpoint := range gjson.GetBytes(service.Data, "endpoints").Array() {
		subject := endpoint.Get("subject").Str
		s.add("the NATS service has the endpoint %s at %s", endpoint.Get("name"), subject)
		if s.version == released(s.t) && !slices.Contains(asked, subject) {
			s.t.Errorf("the release has the subject %s: add it to the survey", subject)
		}
	}
}

// send publishes a request, and returns the subscription that its replies come to.
func (s *survey) send(conn *nats.Conn, subject, user, body string) *nats.Subscription {
	replies, err := conn.SubscribeSync(conn.NewInbox())
	must(s.t, err)
	header := nats.Header{"Authorization": {"Bearer " + shopKey}, "X-User-Id": {user}, "Sluice-Call-Id": {replies.Subject}}
	must(s.t, conn.PublishMsg(&nats.Msg{Subject: subject, Reply: replies.Subject, Header: header, Data: []byte(body)}))
	return replies
}

func (s *survey) askNATS(conn *nats.Conn, subject, user, body, note string) {
	replies := s.send(conn, subject, user, body)
	subject = strings.TrimSpace(subject + " " + note)
	for more := true; more; {
		reply, err := replies.NextMsg(proc.WaitTimeout)
		if err != nil {
			s.t.Fatalf("%s: %v", subject, err)
		}
		s.addHeaders(subject, reply.Header)
		s.addBody(subject, string(reply.Data))
		more = gjson.Get(body, "stream").Bool() && len(reply.Data) > 0
	}
}

// hangUp fails the test unless giving up on a queued call cancels its job.
func (s *survey) hangUp(conn *nats.Conn) {
	counter := func(pattern string) string {
		return regexp.MustCompile(pattern).FindString(string(s.sluice.Operator().Get(s.t.Context(), "/metrics").Body))
	}
	const admitted, cancelled = `sluice_admissions_total\{tier="ample"\} \d+`, `sluice_jobs_total\{status="cancelled"\} \d+`
	admittedBefore, cancelledBefore := counter(admitted), counter(cancelled)
	callID := s.send(conn, "sluice.v1.chat.completions", "paused", chatBody).Subject
	proc.Await(s.t, "the call to be admitted", func() bool { return counter(admitted) != admittedBefore })
	must(s.t, conn.Publish("sluice.v1.hangup", []byte(callID)))
	proc.Await(s.t, "a hang-up to cancel its job", func() bool { return counter(cancelled) != cancelledBefore })
}

// goClient runs a program that was built with the release's pkg/client.
func (s *survey) goClient(natsCaller string) {
	for _, line := range findAll(s.t, `(.+)`, mustRun(s.t, ".", nil, natsCaller, s.sluice.NATSURL, shopKey)) {
		s.add("the release's pkg/client gets %s", line)
	}
}
