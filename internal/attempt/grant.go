package attempt

import (
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Grant lets a worker make one attempt at a job.
type Grant struct {
	Attempt ID            `json:"attempt"`
	Job     string        `json:"job"`
	Model   string        `json:"model"`            // a name from the job's chain
	Target  string        `json:"target,omitempty"` // the name of one of that model's targets
	Number  int           `json:"number"`           // 1 for the job's first call to any provider
	Waited  time.Duration `json:"waited"`           // the job's time in the queue so far
	Spent   policy.Money  `json:"spent,omitempty"`  // by its earlier attempts
	Hold    policy.Money  `json:"hold,omitempty"`   // money set aside, for the worker to settle
	// LastWait is the part of Waited since the job's last attempt, if it has made one. WaitedFor is what held it up, then or before its first.
	LastWait  time.Duration   `json:"last_wait,omitempty"`
	WaitedFor work.WaitCauses `json:"waited_for,omitempty"`
	// OnlyTarget says that no other target will do: it is a member of a pool, or has the job's stored state.
	OnlyTarget bool `json:"only_target,omitempty"`
	// NoDefaultCap says that the target has refused the cap that Sluice added: see Outcome.CapTooLarge.
	NoDefaultCap bool `json:"no_default_cap,omitempty"`
	// NoReasoning says that the target has refused the reasoning in the history: see Outcome.ReasoningRefused.
	NoReasoning bool `json:"no_reasoning,omitempty"`
	// OtherModel says that Model is not the one that the job asked for.
	OtherModel bool `json:"other_model,omitempty"`
	// SendBy is the reading of the worker's own clock after which it gives the grant back.
	SendBy time.Duration `json:"send_by"`
	// Tolerance is how long before SendBy the call's turn was; 0 if no pace applies to it.
	Tolerance time.Duration `json:"tolerance,omitempty"`
	Resume    *Resume       `json:"resume,omitempty"`
}

// Resume is what a later attempt needs to continue a stream that broke in plain text.
type Resume struct {
	Text    string `json:"text"`               // all that the caller has been sent
	Tokens  int64  `json:"tokens"`             // an estimate of Text
	ID      string `json:"id,omitempty"`       // the answer's id, which later events repeat
	Block   int    `json:"block,omitempty"`    // the open content block, where the API has them
	NextSeq int    `json:"next_seq,omitempty"` // the number of the caller's next piece
}
