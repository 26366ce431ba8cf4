// Package check validates a process's settings and policy, and says in plain words what they mean.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/node/settings"
)

// Run checks the environment and its policy, or the policy in file unless that is empty.
// It writes nothing if they are wrong, and never a secret.
func Run(w io.Writer, file string) error {
	s, settingsErr := settings.LoadWithPolicy(file)
	if errors.Is(settingsErr, settings.ErrNoPolicy) {
		return settingsErr
	}
	p, err := s.LoadPolicy()
	if err == nil {
		err = s.CheckExposure(p, len(p.Keys) == 0)
	}
	if s.NATSConfig != "" {
		err = errors.Join(err, broker.CheckConfig(s.NATSConfig))
	}
	if err := errors.Join(settingsErr, err); err != nil {
		return err
	}
	var r report
	r.process(s)
	r.policy(p)
	fmt.Fprintf(&r, "OK: the settings and the policy are valid (digest %s).\n", p.Digest)
	_, err = io.WriteString(w, r.String())
	return err
}

type report struct{ strings.Builder }

func (r *report) section(title string, write func()) {
	r.WriteString(title + "\n")
	write()
	r.WriteString("\n")
}

func (r *report) item(format string, args ...any)   { fmt.Fprintf(r, "  "+format+"\n", args...) }
func (r *report) detail(format string, args ...any) { r.item("  "+format, args...) }

func (r *report) process(s settings.Settings) {
	r.section("This process", func() {
		r.item("Runs %s.", strings.Join(s.Roles, ", "))
		if s.Has(settings.Ingress) {
			r.item("Serves the API on %s, over %s.", s.Listen, either(s.TLSCert != "", "HTTPS", "HTTP"))
		}
		if s.Has(settings.Worker) {
			r.item("Runs up to %d provider calls at once.", s.WorkerSlots)
		}
		r.admin(s)
		r.store(s)
		r.item("After SIGTERM, running calls have %s to finish.", duration(s.Drain))
	})
}

func (r *report) admin(s settings.Settings) {
	where := either(strings.HasSuffix(s.AdminListen, ":0"), "a free port", s.AdminListen)
	switch {
	case s.AdminListen == settings.Off:
		r.item("Serves no health checks, metrics, dashboard or admin API.")
	case s.AdminToken != "":
		r.item("Serves health and metrics on %s, and with the token the dashboard and admin API.", where)
	case broker.IsLoopback(s.AdminListen):
		r.item("Serves health, metrics, the dashboard and the admin API on %s, with no token.", where)
	default:
		r.item("Serves health and metrics on %s. Beyond loopback, the dashboard and admin API need SLUICE_ADMIN_TOKEN.", where)
	}
}

func (r *report) store(s settings.Settings) {
	switch {
	case s.NATSURL != "":
		r.item("Keeps jobs on the NATS server at %s, in %s.", natsHosts(s.NATSURL), count(s.Replicas, "copy", "copies"))
	case s.NATSConfig != "":
		r.item("Keeps jobs on an embedded NATS server, set up by %s.", s.NATSConfig)
	default:
		r.item("Keeps jobs in %s, synced to disk %s, on an embedded NATS server %s.", s.DataDir,
			either(s.Sync == 0, "at every write", "every "+duration(s.Sync)),
			either(s.NATSListen == settings.Off, "with no port", "at "+s.NATSListen))
	}
}

// natsHosts leaves out the logins. All up to the last @ goes, in case a password holds a comma.
func natsHosts(urls string) string {
	return cmp.Or(urls[strings.LastIndex(urls, "@")+1:], "SLUICE_NATS_URL")
}
