package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/human"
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

// trafficFinding says who is flooding.
func trafficFinding(s Status) Finding {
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
		return Finding{Level: OK, Title: "Nobody is flooding", Detail: describeRates(s.Rates)}
	}
}

func backlogged(q *Queue) bool {
	return q != nil && q.Queued >= backlogJobs && (q.ExpectedWait == nil || *q.ExpectedWait >= backlogWait)
}

func flood(s Status) Finding {
	sender, found := dominantCaller(s, s.Rates.Offered, func(c Caller) float64 { return c.Offered })
	if !found {
		return Finding{Level: Warning, Title: "Heavy traffic, from no one caller", Detail: sentences(describeRates(s.Rates), describeBacklog(s.Queue))}
	}
	detail := human.Sprintf("It sends %s of the %s calls a second", human.Rate(sender.Offered), human.Rate(s.Rates.Offered))
	if sender.Jobs > 0 {
		detail += " and has " + human.Count(sender.Jobs, "job") + " in the queue"
	}
	detail += "."
	if sender.User == "" {
		detail += " They are spread over its users."
	}
	if s.Rates.Refused > 0 {
		detail += human.Sprintf(" In all, %s a second are refused.", human.Rate(s.Rates.Refused))
	}
	if filler, found := queueFiller(s); found && backlogged(s.Queue) && filler.selector() != sender.selector() {
		detail += human.Sprintf(" Most of the queue belongs to %s.", human.Describe(filler.selector()))
	}
	return blame(sender, " is flooding", detail)
}

func backlog(s Status) Finding {
	filler, found := queueFiller(s)
	if !found {
		return Finding{Level: Warning, Title: "A backlog, from no one caller", Detail: sentences(describeBacklog(s.Queue), describeRates(s.Rates))}
	}
	share := human.Sprintf("It has %d of the %d jobs in hand.", filler.Jobs, max(filler.Jobs, s.Queue.Queued+s.Queue.Running))
	if filler.Paused {
		return blame(filler, " fills the queue", share+" They stay until it is resumed, they are cancelled or their wait runs out.")
	}
	return blame(filler, " fills the queue", sentences(share, describeBacklog(s.Queue)))
}

// blame returns a finding that names a caller, and suggests pausing it unless it already is.
func blame(c Caller, predicate, detail string) Finding {
	f := Finding{Level: Critical, Title: capitalize(human.Describe(c.selector())) + predicate, Detail: detail, Suspect: new(c.selector())}
	if c.Paused {
		f.Level, f.Detail, f.Suspect = Warning, "It is paused. "+detail, nil
	}
	return f
}

func queueFiller(s Status) (Caller, bool) {
	if s.Queue == nil {
		return Caller{}, false
	}
	return dominantCaller(s, float64(s.Queue.Queued+s.Queue.Running), func(c Caller) float64 { return float64(c.Jobs) })
}

// dominantCaller finds the user that accounts for most of a total; or else the key, since a flood may rotate its user ids.
func dominantCaller(s Status, total float64, part func(Caller) float64) (Caller, bool) {
	for _, callers := range [][]Caller{s.Users, s.Keys} {
		if len(callers) == 0 {
			continue
		}
		top := slices.MaxFunc(callers, func(a, b Caller) int { return cmp.Compare(part(a), part(b)) })
		if part(top) >= blameShare*total && top.selector() != (work.Selector{}) {
			return top, true
		}
	}
	return Caller{}, false
}

func (c Caller) selector() work.Selector { return work.Selector{Key: c.Key, User: c.User} }

func describeRates(r Rates) string {
	if r.Refused > 0 {
		return human.Sprintf("Each second %s calls come in, %s are refused and %s go out.", human.Rate(r.Offered), human.Rate(r.Refused), human.Rate(r.Sent))
	}
	return human.Sprintf("Each second %s calls come in and %s go out.", human.Rate(r.Offered), human.Rate(r.Sent))
}

func describeBacklog(q *Queue) string {
	switch {
	case !backlogged(q):
		return ""
	case q.ExpectedWait == nil:
		return human.Sprintf("%d are waiting, and cannot all leave.", q.Queued)
	default:
		return human.Sprintf("The %d that wait need about %s.", q.Queued, human.Seconds(*q.ExpectedWait))
	}
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

func capitalize(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }
