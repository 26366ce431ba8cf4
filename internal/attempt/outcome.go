package attempt

import (
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Outcome is a worker's report of one attempt.
type Outcome struct {
	Attempt ID            `json:"attempt"`
	Job     string        `json:"job"`
	Verdict Verdict       `json:"verdict"`
	Took    time.Duration `json:"took,omitempty"`
	Usage   work.Usage    `json:"usage,omitzero"` // zero when the provider refused the call
	Cost    policy.Money  `json:"cost,omitempty"`
	// SentContent says that the caller was sent content, so the job cannot start over.
	SentContent bool `json:"spoke,omitempty"`
	// Connecting says that a grant was Returned because its connection was not ready in time.
	Connecting bool `json:"connecting,omitempty"`
	// CapTooLarge says that RequestUnfit is only about the cap that Sluice added for a budget's sake.
	// The model cannot write that much, so the job stays within its hold if it is sent again with none.
	CapTooLarge bool `json:"cap_too_large,omitempty"`
	// ReasoningRefused says that RequestUnfit is only about the signature of earlier reasoning, which the request can do without.
	ReasoningRefused bool `json:"reasoning_refused,omitempty"`
	// Untranslatable says that a grant was Returned because its target cannot carry the request.
	Untranslatable *Untranslatable `json:"untranslatable,omitempty"`
	// Blameless says that a stream broke on a 429 or on the request's own fault, which no breaker counts.
	Blameless bool     `json:"blameless,omitempty"`
	Failure   *Failure `json:"failure,omitempty"`
	Limit     *Limit   `json:"limit,omitempty"`
	Resume    *Resume  `json:"resume,omitempty"`
}

// Untranslatable is what a worker has learnt by trying to translate a request.
type Untranslatable struct {
	// Barred holds for every target. One whose API is not among these has refused for its own kind or model.
	Barred work.Barred `json:"barred"`
	Reason string      `json:"reason"` // names the field; for the job's own caller
}

// Failure is what a provider said or did wrong.
type Failure struct {
	Status  int    `json:"status,omitempty"` // 0 when there was no HTTP answer
	Message string `json:"message"`          // short, with no secret in it; for the job's own caller
	// Summary is Message without the provider's own words, which may quote the prompt; empty if it has none.
	Summary string `json:"summary,omitempty"`
	// Body is the provider's error in the caller's API. The caller gets it, with Status, if no
	// target does better and nothing shows that the model or the account is at fault.
	Body []byte `json:"body,omitempty"`
	// RequestID is the provider's id for the call, which goes with Body.
	RequestID string `json:"request_id,omitempty"`
	// Blame is whose fault the failure itself shows it to be.
	Blame Blame `json:"blame,omitempty"`
	// Overflow says that the request is beyond the model's context. An agent that hears so shortens its history and goes on.
	Overflow bool `json:"overflow,omitempty"`
	// AllModels says that the account's fault holds for each of its models, as a wrong key or a lack of credit does.
	AllModels bool `json:"all_models,omitempty"`
}

// Blame says what a failure is positive evidence against.
type Blame string

// The kinds of blame.
const (
	// Unproven is a failure that the request alone may have caused, such as a bare 500 or a timeout.
	Unproven Blame = ""
	// Server is one that cannot be reached, or says that it is down or overloaded. Waiting may mend it.
	Server Blame = "server"
	// Account is a wrong key, address or model name, or no credit. Waiting does not mend it: an operator must.
	Account Blame = "account"
)

// Limit is what a provider's failure said of its rate limits. A zero field is unknown.
type Limit struct {
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	RPM        float64       `json:"rpm,omitempty"`
	TPM        int64         `json:"tpm,omitempty"`
	Tokens     bool          `json:"tokens,omitempty"` // it was tokens that ran out, not requests
	// NotReady says that the server is starting. Calls wait as after a 429, but their pace was not the cause.
	NotReady bool `json:"not_ready,omitempty"`
}
