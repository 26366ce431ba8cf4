package terminal

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/admin/picture"
	"github.com/sluice/sluice/internal/wire"
)

const (
	maxRows = 5
	maxName = 64
)

var marks = map[picture.Level]string{picture.OK: "ok", picture.Unknown: "??", picture.Warning: " !", picture.Critical: "!!"}

// Status writes what the dashboard shows.
func Status(w io.Writer, s picture.Status) error {
	var p page
	for _, f := range slices.Concat([]picture.Finding{s.Traffic, s.Health}, s.Notices, []picture.Finding{s.Money}) {
		p.linef("%s  %s", marks[f.Level], picture.Plain(f.Title))
		p.linef("    %s", picture.Plain(f.Detail))
	}
	for _, target := range s.Pauses {
		p.linef("||  Paused: %s", picture.Describe(target))
	}

	p.linef("\nCalls a second: %s offered, %s refused, %s sent on, limit %s", picture.Rate(s.Rates.Offered),
		picture.Rate(s.Rates.Refused), picture.Rate(s.Rates.Sent), known(s.Rates.Limit, picture.Rate, none))
	if q := s.Queue; q != nil {
		p.linef("Queue: %s waiting, %s running in %s slots, oldest %s, expected wait %s", number(q.Queued), number(q.Running),
			number(q.Slots), picture.Span(q.OldestWait), known(q.ExpectedWait, picture.Span, "unknown (stuck)"))
	}
	p.models(s.Models)
	p.callers([]string{"KEY", "USER"}, s.Users)
	p.callers([]string{"KEY"}, s.Keys)
	if s.Spend != nil {
		p.spend(*s.Spend)
	}
	p.processes(s.Processes)
	return p.writeTo(w)
}

func (p *page) models(models []picture.Model) {
	var rows [][]string
	for _, m := range models {
		rows = append(rows, []string{
			picture.Short(m.Name, maxName), m.Provider, modelState(m), known(m.SuccessRate, picture.Percent, none),
			known(m.MeanLatency, picture.Span, none), known(m.P95Latency, picture.Span, none),
			number(m.Queued), number(m.Running), nonZero(m.RPM, picture.Rate),
		})
	}
	p.table([]string{"MODEL", "PROVIDER", "STATE", "SUCCESS", "MEAN", "P95", "WAITING", "RUNNING", "RPM"}, rows)
}

func modelState(m picture.Model) string {
	switch {
	case m.Paused:
		return "paused"
	case m.Breaker == wire.Open:
		return "DOWN (open " + picture.Span(math.Ceil(m.OpenFor)) + ")"
	case m.Breaker == wire.HalfOpen:
		return "on trial (half open)"
	case m.ThrottledFor > 0:
		return "throttled " + picture.Span(math.Ceil(m.ThrottledFor))
	default:
		return "up"
	}
}

func (p *page) callers(names []string, callers []picture.Caller) {
	var rows [][]string
	for _, c := range callers[:min(len(callers), maxRows)] {
		who := []string{cmp.Or(c.Key, none), picture.Short(c.User, maxName)}[:len(names)]
		rows = append(rows, append(who, picture.Rate(c.Offered), number(c.LastMinute), number(c.Jobs), when(c.Paused, "paused")))
	}
	p.table(append(names, "CALLS/S", "LAST MINUTE", "JOBS", ""), rows)
}

func (p *page) spend(s picture.Spend) {
	row := func(name string, a picture.Account) []string {
		used := when(a.Budget > 0, picture.Percent(a.Used()))
		return []string{name, picture.USD(a.Spent), picture.USD(a.Held), nonZero(a.Budget, picture.USD), cmp.Or(used, none)}
	}
	rows := [][]string{row("whole system", s.System)}
	for _, a := range slices.Concat(s.Keys[:min(len(s.Keys), maxRows)], s.Users[:min(len(s.Users), maxRows)]) {
		if a.Owner != (wire.Owner{}) {
			rows = append(rows, row(picture.Describe(wire.Target{Key: a.Key, User: a.User}), a))
		}
	}
	p.table([]string{"TODAY (" + s.Day + ", " + s.Timezone + ")", "SPENT", "HELD", "BUDGET", "USED"}, rows)
}

func (p *page) processes(processes []picture.Process) {
	var rows [][]string
	for _, proc := range processes {
		roles := strings.Join(proc.Roles, ",")
		if !proc.Dispatching {
			roles = strings.Replace(roles, "dispatcher", "dispatcher(standby)", 1)
		}
		policy := proc.Policy[:min(len(proc.Policy), 8)] + when(proc.PolicyDiffers, " DIFFERS") + when(proc.PolicyError != "", " FILE REFUSED")
		rows = append(rows, []string{proc.Host, strconv.Itoa(proc.PID), roles, string(proc.State), picture.Span(proc.Uptime), proc.Version, policy})
	}
	p.table([]string{"HOST", "PID", "ROLES", "STATE", "UPTIME", "VERSION", "POLICY"}, rows)
}
