// Package policy reads and checks Sluice's policy file: providers, models,
// tiers, keys and limits. A loaded Policy has every default filled in, and is
// never changed afterwards, so goroutines may share it.
//
// Throughout, a limit of zero is no limit.
package policy

import "time"

// Wildcard is the model entry that takes every name that has no entry of its own.
const Wildcard = "*"

// Policy is a whole policy file.
type Policy struct {
	Providers      map[string]*Provider
	Models         map[string]*Model
	DefaultModel   string
	Tiers          map[string]*Tier
	Teams          map[string]*Team `json:",omitempty"`
	Keys           map[string]*Key  // by name
	AllowAnonymous bool
	Budget         Budget
	Alerts         Alerts
	Breaker        Breaker
	Retry          Retry
	Timeouts       Timeouts
	Queue          Queue
	RequestLog     RequestLog `json:",omitzero"`
	CORS           CORS       `json:",omitzero"`

	// Digest is equal in processes that were given the same policy, whichever secrets they hold.
	Digest string

	secretFiles []string
}

// Limits is the pace of a model, or of a provider's whole account.
type Limits struct {
	RPM         float64
	TPM         int64
	Concurrency int
	Burst       int   // calls that may leave together after a quiet time; at least 1
	TokenBurst  int64 // by default one second of TPM

	// These limit one kind of token each, where TPM limits their sum.
	InputTPM  int64 `json:",omitempty"`
	OutputTPM int64 `json:",omitempty"`
}

// Provider is one account at one address.
type Provider struct {
	Limits

	Name string
	// Kind names the provider or server, such as "anthropic" or "vllm", whose defaults apply. Empty is generic.
	Kind string `json:",omitempty"`
	URL  string // the base, such as https://api.openai.com/v1, with no trailing slash
	Key  string
	APIs []API

	// AuthHeader carries Key as it is. Empty means the API's own way:
	// x-api-key for Messages, a bearer token for the rest.
	AuthHeader string
	Headers    []Param // one with no value removes the caller's
	Query      []Param
	Drop       []string // top-level body fields that this provider refuses
	// IncludeUsage asks for usage in chat streams. It is on by default.
	IncludeUsage bool
	// CountsMaxTokens says that the provider counts a call's max_tokens against
	// TPM whether they are used or not, so that the unused part never comes back.
	CountsMaxTokens bool
	// CapField is the field of a chat request in which it obeys a cap on output. Empty if either will do.
	CapField string `json:",omitempty"`
	// NoTranslation keeps away the calls of an API that it does not speak. It is "translate: false".
	NoTranslation bool `json:",omitempty"`

	skipsCached  bool // cached input does not count against its limits
	kindImplied  bool // Kind comes from the host
	countAssumed bool // CountsMaxTokens comes from the host alone
}

// Param is a header or a query parameter.
type Param struct{ Name, Value string }

// Model is a name that callers use for one or more targets.
//
// Provider, Upstream, MaxOutput, Context, Price, Prefill and Timeouts describe the first target. Limits bound all targets together.
type Model struct {
	Limits

	Name          string
	Provider      *Provider
	Upstream      string // empty keeps the name that the model was reached by
	MaxOutput     int64
	Context       int64  `json:",omitempty"` // the most input that it takes, in tokens
	Price         *Price // nil when it has none
	Fallback      []string
	FallbackAfter time.Duration
	Prefill       bool
	Timeouts      Timeouts
	Pool          *Pool `json:"-"` // nil for a model that names one provider
}

// Tier is what each of its users may do.
type Tier struct {
	Name        string
	Burst       int
	Rate        float64 // a second
	Weight      float64
	Wait        time.Duration
	DailyBudget Money
	MaxTokens   int64

	MonthlyBudget Money `json:",omitempty"`
	// Background says that its users' jobs take only capacity that nobody else wants.
	Background bool `json:",omitempty"`
}

// Team is a group of keys that share budgets. Its spend is what its keys spent while they were in it.
type Team struct {
	Name          string
	DailyBudget   Money
	MonthlyBudget Money
}

// Budget bounds what the whole system spends in a day and in a calendar month.
type Budget struct {
	Daily     Money
	Monthly   Money `json:",omitempty"`
	Timezone  *time.Location
	DegradeAt float64 // a fraction of a budget
}

// Alerts says where and when to report budgets, breakers and floods.
type Alerts struct {
	Webhook    string
	Thresholds []float64 // ascending fractions of a budget
	Cooldown   time.Duration
}

// Breaker configures each model's circuit breaker.
type Breaker struct {
	Failures  int
	Cooldown  time.Duration
	Probes    int
	Successes int
}

// Retry configures a job's attempts at each model.
type Retry struct {
	Attempts  int
	Base, Max time.Duration
}

// Timeouts bound one attempt. A plain call has only Total.
type Timeouts struct{ FirstToken, Idle, Total time.Duration }

// Queue bounds what is stored, and for how long.
type Queue struct {
	MaxJobs      int
	MaxBytes     int64
	MaxBody      int64
	MaxWait      time.Duration
	MaxWaitAsync time.Duration
	Keepalive    time.Duration
	KeepResults  time.Duration
}
