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
	// Spoke says that the caller was sent content, so the job cannot start over.
	Spoke bool `json:"spoke,omitempty"`
	// Blameless says that a stream Broke on a 429 or on the request's own fault, which no breaker counts.
	Blameless bool     `json:"blameless,omitempty"`
	Failure   *Failure `json:"failure,omitempty"`
	Limit     *Limit   `json:"limit,omitempty"`
	Resume    *Resume  `json:"resume,omitempty"`
}

// Failure is what a provider said or did wrong.
type Failure struct {
	Status  int    `json:"status,omitempty"` // 0 when there was no HTTP answer
	Message string `json:"message"`          // short, with no secret in it; for the job's own caller
	// Summary is Message without the provider's own words, which may quote the prompt; empty if it has none.
	Summary string `json:"summary,omitempty"`
	Body    []byte `json:"body,omitempty"` // Unfit only: handed to the caller if no model can do better
}

// Limit is what a provider's failure said of its rate limits. A zero field is unknown.
type Limit struct {
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	RPM        float64       `json:"rpm,omitempty"`
	TPM        int64         `json:"tpm,omitempty"`
	Tokens     bool          `json:"tokens,omitempty"` // it was tokens that ran out, not requests
}
