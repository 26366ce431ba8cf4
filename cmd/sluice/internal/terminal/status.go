package terminal

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	maxRows = 5
	maxName = 64
)

var marks = map[overview.Level]string{overview.OK: "ok", overview.Unknown: "??", overview.Warning: " !", overview.Critical: "!!"}

// Status writes what the dashboard shows.
func Status(w io.Writer, s overview.Status) error {
	var p page
	for _, f := range slices.Concat([]overview.Finding{s.Traffic, s.Health}, s.Notices, []overview.Finding{s.Money}) {
		p.linef("%s  %s", marks[f.Level], human.Escape(f.Title))
		p.linef("    %s", human.Escape(f.Detail))
	}
	for _, selector := range s.Pauses {
		p.linef("||  Paused: %s", human.Describe(selector))
	}

	p.linef("\nCalls a second: %s offered, %s refused, %s sent on, limit %s", human.Rate(s.Rates.Offered),
		human.Rate(s.Rates.Refused), human.Rate(s.Rates.Sent), optional(s.Rates.Limit, human.Rate, none))
	if q := s.Queue; q != nil {
		p.linef("Queue: %s waiting, %s running in %s slots, oldest %s, expected wait %s", number(q.Queued), number(q.Running),
			number(q.Slots), human.Seconds(q.OldestWait), optional(q.ExpectedWait, human.Seconds, "unknown (stuck)"))
	}
	p.models(s.Models)
	p.members(s.Models)
	p.callers([]string{"KEY", "USER"}, s.Users)
	p.callers([]string{"KEY"}, s.Keys)
	if s.Spend != nil {
		p.spend(*s.Spend)
	}
	p.processes(s.Processes)
	return p.writeTo(w)
}

func (p *page) models(models []overview.Model) {
	var rows [][]string
	for _, m := range models {
		provider := m.Provider
		if len(m.Members) > 0 {
			provider = "pool of " + number(len(m.Members))
		}
		rows = append(rows, []string{
			human.Truncate(m.Name, maxName), provider, modelState(m.Condition), optional(m.SuccessRate, human.Percent, none),
			optional(m.MeanLatency, human.Seconds, none), optional(m.P95Latency, human.Seconds, none),
			number(m.Queued), number(m.Running), nonZero(m.RPM, human.Rate),
		})
	}
	p.table([]string{"MODEL", "PROVIDER", "STATE", "SUCCESS", "MEAN", "P95", "WAITING", "RUNNING", "RPM"}, rows)
}

func (p *page) members(models []overview.Model) {
	var rows [][]string
	for _, pool := range models {
		for _, m := range pool.Members {
			rows = append(rows, []string{
				human.Truncate(pool.Name, maxName), human.Truncate(m.Name, maxName), number(m.Rank), modelState(m.Condition),
				optional(m.SuccessRate, human.Percent, none), optional(m.MeanLatency, human.Seconds, none), number(m.Running), nonZero(m.RPM, human.Rate),
				optional(m.Load, human.Percent, none), optional(m.CachedShare, human.Percent, none), number(int(m.Spills)),
			})
		}
	}
	p.table([]string{"POOL", "MEMBER", "RANK", "STATE", "SUCCESS", "MEAN", "RUNNING", "RPM", "LOAD", "CACHED", "SPILLS"}, rows)
}

func modelState(m overview.Condition) string {
	switch {
	case m.Paused:
		return "paused"
	case m.Breaker == status.Open:
		return "DOWN (open " + human.Seconds(math.Ceil(m.OpenFor)) + ")"
	case m.Breaker == status.HalfOpen:
		return "on trial (half open)"
	case m.ThrottledFor > 0:
		return "throttled " + human.Seconds(math.Ceil(m.ThrottledFor))
	default:
		return "up"
	}
}

func (p *page) callers(names []string, callers []overview.Caller) {
	var rows [][]string
	for _, c := range callers[:min(len(callers), maxRows)] {
		who := []string{cmp.Or(c.Key, none), human.Truncate(c.User, maxName)}[:len(names)]
		rows = append(rows, append(who, human.Rate(c.Offered), number(c.LastMinute), number(c.Jobs), when(c.Paused, "paused")))
	}
	p.table(append(names, "CALLS/S", "LAST MINUTE", "JOBS", ""), rows)
}

func (p *page) spend(s overview.Spend) {
	p.accounts("TODAY ("+s.Day+", "+s.Timezone+")", s.System, s.Teams, s.Keys, s.Users)
	if month := s.Month; month.Name != "" { // a dispatcher of the first release counts no months
		p.accounts("THIS MONTH ("+month.Name+")", month.System, month.Teams, month.Keys)
	}
}

func (p *page) accounts(title string, system overview.Account, lists ...[]overview.Account) {
	row := func(name string, a overview.Account) []string {
		used := when(a.Budget > 0, human.Percent(a.Used()))
		return []string{name, human.USD(a.Spent), human.USD(a.Held), nonZero(a.Budget, human.USD), cmp.Or(used, none)}
	}
	rows := [][]string{row("whole system", system)}
	for _, list := range lists {
		for _, a := range list[:min(len(list), maxRows)] {
			if a.Team != "" {
				rows = append(rows, row("team "+human.Quote(a.Team), a))
			} else if a.Owner != (work.Owner{}) {
				rows = append(rows, row(human.Describe(work.Selector{Key: a.Key, User: a.User}), a))
			}
		}
	}
	p.table([]string{title, "SPENT", "HELD", "BUDGET", "USED"}, rows)
}

func (p *page) processes(processes []overview.Process) {
	var rows [][]string
	for _, proc := range processes {
		roles := strings.Join(proc.Roles, ",")
		if !proc.Dispatching {
			roles = strings.Replace(roles, "dispatcher", "dispatcher(standby)", 1)
		}
		policy := proc.Policy[:min(len(proc.Policy), 8)] + when(proc.PolicyDiffers, " DIFFERS") + when(proc.PolicyError != "", " FILE REFUSED")
		rows = append(rows, []string{proc.Host, strconv.Itoa(proc.PID), roles, string(proc.State), human.Seconds(proc.Uptime), proc.Version, policy})
	}
	p.table([]string{"HOST", "PID", "ROLES", "STATE", "UPTIME", "VERSION", "POLICY"}, rows)
}
