package overview

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
)

// trafficFindings says who is flooding, or else why jobs pile up. The worst comes first, and there is always one.
func trafficFindings(s Status, d demand, stalls []status.Stall) []Finding {
	var found []Finding
	flooders, flooded := d.flood()
	for _, c := range flooders {
		found = append(found, floodFinding(c, s.Rates, d))
	}
	filler, filled := d.queueFiller()
	switch {
	case flooded && len(flooders) == 0:
		found = append(found, Finding{Level: Warning, Title: "Heavy traffic, from no one caller", Detail: sentences(describeRates(s.Rates), d.describeBacklog())})
	case flooded || !d.backlogged():
	case d.catchingUp:
		found = append(found, Finding{Level: Warning, Title: "The queue is catching up",
			Detail: sentences("Nobody is flooding: its jobs were stalled until now.", d.describeBacklog())})
	case filled:
		share := human.Sprintf("It has %d of the %d jobs in line.", filler.moving, d.moving)
		found = append(found, blame(filler, " fills the queue", sentences(share, d.describeBacklog())))
	default:
		found = append(found, Finding{Level: Warning, Title: "A backlog, from no one caller", Detail: sentences(d.describeBacklog(), describeRates(s.Rates))})
	}
	found = slices.Concat(found, pausedSenders(d), stallFindings(stalls, s.Parked))
	if len(found) > 0 {
		return found
	}
	calm := Finding{Level: OK, Title: "Nobody is flooding", Detail: "No calls are coming in."}
	if s.Rates.Offered > 0 {
		calm.Detail = sentences(describeRates(s.Rates), describeBlocked(d))
	}
	return []Finding{calm}
}

func floodFinding(c Caller, rates Rates, d demand) Finding {
	detail := human.Sprintf("It sends %s of the %s calls a second", human.Rate(c.Offered), human.Rate(rates.Offered))
	if c.Jobs > 0 {
		detail += " and has " + human.Count(c.Jobs, "job") + " in the queue"
	}
	detail += "."
	if c.User == "" {
		detail += " They are spread over its users."
	}
	if rates.Refused > 0 {
		detail += human.Sprintf(" In all, %s a second are refused.", human.Rate(rates.Refused))
	}
	filler, filled := d.queueFiller()
	if filled && d.backlogged() && filler.selector() != c.selector() {
		detail += human.Sprintf(" Most of the queue belongs to %s.", human.Describe(filler.selector()))
	}
	return blame(c, " is flooding", detail)
}

// blame returns a finding that names a caller, and suggests pausing it.
func blame(c Caller, predicate, detail string) Finding {
	return Finding{Level: Critical, Title: capitalize(human.Describe(c.selector())) + predicate, Detail: detail, Suspect: new(c.selector())}
}

// pausedSenders has a warning for each caller that a pause has not stopped from sending.
func pausedSenders(d demand) (found []Finding) {
	for _, c := range d.paused {
		if len(found) == maxListed || c.Blocked || c.Offered < floodRate {
			continue
		}
		f := Finding{
			Level: Warning, Title: capitalize(human.Describe(c.selector())) + " is still sending", StillSending: new(c.selector()),
			Detail: human.Sprintf("It is paused. It sends %s calls a second and has %s queued. A block would refuse its calls too.",
				human.Rate(c.Offered), human.Count(c.Jobs, "job")),
		}
		if c.excess >= floodRate {
			f.Title = capitalize(human.Describe(c.selector())) + " is flooding"
		}
		found = append(found, f)
	}
	return found
}

func describeBlocked(d demand) string {
	i := slices.IndexFunc(d.paused, func(c Caller) bool { return c.Blocked && c.Offered > 0 })
	if i < 0 {
		return ""
	}
	return human.Sprintf("%s is blocked, and sends %s of them.", capitalize(human.Describe(d.paused[i].selector())), human.Rate(d.paused[i].Offered))
}

func describeRates(r Rates) string {
	if r.Refused > 0 {
		return human.Sprintf("Each second %s calls come in, %s are refused and %s go out.", human.Rate(r.Offered), human.Rate(r.Refused), human.Rate(r.Sent))
	}
	return human.Sprintf("Each second %s calls come in and %s go out.", human.Rate(r.Offered), human.Rate(r.Sent))
}

func (d demand) describeBacklog() string {
	switch {
	case !d.backlogged():
		return ""
	case d.wait == nil:
		return human.Sprintf("%d are waiting.", d.moving)
	default:
		return human.Sprintf("The %d that wait need about %s.", d.moving, human.Seconds(*d.wait))
	}
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

func capitalize(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }
