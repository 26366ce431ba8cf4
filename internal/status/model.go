package status

import (
	"time"

	"github.com/sluice/sluice/internal/work"
)

// Model is the state of one target of a model: a pool has one for each member. A dispatcher that takes over starts from the last that it heard.
type Model struct {
	Name     string       `json:"name"`
	Provider string       `json:"provider"`
	Queued   int          `json:"queued"`
	Running  int          `json:"running"`
	Breaker  BreakerState `json:"breaker"`
	// OpenFor is what is left of an open breaker's cooldown.
	OpenFor time.Duration `json:"open_for,omitempty"`
	Outage  *Outage       `json:"outage,omitempty"` // nil while the breaker is closed
	// ThrottledFor is what is left of a pause that the provider asked for.
	ThrottledFor time.Duration `json:"throttled_for,omitempty"`
	// RPM is the pace in force, which the provider's 429s may have lowered; 0 is no limit.
	RPM float64 `json:"rpm,omitempty"`
	// ProbeIn is how long a lowered pace is kept before a higher one is tried.
	ProbeIn time.Duration `json:"probe_in,omitempty"`
	// TokenDebt and ProviderTokenDebt are how long the tokens-per-minute limits need to recover from what was already used.
	TokenDebt         time.Duration `json:"token_debt,omitempty"`
	ProviderTokenDebt time.Duration `json:"provider_token_debt,omitempty"`
	PoolTokenDebt     time.Duration `json:"pool_token_debt,omitempty"`
	LastError         string        `json:"last_error,omitempty"`

	// SilentFor is how long calls have waited for any word from the provider, once that is too long. Unanswered is how many.
	SilentFor  time.Duration `json:"silent_for,omitempty"`
	Unanswered int           `json:"unanswered,omitempty"`

	// BackgroundQueued is the part of Queued that is background work.
	BackgroundQueued int `json:"background_queued,omitempty"`

	Member *Member `json:"member,omitempty"` // nil unless the model is a pool

	// These cover recent calls: the last 256 of the last five minutes.
	Successes   int           `json:"successes"`
	Failures    int           `json:"failures"`
	MeanLatency time.Duration `json:"mean_latency"`
	P95Latency  time.Duration `json:"p95_latency"`
}

// Member is what is particular to one member of a pool.
type Member struct {
	Name string `json:"name"`
	Rank int    `json:"rank"`
	// Load is the part of its scarcest limit that was lately in use; 0 if it has no limit.
	Load float64 `json:"load"`
	// These count since the dispatcher's process started.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"` // a part of InputTokens
	Spills       int64 `json:"spills"`        // attempts that went elsewhere, although their conversation was here
}

// Outage describes a breaker that is not closed.
type Outage struct {
	// OnlyFor has the users, and the keys with no User, whom the breaker holds back. Empty means everyone.
	OnlyFor []work.Owner `json:"only_for,omitempty"`
	// ProbeIn is how long it is until jobs with nowhere else to go may probe.
	ProbeIn time.Duration `json:"probe_in,omitempty"`
}

// BreakerState is the state of a model's circuit breaker.
type BreakerState string

// The breaker states.
const (
	Closed   BreakerState = "closed"
	HalfOpen BreakerState = "half_open"
	Open     BreakerState = "open"
)
