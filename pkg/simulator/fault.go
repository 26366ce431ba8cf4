package simulator

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Fault says which calls misbehave, and how. With only a Kind it strikes every call.
type Fault struct {
	Kind        Kind
	Model       string        // only calls to this model; empty for all
	Contains    string        // only calls with this text in a string of the body, a field's name included
	MinInput    int           // only calls of at least so many input tokens
	For         time.Duration // only for so long after it is set; 0 for always
	Times       int           // only the next so many calls; 0 for always
	Probability float64       // only this share of calls; 0 for all
	Delay       time.Duration // for RateLimited, Flap and SlowFirstToken
	After       int           // tokens sent before a stream breaks; 0 breaks it before any content
	Code        string        // for ResponseFailed and ResponseError; default cyber_policy
}

// ParseFault reads a kind and its options, as in "cut,model=chat,times=2,after=3".
// The options are the fields of [Fault] in lower case, and min-input for MinInput.
func ParseFault(text string) (Fault, error) {
	parts := strings.Split(text, ",")
	fault := Fault{Kind: Kind(strings.TrimSpace(parts[0]))}
	if !slices.Contains(Kinds(), fault.Kind) {
		return Fault{}, fmt.Errorf("unknown fault %q: use one of %v", fault.Kind, Kinds())
	}
	for _, option := range parts[1:] {
		name, value, _ := strings.Cut(strings.TrimSpace(option), "=")
		if err := fault.set(name, value); err != nil {
			return Fault{}, fmt.Errorf("fault option %q: %w", option, err)
		}
	}
	return fault, nil
}

func (f *Fault) set(name, value string) (err error) {
	want := "a whole number from 0 up"
	switch name {
	case "model":
		f.Model = value
	case "contains":
		f.Contains = value
	case "code":
		f.Code = value
	case "min-input":
		f.MinInput, err = strconv.Atoi(value)
	case "for":
		want = "a duration such as 2s"
		f.For, err = time.ParseDuration(value)
	case "times":
		f.Times, err = strconv.Atoi(value)
	case "after":
		f.After, err = strconv.Atoi(value)
	case "delay":
		want = "a duration such as 2s"
		f.Delay, err = time.ParseDuration(value)
	case "probability":
		want = "a number above 0 and at most 1"
		f.Probability, err = strconv.ParseFloat(value, 64)
		if !(f.Probability > 0 && f.Probability <= 1) {
			err = strconv.ErrRange
		}
	default:
		return errors.New("use model, contains, min-input, for, times, probability, delay, after or code")
	}
	if err != nil || min(f.Times, f.After, f.MinInput) < 0 || min(f.Delay, f.For) < 0 {
		return errors.New("give " + want)
	}
	return nil
}

// SetFaults replaces the faults in force; with none, the provider is healthy again.
// A call that is within the limits meets the first fault that applies to it on
// arrival, so faults with Times follow one another.
func (s *Simulator) SetFaults(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
	for _, fault := range faults {
		s.faults = append(s.faults, armedFault{Fault: fault, since: time.Now()})
	}
}

type armedFault struct {
	Fault

	since        time.Time
	seen, struck int
}

func (s *Simulator) drawFaultLocked(now time.Time, x *exchange) Fault {
	for i := range s.faults {
		f := &s.faults[i]
		if f.over(now) || !f.matches(x) {
			continue
		}
		f.seen++
		if (f.Kind == Flap && f.healthyTurn(now)) || (f.Probability > 0 && s.random.Float64() >= f.Probability) {
			continue
		}
		f.struck++
		return f.Fault
	}
	return Fault{}
}

func (f *armedFault) over(now time.Time) bool {
	return (f.Times > 0 && f.struck == f.Times) || (f.For > 0 && now.Sub(f.since) >= f.For)
}

func (f *armedFault) matches(x *exchange) bool {
	req := &x.answer.request
	return (f.Model == "" || f.Model == req.model) && req.inputTokens >= f.MinInput &&
		f.Kind.canStrike(x.api, req) && (f.Contains == "" || holdsText(x.call.Body, f.Contains))
}

func (f *armedFault) healthyTurn(now time.Time) bool {
	if f.Delay > 0 {
		return now.Sub(f.since)/f.Delay%2 == 1
	}
	return f.seen%2 == 0
}

// problem returns the error answer that the fault comes to, if it is of that sort.
func (f Fault) problem() *problem {
	switch f.Kind {
	case RateLimited:
		return rateLimit("Simulated rate limit reached.", f.Delay)
	case OutOfCredit:
		return outOfCredit
	case BadKey:
		return badKey
	case ContextTooLong:
		return contextTooLong
	case ContentFilter:
		return contentFilter
	case ServerError:
		return serverError
	case Unavailable, Flap:
		return overloaded
	default:
		return nil
	}
}
