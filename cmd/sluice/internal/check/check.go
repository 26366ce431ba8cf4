// Package check validates a process's settings and policy, and says in plain words what they mean.
package check

import (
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
	if slips := findSlips(p, s.Policy); len(slips) > 0 {
		r.section("Likely slips", func() {
			for _, slip := range slips {
				r.item("warning: %s", slip)
			}
		})
	}
	fmt.Fprintf(&r, "OK: the settings and the policy are valid (digest %s).\n", p.Digest)
	_, err = io.WriteString(w, r.String())
	return err
}

// A report is indented text: sections hold items, and an item may have details.
type report struct{ strings.Builder }

func (r *report) section(title string, write func()) {
	r.WriteString(title + "\n")
	write()
	r.WriteString("\n")
}

func (r *report) item(format string, args ...any)   { fmt.Fprintf(r, "  "+format+"\n", args...) }
func (r *report) detail(format string, args ...any) { r.item("  "+format, args...) }
