package terminal

import (
	"cmp"
	"fmt"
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
		p.linef("||  %s: %s", cmp.Or(when(slices.Contains(s.Blocks, selector), "Blocked"), "Paused"), human.Describe(selector))
	}

	p.linef("\nCalls a second: %s offered, %s refused, %s sent on, limit %s", human.Rate(s.Rates.Offered),
		human.Rate(s.Rates.Refused), human.Rate(s.Rates.Sent), optional(s.Rates.Limit, human.Rate, none))
	if s.Queue != nil {
		p.queue(*s.Queue)
	}
	p.models(s.Models)
	p.members(s.Models)
	p.callers([]string{"KEY", "USER"}, s.Users)
	p.callers([]string{"KEY"}, s.Keys)
	p.batches(s.Batches)
	p.background(s.Backlogs)
	if s.Spend != nil {
		p.spend(*s.Spend)
	}
	p.processes(s.Processes)
	return p.writeTo(w)
}

func (p *page) queue(q overview.Queue) {
	wait := optional(q.ExpectedWait, human.Seconds, "unknown (stuck)")
	if q.ExpectedWait != nil && q.InLine == 0 && q.Queued > 0 {
		wait = none
	} else if q.ExpectedWait != nil && *q.ExpectedWait > 0 {
		wait = "~" + wait
	}
	p.linef("Queue: %s waiting%s, %s running in %s slots, oldest %s, expected wait %s", number(q.InLine+q.Stalled),
		when(q.Stalled > 0, " ("+number(q.Stalled)+" stalled)"), number(q.Running), number(q.Slots), human.Seconds(q.OldestWait), wait)
	if q.Paused+q.Background > 0 {
		p.linef("Apart from the wait: %s paused, %s in the background", number(q.Paused), number(q.Background))
	}
}

func (p *page) models(models []overview.Model) {
	var rows [][]string
	for _, m := range models {
		provider := m.Provider
		if len(m.Members) > 0 {
			provider = "pool of " + number(len(m.Members))
		}
		rows = append(rows, []string{
			human.Name(m.Name, maxName), provider, modelState(m.Condition), optional(m.SuccessRate, human.Percent, none),
			optional(m.MeanLatency, human.Seconds, none), optional(m.P95Latency, human.Seconds, none),
			number(m.Queued), number(m.Running), nonZero(m.RPM, human.Rate),
		})
	}
	p.table([]string{"MODEL", "PROVIDER", "STATE", "SUCCESS", "MEAN", "P95", "QUEUED", "RUNNING", "RPM"}, rows)
}

func (p *page) members(models []overview.Model) {
	var rows [][]string
	for _, pool := range models {
		for _, m := range pool.Members {
			rows = append(rows, []string{
				human.Name(pool.Name, maxName), human.Name(m.Name, maxName), number(m.Rank), modelState(m.Condition),
				optional(m.SuccessRate, human.Percent, none), optional(m.MeanLatency, human.Seconds, none), number(m.Running), nonZero(m.RPM, human.Rate),
				optional(m.Load, human.Percent, none), optional(m.CachedShare, human.Percent, none), number(int(m.Spills)),
			})
		}
	}
	p.table([]string{"POOL", "MEMBER", "RANK", "STATE", "SUCCESS", "MEAN", "RUNNING", "RPM", "LOAD", "CACHED", "SPILLS"}, rows)
}

func modelState(m overview.Condition) string {
	switch {
	case m.Blocked:
		return "blocked"
	case m.Paused:
		return "paused"
	case m.Breaker == status.Open:
		return "DOWN (open " + human.Seconds(math.Ceil(m.OpenFor)) + ")"
	case m.Breaker == status.HalfOpen:
		return "on trial (half open)"
	case m.SilentFor > 0:
		return "SILENT " + human.Seconds(math.Floor(m.SilentFor))
	case m.ThrottledFor > 0:
		return "throttled " + human.Seconds(math.Ceil(m.ThrottledFor))
	default:
		return "up"
	}
}

func (p *page) callers(names []string, callers []overview.Caller) {
	var rows [][]string
	for _, c := range callers {
		who := []string{cmp.Or(c.Key, none), human.Name(c.User, maxName)}[:len(names)]
		rows = append(rows, append(who, human.Rate(c.Offered), number(c.LastMinute), number(c.Jobs), cmp.Or(when(c.Blocked, "blocked"), when(c.Paused, "paused"))))
	}
	p.table(append(names, "CALLS/S", "LAST MINUTE", "JOBS", ""), rows)
}

func about(seconds float64) string { return "~" + human.Seconds(seconds) }

func deadline(seconds float64) string {
	return cmp.Or(when(seconds < 0, "passed"), human.Seconds(seconds))
}

func remarks(f overview.Forecast) string {
	var all []string
	if f.AtRisk {
		all = append(all, "WILL BE LATE")
	}
	if rate := f.HeldTo; rate != nil {
		whose := cmp.Or(when(rate.Tier != "", "tier "+human.Name(rate.Tier, maxName)), "its key")
		all = append(all, fmt.Sprintf("waits for the rate of %s, %g a second", whose, rate.PerSecond))
	}
	return strings.Join(all, ": ")
}

func (p *page) batches(batches []overview.Batch) {
	var rows [][]string
	for _, b := range batches {
		rows = append(rows, []string{
			b.ID, cmp.Or(b.Key, none), string(b.Status), number(b.Completed+b.Failed) + " of " + number(b.Total), number(b.Failed),
			optional(b.FinishIn, about, none), optional(b.DeadlineIn, deadline, none), cmp.Or(when(b.Stalled != "", "STALLED"), remarks(b.Forecast)),
		})
	}
	p.table([]string{"BATCH", "KEY", "STATUS", "ENDED", "FAILED", "FINISHES IN", "DEADLINE IN", ""}, rows)
}

func (p *page) background(backlogs []overview.BackgroundWork) {
	var rows [][]string
	for _, b := range backlogs {
		rows = append(rows, []string{
			cmp.Or(human.Name(b.Batch, maxName), none), cmp.Or(b.Key, none), cmp.Or(human.Name(b.User, maxName), none), number(b.Left),
			optional(b.FinishIn, about, none), optional(b.DeadlineIn, deadline, none), remarks(b.Forecast),
		})
	}
	p.table([]string{"BACKGROUND", "KEY", "USER", "JOBS LEFT", "FINISHES IN", "DEADLINE IN", ""}, rows)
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
		return []string{name, a.SpentText(), human.USD(a.Held), nonZero(a.Budget, human.USD), cmp.Or(used, none) + when(a.Refusing, " REFUSING")}
	}
	rows := [][]string{row("whole system", system)}
	for _, list := range lists {
		for i, a := range list {
			if i >= maxRows && !a.Refusing {
				continue
			}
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
