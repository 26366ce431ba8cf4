// Package providerkind is the table of what is particular to each kind of provider.
//
// A [Kind] says how a provider must be called. It gives a policy its defaults (kind.go, table.go).
//
// Its [Needs] and a model's [Traits] say how a translated request must be written (needs.go, model.go).
//
// Its [Quirks] say how to read the answers (quirks.go, quirks_table.go). A quirk is listed under the kind
// that is known for it, but is recognised from any provider, since gateways pass on the errors of
// the providers behind them, and servers copy each other. [Any] holds all of them.
//
// The package is data alone and imports nothing of Sluice, so that package policy can read it too.
package providerkind

import (
	"net/url"
	"slices"
	"strings"
)

// Kind is one row of the table.
type Kind struct {
	Name    string
	Domains []string // a host in one of them implies the kind; none for software that people host themselves
	URL     string   // the default; empty where each user has an address of their own

	APIs []string
	// PartialAPIs are served with gaps, such as Responses without stored conversations.
	PartialAPIs []string
	// OwnAPI is the one that a translation goes to first, since it has all that the provider's models can do.
	OwnAPI string
	// ChatIgnoresFields says that its chat API passes over much of a request in silence, so that OwnAPI alone is fit for a translation.
	ChatIgnoresFields bool

	AuthHeader string   // empty for the API's own
	Drop       []string // request fields that it refuses, and that do not change the answer

	// CapField is the field of a chat request in which it obeys a cap on output. Empty if either will do.
	CapField string
	// HostsOthers says that some of its deployments take another CapField.
	HostsOthers bool

	// Prefill is how a chat request asks it to go on from a given start.
	Prefill PrefillForm
	// PrefillPath takes the place of the "/v1" at the end of the base URL, in a call with a prefill.
	PrefillPath string

	CountsMaxTokens   bool // a call's cap counts against the token limit, used or not
	SkipsCachedInput  bool // input that is read from its cache does not count against the token limits
	DailyRequestLimit bool // the request limit in its headers is for a day, where others' is for a minute
	UsageUnasked      bool // its streams report usage without stream_options

	Needs  Needs
	Quirks Quirks
}

// The names of a chat request's cap on output.
const (
	MaxTokens           = "max_tokens"
	MaxCompletionTokens = "max_completion_tokens"
)

// A PrefillForm is a way to say that the last message, the assistant's, is to be continued.
type PrefillForm int

// The forms.
const (
	PrefillBare     PrefillForm = iota // the message is enough
	PrefillPrefix                      // the message has "prefix": true
	PrefillContinue                    // the request has "continue_final_message": true and "add_generation_prompt": false
	PrefillNone                        // the model starts a new turn, whatever is sent
)

// Generic names the kind of any provider that the table does not know.
const Generic = "generic"

// Names returns the names of all kinds.
func Names() []string {
	var names []string
	for _, kind := range table {
		names = append(names, kind.Name)
	}
	return names
}

// Named returns the kind with a name, or else the generic one. It must not be changed.
func Named(name string) *Kind {
	return find(func(kind *Kind) bool { return kind.Name == name })
}

// ForURL returns the kind that the host of a URL implies, or else the generic one. It must not be changed.
func ForURL(address string) *Kind {
	var host string
	if parsed, err := url.Parse(address); err == nil {
		host = "." + strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	}
	return find(func(kind *Kind) bool {
		return slices.ContainsFunc(kind.Domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
	})
}

func find(matches func(*Kind) bool) *Kind {
	for i := range table {
		if matches(&table[i]) {
			return &table[i]
		}
	}
	return &table[len(table)-1]
}

// Implied returns the defaults of a provider whose kind is known only from its host. Its policy may have
// been written for the generic defaults, so these leave out whatever could fail a call that those would serve.
func (k *Kind) Implied() *Kind {
	implied := *k
	implied.APIs = slices.Concat(Named(Generic).APIs, k.APIs)
	implied.PartialAPIs = nil // a fallback may be there to serve them in full
	implied.AuthHeader = ""   // the key may be a bearer token
	if k.HostsOthers {
		implied.CapField = ""
	}
	return &implied
}
