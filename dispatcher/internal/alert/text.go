package alert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// digestFrom is the number of keys or users at one level from which they share a line, and how many it names.
	digestFrom = 5
	// maxMessage, in bytes, is well below the length at which Slack cuts a message.
	maxMessage = 16_000
	maxName    = 80
	maxReason  = 300
)

// compose writes one message: the system first, then breakers, teams, keys and users.
func compose(alerts []*alert) string {
	slices.SortFunc(alerts, func(a, b *alert) int {
		return cmp.Or(compareTopics(a, b), cmp.Compare(b.Spent, a.Spent), a.Due.Compare(b.Due))
	})
	var lines []string
	for rest, size := alerts, 0; len(rest) > 0; {
		if size > maxMessage {
			lines = append(lines, fmt.Sprintf("%d more alerts are in Sluice's log.", len(rest)))
			break
		}
		line, told := firstLine(rest)
		lines, rest, size = append(lines, line), rest[told:], size+len(line)
	}
	var latest *alert
	for _, al := range alerts {
		if !al.aboutBreaker() && al.Crossing.Loss == "" && (latest == nil || al.Due.After(latest.Due)) {
			latest = al
		}
	}
	if latest != nil {
		lines = append(lines, fmt.Sprintf("Total spent %s: %s.", latest.Crossing.when(), latest.Total))
	}
	return "Sluice: " + strings.Join(lines, "\n")
}

// scopeOrder has the empty scope of a breaker's alert second.
var scopeOrder = []budget.Scope{budget.System, "", budget.Team, budget.Key, budget.User}

func compareTopics(a, b *alert) int {
	x, y := a.Crossing, b.Crossing
	return cmp.Or(
		cmp.Compare(slices.Index(scopeOrder, x.Scope), slices.Index(scopeOrder, y.Scope)),
		cmp.Compare(x.Day, y.Day),
		cmp.Compare(x.Level, y.Level),
	)
}

// firstLine tells the first of the sorted alerts, or a digest of all like it, and returns how many it told.
func firstLine(alerts []*alert) (line string, told int) {
	first := alerts[0]
	if first.aboutBreaker() || first.Crossing.Scope == budget.System {
		return first.sentence(inert), 1
	}
	var spent policy.Money
	for ; told < len(alerts) && compareTopics(first, alerts[told]) == 0; told++ {
		spent += alerts[told].Spent
	}
	if told <= digestFrom {
		return first.sentence(inert), 1
	}
	var names []string
	for _, al := range alerts[:digestFrom] {
		names = append(names, al.Crossing.whose(inert))
	}
	state := "are exhausted"
	if level := first.Crossing.Level; level != exhausted {
		state = "have reached " + percent(level)
	}
	return fmt.Sprintf("The %s budgets of %d %ss %s, with %s spent between them: %s and %d more.",
		first.Crossing.period(), told, first.Crossing.Scope, state, spent, strings.Join(names, ", "), told-digestFrom), told
}

var breakerStates = map[status.BreakerState]string{
	status.Open:     "open: calls go to its fallbacks, wait or fail",
	status.HalfOpen: "half open: a few calls are testing it",
	status.Closed:   "closed: it is answering again",
}

// sentence tells one alert, with outside text passed through show.
func (al *alert) sentence(show func(string) string) string {
	c := al.Crossing
	switch {
	case al.Flood != nil:
		return floodSentence(al.Flood, show)
	case al.State == accountFault:
		return fmt.Sprintf("The provider of %s refuses calls, and waiting will not mend it. Cause: %s", al.target(show), show(al.Reason))
	case al.aboutBreaker():
		state := breakerStates[al.State]
		if al.Member != "" && al.State == status.Open {
			state = "open: calls go to the other members, if any is up"
		}
		text := fmt.Sprintf("The breaker of %s is %s.", al.target(show), state)
		if al.Reason != "" {
			text += " Cause: " + show(al.Reason)
		}
		return text
	case c.Loss != "":
		return "The store has lost data. " + c.Loss
	case c.Level == muted:
		return fmt.Sprintf("There were %d alerts about users' budgets %s, so no more are sent that %s. The budgets still hold.",
			maxUserAlerts, c.when(), periodNouns[c.period()])
	case c.Level == exhausted:
		return fmt.Sprintf("The %s budget of %s is exhausted: %s of %s spent. Calls that it cannot pay for are refused until it resets.",
			c.period(), c.whose(show), al.Spent, c.Limit)
	default:
		return fmt.Sprintf("The %s budget of %s has reached %s: %s of %s spent.", c.period(), c.whose(show), percent(c.Level), al.Spent, c.Limit)
	}
}

func (al *alert) target(show func(string) string) string {
	model := "model " + show(clip(al.Model, maxName))
	if al.Member == "" {
		return model
	}
	return "member " + show(clip(al.Member, maxName)) + " of " + model
}

var periodNouns = map[budget.Period]string{budget.Daily: "day", budget.Monthly: "month"}

func (c crossing) when() string {
	if c.period() == budget.Monthly {
		return "in " + c.Day
	}
	return "on " + c.Day
}

func (c crossing) whose(show func(string) string) string {
	key, user := "key "+show(clip(c.Owner.Key, maxName)), "user "+show(clip(c.Owner.User, maxName))
	switch {
	case c.Scope == budget.System:
		return "the system"
	case c.Scope == budget.Team:
		return "team " + show(clip(c.Team, maxName))
	case c.Scope == budget.Key, c.Owner.User == "" && c.Owner.Key != "":
		return key
	case c.Owner.Key == "":
		return user
	default:
		return user + " (" + key + ")"
	}
}

func percent(level float64) string { return fmt.Sprintf("%.4g%%", 100*level) }

func clip(text string, length int) string {
	if kept := human.FirstCharacters(text, length); kept != text {
		return kept + "…"
	}
	return text
}

// quoted shows outside text in the log.
func quoted(text string) string { return strconv.Quote(text) }

var (
	// linkish finds what a chat server makes a link or a mention of unasked: a scheme, a domain or an @name.
	linkish = regexp.MustCompile(`(:)(//)|([.@])(\pL\pL)`)
	escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")
)

// inert shows outside text in a message, on one line and with no effect.
// The backticks are for servers that format a message although it asks them not to.
func inert(text string) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
	return "`" + escaper.Replace(linkish.ReplaceAllString(text, "${1}${3}\u200b${2}${4}")) + "`"
}
