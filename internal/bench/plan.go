// Package bench sends chat calls to an OpenAI-compatible API and measures what comes back.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/internal/api"
)

// What a Plan's zero values stand for.
const (
	DefaultModel   = "simulated"
	DefaultTimeout = 5 * time.Minute
	DefaultMaxOpen = 10_000
)

const (
	maxRate        = 1_000_000
	maxCalls       = 1_000_000_000
	maxConnections = 100_000
	maxPrompt      = 64 << 20
	maxDuration    = 24 * time.Hour
)

// Plan says what to send, and when. It ends after Calls or Duration, whichever comes first, and needs one of them.
type Plan struct {
	URL string // the base URL; a bare host gets /v1
	Key string

	// Rate is calls a second. Each leaves when it is due, however many are still unanswered.
	Rate float64
	// RampTo is the rate at the end of Duration, reached in a straight line. Zero keeps Rate.
	RampTo float64
	// Connections, in place of Rate, is how many callers each send a call as soon as their last has ended.
	Connections int
	Calls       int
	Duration    time.Duration
	// MaxOpen bounds the unanswered calls. One that falls due beyond it is counted as NotSent.
	MaxOpen int
	Timeout time.Duration // for each call, from when it was due

	Model       string
	PromptBytes int
	MaxTokens   int // zero sends no cap
	Stream      bool
	Async       bool
	// Users is how many ids take turns in X-User-Id: UserPrefix and a number, or for one user the prefix alone.
	Users      int
	UserPrefix string

	// OnEvent sees each event of a stream, whose data it must not keep. Calls are numbered from 0, and run concurrently.
	OnEvent func(call int, data []byte)
}

func (p Plan) withDefaults() Plan {
	p.Key = strings.TrimSpace(p.Key)
	p.Model = cmp.Or(p.Model, DefaultModel)
	p.Timeout = cmp.Or(p.Timeout, DefaultTimeout)
	p.MaxOpen = cmp.Or(p.MaxOpen, DefaultMaxOpen)
	p.UserPrefix = cmp.Or(p.UserPrefix, "user")
	return p
}

// check names each field as the command's flag does.
func (p Plan) check() error {
	if err := errors.Join(
		within("--rate", p.Rate, maxRate), within("--ramp-to", p.RampTo, maxRate),
		within("--connections", p.Connections, maxConnections), within("--max-open", p.MaxOpen, maxConnections),
		within("--calls", p.Calls, maxCalls), within("--users", p.Users, maxCalls),
		within("--duration", p.Duration, maxDuration), within("--timeout", p.Timeout, maxDuration),
		within("--prompt-bytes", p.PromptBytes, maxPrompt), within("--max-tokens", p.MaxTokens, maxCalls),
	); err != nil {
		return err
	}
	paced := p.Rate > 0 || p.RampTo > 0
	switch {
	case paced == (p.Connections > 0):
		return errors.New("give either --rate, for calls on a schedule, or --connections, for as many as are answered")
	case p.Calls == 0 && p.Duration == 0:
		return errors.New("the run would never end: give --duration or --calls")
	case p.RampTo > 0 && p.Duration == 0:
		return errors.New("--ramp-to needs --duration, the time that the ramp takes")
	case paced && p.Duration == 0 && float64(p.Calls)/p.Rate > maxDuration.Seconds():
		return errors.New("the run would take over 24h: raise --rate or lower --calls")
	case p.Stream && p.Async:
		return errors.New("an async call is answered with a job, not a stream: drop --stream or --async")
	case strings.ContainsFunc(p.Key+p.UserPrefix, unicode.IsControl):
		return errors.New("--key and --user-prefix go into headers: remove line breaks and other control characters")
	default:
		return nil
	}
}

func within[T int | float64 | time.Duration](flag string, value, limit T) error {
	if value >= 0 && value <= limit {
		return nil
	}
	return fmt.Errorf("%s is %v: give a value from 0 to %v", flag, value, limit)
}

// endpoint returns where chat calls go. Its errors leave out the URL, which may hold a key.
func (p Plan) endpoint() (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(p.URL))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(u.RawQuery, " "):
		return nil, errors.New("the address is not an http or https URL: write, say, http://127.0.0.1:8080/v1")
	case u.User != nil:
		return nil, errors.New("the URL holds a user or password: give the API key with --key")
	}
	chatRoute := api.Chat.Spec().ProviderPath
	u.Path = cmp.Or(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), chatRoute), "/v1") + chatRoute
	return u, nil
}

// total is how many calls the plan sends, or at most sends where the answers set the pace.
func (p Plan) total() int {
	total := cmp.Or(p.Calls, maxCalls)
	if p.Connections > 0 || p.Duration == 0 {
		return total
	}
	const rounding = 1e-6
	meanRate := (p.Rate + cmp.Or(p.RampTo, p.Rate)) / 2
	return int(max(1, min(float64(total), math.Ceil(meanRate*p.Duration.Seconds()-rounding))))
}

// due returns when a call should leave, from the start. On a ramp, the calls sent by time t are
// Rate·t + slope·t²/2, and this solves that for t.
func (p Plan) due(call int) time.Duration {
	if call == 0 {
		return 0
	}
	var slope float64
	if p.RampTo > 0 {
		slope = (p.RampTo - p.Rate) / p.Duration.Seconds()
	}
	rateThen := math.Sqrt(max(0, p.Rate*p.Rate+2*slope*float64(call)))
	return time.Duration(2 * float64(call) / (p.Rate + rateThen) * float64(time.Second))
}
