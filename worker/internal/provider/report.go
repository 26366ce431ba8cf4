package provider

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// Report is how a call went. The worker makes the caller's answer and the dispatcher's outcome from it.
type Report struct {
	// Verdict is Answered, Refused, Throttled, Faulted, ModelUnusable, RequestUnfit, StreamBroke or Stopped;
	// or Returned, if its Gate turned the call back.
	// A continuation is StreamBroke only if it added to what the caller has, and is never Refused.
	Verdict attempt.Verdict
	// Status, ContentType and Body are the provider's, when Answered or Refused. An answered stream has no Body.
	Status      int
	ContentType string
	Body        []byte

	Usage       work.Usage
	Billing     work.Billing
	SentContent bool // the caller has been sent content, by this attempt or the one it continues
	// Connecting says that a Returned call had no connection in time.
	Connecting bool
	// CapTooLarge and ReasoningRefused say that the request is unfit only for something that it can be sent without.
	CapTooLarge, ReasoningRefused bool
	// Blameless says that a stream broke through no fault of the provider.
	Blameless  bool
	FirstToken time.Duration    // streams only
	Failure    *attempt.Failure // unless Answered or Stopped
	Limit      *attempt.Limit
	Resume     *attempt.Resume // all the text so far, if the stream can be continued
}
