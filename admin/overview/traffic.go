package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/work"
)

const (
	// A flood is at least floodRate calls a second that cannot be served, which are at least floodShare of all.
	floodRate  = 2
	floodShare = 0.25
	// A backlog is at least backlogJobs that need at least backlogWait seconds.
	backlogJobs = 10
	backlogWait = 3
	// blameShare is the part of a flood or backlog that one caller must account for to be named.
	blameShare = 0.5
)

// judgeTraffic says who is flooding.
func judgeTraffic(s Status) Finding {
	excess := s.Rates.Refused
	if s.Rates.Limit != nil && *s.Rates.Limit > 0 && backlogged(s.Queue) {
		excess = max(excess, s.Rates.Offered-*s.Rates.Limit)
	}
	if s.Spend != nil && s.Spend.System.Used() >= allSpent {
		excess = 0 // everyone is refused, and nobody is to blame
	}
	switch {
	case excess >= floodRate && excess >= floodShare*s.Rates.Offered:
		return flood(s)
	case backlogged(s.Queue):
		return backlog(s)
	case s.Rates.Offered == 0:
		return Finding{Level: OK, Title: "Nobody is flooding", Detail: "No calls are coming in."}
	default:
		return Finding{Level: OK, Title: "Nobody is flooding", Detail: flow(s.Rates)}
	}
}

func backlogged(q *Queue) bool {
	return q != nil && q.Queued >= backlogJobs && (q.ExpectedWait == nil || *q.ExpectedWait >= backlogWait)
}

func flood(s Status) Finding {
	sender, found := culprit(s, s.Rates.Offered, func(c Caller) float64 { return c.Offered })
	if !found {
		return Finding{Level: Warning, Title: "Heavy traffic, from no one caller", Detail: sentences(flow(s.Rates), waiting(s.Queue))}
	}
	detail := sayf("It sends %s of the %s calls a second", Rate(sender.Offered), Rate(s.Rates.Offered))
	if sender.Jobs > 0 {
		detail += " and has " + Count(sender.Jobs, "job") + " in the queue"
	}
	detail += "."
	if sender.User == "" {
		detail += " They are spread over its users."
	}
	if s.Rates.Refused > 0 {
		detail += sayf(" In all, %s a second are refused.", Rate(s.Rates.Refused))
	}
	if holder, found := queueHolder(s); found && backlogged(s.Queue) && holder.target() != sender.target() {
		detail += sayf(" Most of the queue belongs to %s.", Describe(holder.target()))
	}
	return blame(sender, " is flooding", detail)
}

func backlog(s Status) Finding {
	holder, found := queueHolder(s)
	if !found {
		return Finding{Level: Warning, Title: "A backlog, from no one caller", Detail: sentences(waiting(s.Queue), flow(s.Rates))}
	}
	share := sayf("It has %d of the %d jobs in hand.", holder.Jobs, max(holder.Jobs, s.Queue.Queued+s.Queue.Running))
	if holder.Paused {
		return blame(holder, " fills the queue", share+" They stay until it is resumed, they are cancelled or their wait runs out.")
	}
	return blame(holder, " fills the queue", sentences(share, waiting(s.Queue)))
}

func blame(c Caller, deed, detail string) Finding {
	f := Finding{Level: Critical, Title: capital(Describe(c.target())) + deed, Detail: detail, Suspect: new(c.target())}
	if c.Paused {
		f.Level, f.Detail, f.Suspect = Warning, "It is paused. "+detail, nil
	}
	return f
}

func queueHolder(s Status) (Caller, bool) {
	if s.Queue == nil {
		return Caller{}, false
	}
	return culprit(s, float64(s.Queue.Queued+s.Queue.Running), func(c Caller) float64 { return float64(c.Jobs) })
}

// culprit finds the user that accounts for most of a total; or else the key, since a flood may rotate its user ids.
func culprit(s Status, total float64, part func(Caller) float64) (Caller, bool) {
	for _, callers := range [][]Caller{s.Users, s.Keys} {
		if len(callers) == 0 {
			continue
		}
		top := slices.MaxFunc(callers, func(a, b Caller) int { return cmp.Compare(part(a), part(b)) })
		if part(top) >= blameShare*total && top.target() != (work.Selector{}) {
			return top, true
		}
	}
	return Caller{}, false
}

func (c Caller) target() work.Selector { return work.Selector{Key: c.Key, User: c.User} }

func flow(r Rates) string {
	if r.Refused > 0 {
		return sayf("Each second %s calls come in, %s are refused and %s go out.", Rate(r.Offered), Rate(r.Refused), Rate(r.Sent))
	}
	return sayf("Each second %s calls come in and %s go out.", Rate(r.Offered), Rate(r.Sent))
}

func waiting(q *Queue) string {
	switch {
	case !backlogged(q):
		return ""
	case q.ExpectedWait == nil:
		return sayf("%d are waiting, and cannot all leave.", q.Queued)
	default:
		return sayf("The %d that wait need about %s.", q.Queued, Span(*q.ExpectedWait))
	}
}

func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}
