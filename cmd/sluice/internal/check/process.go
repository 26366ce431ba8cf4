package check

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/node/settings"
)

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
	case s.AdminToken != "" || s.AdminTokenFile != "":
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
