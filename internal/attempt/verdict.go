package attempt

// Verdict is how an attempt ended, as far as it bears on what happens next. The worker gives
// the verdict, and the dispatcher's core decides from it whether to retry, fall back or give up.
type Verdict string

// The verdicts. Their values are metric labels, and so are fixed.
const (
	// Answered: the job is finished with the provider's answer.
	Answered Verdict = "answered"
	// Refused: the request is at fault, and the job is finished with the provider's refusal.
	Refused Verdict = "refused"
	// Throttled: the provider asks to wait. It does not count towards retry.attempts.
	Throttled Verdict = "throttled"
	// Faulted: the provider failed, and may do better next time.
	Faulted Verdict = "faulted"
	// ModelUnusable: the provider failed in a way that a retry will not mend soon (no credit, bad key, silence).
	ModelUnusable Verdict = "unusable"
	// RequestUnfit: this model cannot take this request (context too long), but is healthy, and another might.
	RequestUnfit Verdict = "unfit"
	// StreamBroke: the provider failed after the caller was sent content. Only a Resume can save the job.
	StreamBroke Verdict = "broke"
	// Stopped: the job was found finished or was cancelled meanwhile. It says nothing of the provider.
	Stopped Verdict = "stopped"
	// Interrupted: the worker shut down during the call, or its outcome went missing. Nobody is at fault.
	Interrupted Verdict = "interrupted"
	// Returned: the worker gave the grant back and sent nothing.
	Returned Verdict = "returned"
	// Lost: the worker died or froze. The dispatcher concludes this; no worker reports it.
	Lost Verdict = "lost"
)
