package providerkind

import (
	"maps"
	"regexp"
)

// Quirks is what to look for in a provider's answers. Paths are in gjson's syntax.
// Where a list offers several sources of one figure, the first that has a value is used.
type Quirks struct {
	// Errors.
	Signs     []Sign
	CodePaths []string       // where the error object holds a code, besides "code" and "type"
	Statuses  map[string]int // the HTTP status that a code or type stands for, when it comes inside a 200

	// Rate limits. All but DelayPaths name headers.
	Requests, Tokens LimitHeaders
	DelayMillis      []string // how long to wait, in milliseconds
	DelayPaths       []string // where the error object says how long to wait
	DailyResets      []string // a reset more than a minute away shows that the request limit is for a day

	// Chat answers.
	FailedFinishReasons []string // mean that the answer broke off
	CachedTokens        []string // members of "usage" that count cached input
	ChunkExtensions     []string // members of a chunk that hold a "usage" or an "error" of their own
	ProgressMembers     []string // members of an event that report progress, which a caller wants at once

	// Requests.
	ListHeaders []string // hold a list, so the policy's value adds to the caller's and does not replace it
}

// LimitHeaders names the headers that describe one rate limit.
type LimitHeaders struct {
	Limit     []string // what is allowed in a minute
	Remaining []string
	Reset     []string // when the whole allowance is back
}

// A Meaning is what an error says, whatever its wording. The worker turns meanings into a verdict.
type Meaning int

// The meanings. Those that blame the provider come first.
const (
	BadKey        Meaning = iota + 1
	OutOfCredit           // the account cannot pay for any call
	Suspended             // the account may make no call, for another reason than money
	OutOfQuota            // the day's quota is used up, or the account has none
	NoSuchModel           // the provider does not know the model's name
	NoSuchRoute           // nothing is served at the address
	Down                  // the server says that it is down or overloaded
	Starting              // the server will be ready soon
	Busy                  // waiting helps, though the status or the code says otherwise
	TooCostly             // the account cannot pay for this call, but can for smaller ones
	TooLong               // beyond the model's context, or beyond a whole minute of its tokens
	Unsupported           // a healthy model cannot do what this request asks
	BadRequest            // the request is at fault, though the status says otherwise
	Transient             // this call failed, which says nothing of the request or of the next call
	OutOfRequests         // the rate limit that was hit counts requests
	OutOfTokens           // the rate limit that was hit counts tokens
	DailyLimit            // the request limit in the headers is for a day
)

// BlamesProvider reports whether the meaning counts against a model or an account.
func (m Meaning) BlamesProvider() bool { return m <= Busy }

// A Sign is one way in which an error shows a meaning.
// It takes one of the clues, with one of the Statuses if any are listed.
type Sign struct {
	Means    Meaning
	Statuses []int
	Unless   []string // phrases in the message that rule the sign out

	// The clues. Text is compared with the message in lower case.
	Always bool     // the status is enough
	Codes  []string // the error's code or type, or what is at one of the CodePaths
	Types  []string // its type alone
	// Prefixes start the message. Use them, and not Phrases, for what counts against a model or an account:
	// errors quote the caller's words, and a caller must not be able to open a breaker. Some errors even
	// start with a quotation, so a prefix is no clue where the request holds the same words.
	Prefixes []string
	Phrases  []string // are anywhere in the message
	Pattern  *regexp.Regexp
	Member   Member
	Header   string // is present
}

// A Member is a clue in the error object. With neither Equals nor Contains, it need only exist.
type Member struct {
	Path     string
	Equals   string
	Contains []string // one of them is in its JSON
}

// RequestCode matches the many codes for a fault in the request, such as invalid_image_url and cyber_policy.
// Inside a 200, one that is not among the Statuses stands for a 400.
var RequestCode = regexp.MustCompile(`^(invalid|unsupported)_|(^|_)image(_|$)|_policy(_violation)?$`)

// Any is the quirks of all kinds together, in the table's order. It must not be changed.
var Any = combine(table)

func combine(kinds []Kind) Quirks {
	all := Quirks{Statuses: map[string]int{}}
	for _, kind := range kinds {
		q := kind.Quirks
		all.Signs = append(all.Signs, q.Signs...)
		all.CodePaths = append(all.CodePaths, q.CodePaths...)
		maps.Copy(all.Statuses, q.Statuses)
		all.Requests.add(q.Requests)
		all.Tokens.add(q.Tokens)
		all.DelayMillis = append(all.DelayMillis, q.DelayMillis...)
		all.DelayPaths = append(all.DelayPaths, q.DelayPaths...)
		all.DailyResets = append(all.DailyResets, q.DailyResets...)
		all.FailedFinishReasons = append(all.FailedFinishReasons, q.FailedFinishReasons...)
		all.CachedTokens = append(all.CachedTokens, q.CachedTokens...)
		all.ChunkExtensions = append(all.ChunkExtensions, q.ChunkExtensions...)
		all.ProgressMembers = append(all.ProgressMembers, q.ProgressMembers...)
		all.ListHeaders = append(all.ListHeaders, q.ListHeaders...)
	}
	return all
}

func (h *LimitHeaders) add(other LimitHeaders) {
	h.Limit = append(h.Limit, other.Limit...)
	h.Remaining = append(h.Remaining, other.Remaining...)
	h.Reset = append(h.Reset, other.Reset...)
}
