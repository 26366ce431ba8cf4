// Package attempt has what the dispatcher and the workers say to each other about one try of a job:
// the grant that starts it, the heartbeats while it runs, and its outcome.
package attempt

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// ID names one grant, for ever.
type ID struct {
	Epoch uint64 `json:"e"` // the lease under which it was made
	N     uint64 `json:"n"`
}

func (id ID) String() string {
	return strconv.FormatUint(id.Epoch, 10) + "." + strconv.FormatUint(id.N, 10)
}

// Grant lets a worker make one attempt at a job.
type Grant struct {
	Attempt ID            `json:"attempt"`
	Job     string        `json:"job"`
	Model   string        `json:"model"`            // a name from the job's chain
	Target  string        `json:"target,omitempty"` // the name of one of that model's targets
	Number  int           `json:"number"`           // 1 for the job's first call to any provider
	Waited  time.Duration `json:"waited"`           // the job's time in the queue so far
	Spent   policy.Money  `json:"spent,omitempty"`  // by its earlier attempts
	Hold    policy.Money  `json:"hold,omitempty"`   // stored in the ledger, for the worker to settle
	// OtherModel says that Model is not the one that the job asked for.
	OtherModel bool `json:"other_model,omitempty"`
	// SendBy is the reading of the worker's own clock after which it gives the grant back.
	SendBy time.Duration `json:"send_by"`
	Resume *Resume       `json:"resume,omitempty"`
}

// Resume is what a later attempt needs to continue a stream that broke in plain text.
type Resume struct {
	Text    string `json:"text"`               // all that the caller has been sent
	Tokens  int64  `json:"tokens"`             // an estimate of Text
	ID      string `json:"id,omitempty"`       // the answer's id, which later events repeat
	Block   int    `json:"block,omitempty"`    // the open content block, where the API has them
	NextSeq int    `json:"next_seq,omitempty"` // the number of the caller's next piece
}

// Verdict is how an attempt ended, as far as it bears on what happens next.
type Verdict string

// The verdicts.
const (
	// Answered: the job is finished with the provider's answer.
	Answered Verdict = "answered"
	// Refused: the request is at fault, and the job is finished with the provider's refusal.
	Refused Verdict = "refused"
	// Throttled: the provider asks to wait. It spends no attempt.
	Throttled Verdict = "throttled"
	// Faulted: the provider failed, and may do better next time.
	Faulted Verdict = "faulted"
	// Unusable: the provider failed in a way that a retry will not mend soon (no credit, bad key, silence).
	Unusable Verdict = "unusable"
	// Unfit: this model cannot take this request (context too long), but is healthy, and another might.
	Unfit Verdict = "unfit"
	// Broke: the provider failed after the caller was sent content. Only a Resume can save the job.
	Broke Verdict = "broke"
	// Stopped: the job was found finished or was cancelled meanwhile. It says nothing of the provider.
	Stopped Verdict = "stopped"
	// Interrupted: the worker shut down during the call, or its outcome went missing. Nobody is at fault.
	Interrupted Verdict = "interrupted"
	// Returned: the worker gave the grant back and sent nothing.
	Returned Verdict = "returned"
	// Lost: the worker died or froze. The dispatcher concludes this; no worker reports it.
	Lost Verdict = "lost"
)

// Outcome is a worker's report of one attempt.
type Outcome struct {
	Attempt ID            `json:"attempt"`
	Job     string        `json:"job"`
	Verdict Verdict       `json:"verdict"`
	Took    time.Duration `json:"took,omitempty"`
	Usage   work.Usage    `json:"usage,omitzero"` // zero when the provider refused the call
	Cost    policy.Money  `json:"cost,omitempty"`
	// Spoke says that the caller was sent content, so that the job cannot start over.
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

// Limit is what a provider's failure said of its limits. Zero is unknown.
type Limit struct {
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	RPM        float64       `json:"rpm,omitempty"`
	TPM        int64         `json:"tpm,omitempty"`
	Tokens     bool          `json:"tokens,omitempty"` // it was tokens that ran out, not requests
}

// Heartbeat is a worker's heartbeat. It puts right whatever a lost grant or outcome left wrong.
type Heartbeat struct {
	Worker  string        `json:"worker"`
	Clock   time.Duration `json:"clock"` // the worker's monotonic clock
	Epoch   uint64        `json:"epoch"` // the newest lease that it knows
	Slots   int           `json:"slots"` // 0 while it drains
	Running []Running     `json:"running,omitempty"`
}

// Running is an attempt that a worker is making.
type Running struct {
	Attempt  ID     `json:"a"`
	Job      string `json:"j"`
	Fallback string `json:"f,omitempty"` // the model, unless it is the job's own
	Spoke    bool   `json:"s,omitempty"`
}
