package simulator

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

// Errors in one provider's own words, whatever the route. The request is at fault.
const (
	TemplateError      Kind = "template-error"       // llama.cpp's 500 to two user turns in a row
	NoImageInput       Kind = "no-image-input"       // llama.cpp's 500 to an image for a text model
	ErrorLine          Kind = "error-line"           // older llama.cpp's "error:" line in a stream's 200; a plain call gets 400
	ThreadNotFound     Kind = "thread-not-found"     // Anthropic's 404
	ProfileNotBillable Kind = "profile-not-billable" // Anthropic's 403
	SkillUnreadable    Kind = "skill-unreadable"     // Anthropic's 409
	ExtraUsageRequired Kind = "extra-usage-required" // Anthropic's 429 to a long prompt
	UnsupportedField   Kind = "unsupported-field"    // OpenAI's 400 to a body that another model takes
)

// Errors in one provider's own words, whatever the route. The account or the server is at fault.
const (
	InsufficientBalance Kind = "insufficient-balance" // Z.ai's 429 with code 1113
	SpendLimit          Kind = "spend-limit"          // Anthropic's 429 contract_spend_limit_reached
	OrganizationOnHold  Kind = "organization-on-hold" // Anthropic's 400
	DailyLimit          Kind = "daily-limit"          // OpenRouter's 429 for free-models-per-day
	TokenQuota          Kind = "token-quota"          // Alibaba's 429 insufficient_quota, which is only a limit for a minute
	LoadingModel        Kind = "loading-model"        // llama.cpp's 503
)

// Failures inside a 200. Each strikes only calls that can show it.
const (
	ResponseFailed Kind = "response-failed"  // a Responses stream ends in response.failed, after Fault.After tokens
	ResponseError  Kind = "response-error"   // the same, with an error event
	Aborted        Kind = "aborted"          // vLLM's half a text with finish_reason "abort", on chat and completions
	Unfinished     Kind = "unfinished"       // Ollama's plain chat answer with half a text, a null reason and zero usage
	ErrorWithUsage Kind = "error-with-usage" // OpenRouter's finish_reason "length", then one chunk with an error and usage
)

// Valid streams of an unusual shape. Each strikes only calls that can show it.
const (
	WholeInStart    Kind = "whole-in-start"   // message_start holds a tool call and the stop reason, and message_stop follows
	ModerationChunk Kind = "moderation-chunk" // OpenAI's chat chunk with no choices, and moderation
	Timings         Kind = "timings"          // llama.cpp's prompt_progress and timings in a chat stream
	BareUsage       Kind = "bare-usage"       // a chat stream's usage chunk has no choices field
)

// Faults that strike only a conversation that ends in a half-written answer.
const (
	NewTurn            Kind = "new-turn"             // the answer starts over
	PrefillRefused     Kind = "prefill-refused"      // Anthropic's 400
	PrefillNeedsPrefix Kind = "prefill-needs-prefix" // Mistral's 400, unless the message has prefix: true
	PrefillNeedsFlags  Kind = "prefill-needs-flags"  // as vLLM, it starts over unless continue_final_message is true and add_generation_prompt false
)

// Kinds returns every kind of fault.
func Kinds() []Kind {
	return []Kind{
		RateLimited, OutOfCredit, BadKey, ContextTooLong, ContentFilter, ServerError, Unavailable, Flap, HTMLError,
		Reset, Silence, Filler, Empty, Cut, Stall, Malformed, ErrorIn200, SlowFirstToken, NoDone, NoUsage, Gzip, CRLF,
		TemplateError, NoImageInput, ErrorLine, ThreadNotFound, ProfileNotBillable, SkillUnreadable, ExtraUsageRequired, UnsupportedField,
		InsufficientBalance, SpendLimit, OrganizationOnHold, DailyLimit, TokenQuota, LoadingModel,
		ResponseFailed, ResponseError, Aborted, Unfinished, ErrorWithUsage, WholeInStart, ModerationChunk, Timings, BareUsage,
		NewTurn, PrefillRefused, PrefillNeedsPrefix, PrefillNeedsFlags,
	}
}

// canStrike reports whether a call can show this kind of fault.
func (k Kind) canStrike(api dialect, req *request) bool {
	switch k {
	case ResponseFailed, ResponseError:
		return api == responses{} && req.stream
	case Aborted:
		return api == chat{} || api == completions{}
	case Unfinished:
		return api == chat{} && !req.stream
	case ErrorWithUsage, ModerationChunk, Timings:
		return api == chat{} && req.stream
	case BareUsage:
		return api == chat{} && req.stream && req.includeUsage
	case WholeInStart:
		return api == messages{} && req.stream
	case NewTurn, PrefillRefused:
		return req.prefill() != ""
	case PrefillNeedsPrefix:
		return req.prefill() != "" && !req.lastMessage().Get("prefix").Bool()
	case PrefillNeedsFlags:
		return req.prefill() != "" && (!req.continuesFinalMessage || !req.noGenerationPrompt)
	default:
		return true
	}
}

// breaksStream reports whether the fault takes the place of a stream's token.
func (k Kind) breaksStream() bool {
	return k == Cut || k == Stall || k == Malformed || k == ErrorIn200 || k == ResponseFailed || k == ResponseError
}

// spoilsAnswer reports whether a 200 with this fault is a failure.
func (k Kind) spoilsAnswer() bool {
	return k.breaksStream() || k == Aborted || k == Unfinished || k == ErrorWithUsage
}
