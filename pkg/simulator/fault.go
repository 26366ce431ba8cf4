package simulator

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Kind names a way in which providers misbehave.
type Kind string

// Faults that take the place of the answer.
const (
	RateLimited    Kind = "rate-limited"     // 429, with Retry-After only if Delay is set
	OutOfCredit    Kind = "out-of-credit"    // 429 insufficient_quota; 402 on /v1/messages
	BadKey         Kind = "bad-key"          // 401
	ContextTooLong Kind = "context-too-long" // 400 context_length_exceeded
	ContentFilter  Kind = "content-filter"   // 400 content_filter
	ServerError    Kind = "server-error"     // 500
	Unavailable    Kind = "unavailable"      // 503
	Flap           Kind = "flap"             // 503 and answers by turns: of Delay each, or else of one call
	HTMLError      Kind = "html-error"       // a proxy's 502 page
	Reset          Kind = "reset"            // the connection is reset before any header
	Silence        Kind = "silence"          // no header until the caller hangs up
	Filler         Kind = "filler"           // a 200, then only comments or blank lines until the caller hangs up
	Empty          Kind = "empty"            // a 200 with no body
)

// Faults that break a stream after Fault.After tokens. The first three break a plain answer halfway.
const (
	Cut        Kind = "cut"          // the connection is closed
	Stall      Kind = "stall"        // nothing more until the caller hangs up
	Malformed  Kind = "malformed"    // one token's event is not JSON, and the stream goes on
	ErrorIn200 Kind = "error-in-200" // an error event ends the stream; a plain 200 has an error body
)

// Faults that leave the answer whole.
const (
	SlowFirstToken Kind = "slow-first-token" // Delay (default 1s) passes between headers and first token
	NoDone         Kind = "no-done"          // a chat stream ends without [DONE]
	NoUsage        Kind = "no-usage"
	Gzip           Kind = "gzip" // whether or not the caller accepts it
	CRLF           Kind = "crlf" // as a stream's line ending
)

// Kinds returns every kind of fault.
func Kinds() []Kind {
	return []Kind{
		RateLimited, OutOfCredit, BadKey, ContextTooLong, ContentFilter, ServerError, Unavailable, Flap, HTMLError,
		Reset, Silence, Filler, Empty, Cut, Stall, Malformed, ErrorIn200, SlowFirstToken, NoDone, NoUsage, Gzip, CRLF,
	}
}

// A Fault says which calls misbehave, and how. With only a Kind it strikes every call.
type Fault struct {
	Kind        Kind
	Model       string        // only calls to this model; empty for all
	Times       int           // only the next so many calls; 0 for always
	Probability float64       // only this share of calls; 0 for all
	Delay       time.Duration // for RateLimited, Flap and SlowFirstToken
	After       int           // tokens sent before a stream breaks; 0 breaks it before any content
}

// ParseFault reads a kind and its options, as in "cut,model=gpt-4.1,times=2,after=3".
// The options are the fields of [Fault] in lower case.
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
		return errors.New("use model, times, probability, delay or after")
	}
	if err != nil || f.Times < 0 || f.After < 0 || f.Delay < 0 {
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

func (s *Simulator) drawFaultLocked(now time.Time, model string) Fault {
	for i := range s.faults {
		f := &s.faults[i]
		if (f.Model != "" && f.Model != model) || (f.Times > 0 && f.struck == f.Times) {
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

func (f Fault) breaksAnswer() bool {
	return f.Kind == Cut || f.Kind == Stall || f.Kind == Malformed || f.Kind == ErrorIn200
}
