package work

// WaitCauses is a set of things that keep a job in the queue. It is stored, so a cause keeps its bit for ever.
type WaitCauses uint16

// The causes.
const (
	WaitRPM           WaitCauses = 1 << iota
	WaitTPM                      // or input_tpm, or output_tpm
	WaitConcurrency              // a model's or a provider's
	WaitThrottled                // the provider has answered 429
	WaitBackoff                  // after a failed attempt of its own
	WaitModelDown                // an open breaker
	WaitPause                    // an operator's
	WaitBudget                   // spent, or held for other attempts
	WaitWorkers                  // none has a free slot
	WaitDispatcher               // none was active
	WaitSpareCapacity            // a background job lets others go first
	WaitPolicy                   // one that no longer serves the job
)

var waitCauseNames = [...]string{
	"rpm", "tpm", "concurrency", "throttled", "backoff", "model_down", "pause", "budget", "workers", "dispatcher", "spare_capacity", "policy",
}

// NumWaitCauses is how many causes there are.
const NumWaitCauses = len(waitCauseNames)

// Names lists the causes. The list is never nil.
func (w WaitCauses) Names() []string {
	names := []string{}
	for bit, name := range waitCauseNames {
		if w&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}
