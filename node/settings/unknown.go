package settings

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/suggest"
)

// serviceLink matches what Kubernetes sets in every pod for a Service named sluice or sluice-something.
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT(_\w+)?)=|_PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?=|=(tcp|udp|sctp)://)`)

// checkUnknown refuses a variable that is no setting, since a misspelt one would otherwise be ignored silently.
func (l *loader) checkUnknown() {
	const prefix = "SLUICE_"
	known := []string{"URL", "KEY"} // read by the client commands, such as sluice submit
	for field := range reflect.TypeFor[Settings]().Fields() {
		known = append(known, strings.TrimPrefix(field.Tag.Get("envconfig"), prefix))
	}
	for _, assignment := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(assignment, "=")
		short, ours := strings.CutPrefix(name, prefix)
		if !ours || value == "" || slices.Contains(known, short) || serviceLink.MatchString(assignment) || l.inPolicy(name) {
			continue
		}
		if nearest := suggest.Nearest(short, known); nearest != "" {
			l.fail(name, "is not a setting: did you mean %s?", prefix+nearest)
		} else {
			l.fail(name, "is not a setting: unset it; docs/settings.md lists those that there are")
		}
	}
}
