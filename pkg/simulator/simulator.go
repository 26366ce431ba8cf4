// Package simulator is a simulated LLM provider for tests, demos and benchmarks.
//
// It speaks OpenAI's chat, completions, responses, embeddings, moderations and models
// APIs, Anthropic's messages API and the common rerank API under /v1, enforces limits
// of its own, reports usage and fails on demand.
// No model is behind it: every answer is the same text, and is labelled
// as simulated in its headers and its id.
package simulator

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// Header is set to "true" on every response.
const Header = "Sluice-Simulated"

// Config describes a provider. The zero value answers every call at once.
type Config struct {
	Key    string   // the API key that calls must carry; empty for none
	Models []string // what /v1/models lists; default "simulated". Any name is answered.
	// Account, a name of letters and digits, makes it keep state as a provider's account does: it stores responses,
	// and refuses the ids and encrypted content of any other account. If it is empty, nothing is kept or refused.
	Account string
	// Strict makes it refuse the requests that this vendor refuses, and answer with that vendor's reasoning,
	// signatures and call ids. With an Account, it also refuses every signature but its own.
	Strict  Vendor
	Context int // the most input tokens that it takes; zero for any number

	// The limits are shared by all models, as an account's are. Zero is no limit.
	RPM         int
	Burst       int // calls that may arrive together; default a quarter second of RPM, plus one
	TPM         int // counts input and output, on arrival
	TokenBurst  int // tokens that may arrive together; default a minute of TPM
	Concurrency int

	Window Window // how RPM and TPM are counted; default TokenBucket, the only kind that reads Burst and TokenBurst
	// WindowLength is the time that a window covers, by default a minute. A window allows that time's
	// share of RPM and TPM. For a TokenBucket, the share is the default of Burst and TokenBurst.
	WindowLength time.Duration
	// RetryAfter is the wait that a call over a limit is told: zero for the exact one, or a fixed
	// one, or [NoRetryAfter]. Answers carry x-ratelimit-* headers only when it is exact.
	RetryAfter time.Duration

	// CacheTokens is the size of the account's cache of prompt prefixes; zero for none.
	CacheTokens   int
	CacheLifetime time.Duration // after a prefix's last use; default five minutes

	Latency       time.Duration // before the first token
	InputInterval time.Duration // added to Latency for each input token that is not in the cache
	TokenInterval time.Duration // between tokens; a plain call waits for all of them

	Tokens      int    // length of the answer; default 12
	TokenBytes  int    // pads each token to this size, for huge answers and events
	Text        string // an answer in place of the numbered default; each word is a token
	InputTokens int    // reported for every call; default one for each 4 bytes of prompt
	// Tool is called whenever a request offers it and does not end in a tool's
	// result. "*" is the first tool offered. A request's tool_choice comes first.
	Tool string
	// CallTools plays the model for an agent: the calls that it returns are the answer. If it returns none, Tool
	// and tool_choice decide. It runs concurrently for different calls, before they have a Number and a Time.
	CallTools func(Call) []ToolCall

	Tariff *Tariff // what it bills; nil for nothing

	Faults []Fault // in force at the start; see [Simulator.SetFaults]
	Seed   uint64  // for faults that have a probability

	// OnCall sees each call on arrival, refused ones too, and may block to hold it.
	// The context ends when the caller hangs up. Both hooks run concurrently for different calls.
	OnCall func(context.Context, Call)
	// OnEnd sees each call as it ends, just before the last bytes of its answer leave.
	OnEnd func(Call, Result)
}

// Call is a request to any API that takes a POST. Hooks may keep it.
type Call struct {
	Number int64 // from 1, in order of arrival
	Time   time.Time
	Model  string
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// ToolCall is a call of one of the caller's functions.
type ToolCall struct {
	Name      string
	Arguments string // a JSON object
}

// Result is how a call ended.
type Result struct {
	Time             time.Time
	Outcome          Outcome
	Status           int    // 0 if none was sent
	Message          string // of the error, if the call was refused or throttled
	Fault            Kind   // the fault that was drawn for the call, if any
	InputTokens      int    // what a provider would bill, even where usage was not reported
	OutputTokens     int
	CachedTokens     int   // the part of InputTokens that was read from the cache
	CacheWriteTokens int   // the part that was added to it
	Bill             int64 // by the Tariff, in billionths of a dollar
}

// Outcome sorts calls by how they ended.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"  // whole, though perhaps with a harmless fault such as Gzip
	Throttled Outcome = "throttled" // over one of the simulator's own limits
	Faulted   Outcome = "faulted"   // failed by a Fault
	Refused   Outcome = "refused"   // a wrong key or a bad request
	HungUp    Outcome = "hung_up"   // the caller left first
)

// Simulator is the provider's HTTP handler. It is safe for concurrent use and starts no goroutines.
type Simulator struct {
	config  Config
	script  script
	account account
	mux     *http.ServeMux

	mu       sync.Mutex
	requests limit
	tokens   limit
	cache    *prefixCache // nil for none
	faults   []armedFault
	random   *rand.Rand
	total    Counts
	models   map[string]*Counts
}

// New makes a provider. Serve it with httptest.NewServer or an http.Server; its base URL ends in /v1.
func New(config Config) *Simulator {
	if len(config.Models) == 0 {
		config.Models = []string{"simulated"}
	}
	s := &Simulator{
		config:   config,
		script:   newScript(config),
		account:  newAccount(config.Account),
		mux:      http.NewServeMux(),
		requests: newLimit(config, config.RPM, config.Burst, config.RPM/240+1),
		tokens:   newLimit(config, config.TPM, config.TokenBurst, config.TPM),
		cache:    newPrefixCache(config),
		random:   rand.New(rand.NewPCG(config.Seed, 0)),
		models:   map[string]*Counts{},
	}
	s.SetFaults(config.Faults...)
	s.route()
	return s
}

// Text returns the whole answer: what a call gets unless it is cut short or calls a tool.
func (s *Simulator) Text() string { return s.script.text }

func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(Header, "true")
	s.mux.ServeHTTP(w, r)
}
