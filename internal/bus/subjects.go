package bus

import (
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// Prefix starts every subject that Sluice uses for itself. None of them is open to callers.
//
// Processes of two releases run side by side during an upgrade, so a subject keeps its spelling for ever,
// whatever its Go name.
const Prefix = "_SLUICE."

// Reports that are repeated for as long as their sender lives, with [Topic.PublishEvery].
// Each has a subject of its own, since released processes listen for each there.
const (
	// ProcessStatuses come from every process, whatever its roles.
	ProcessStatuses = Topic[status.Process](Prefix + "presence")
	// Heartbeats come from every worker.
	Heartbeats = Topic[attempt.Heartbeat](Prefix + "beat")
	// DispatcherStatuses come from the active dispatcher, for the dashboard and the standbys.
	DispatcherStatuses = Topic[status.Dispatcher](Prefix + "pulse")
	// QueueCounts come from the active dispatcher, for each ingress to enforce the queue's capacity.
	QueueCounts = Topic[status.QueueCounts](Prefix + "load")
	// RollCalls carry the active dispatcher's epoch. A worker answers a new one with a heartbeat at once.
	RollCalls = Topic[uint64](Prefix + "rollcall")
)

// Outcomes go from workers to the active dispatcher.
const Outcomes = LeaderTopic[attempt.Outcome](Prefix + "outcome")

// Withdrawals name jobs that were finished from outside any attempt, as by a cancellation.
//
// The dispatcher sees the same in the job stream, and sends to [Stops]. This earlier notice stays because
// it also stops the call while no dispatcher is active, and because released processes send and expect it.
const Withdrawals = Topic[string](Prefix + "withdrawn")

// LogFlushes ask every process to store the entries that it has for the request log.
const LogFlushes = Topic[struct{}](Prefix + "flushlog")

// Questions that the active dispatcher answers.
const (
	AskQueueCounts = Question[struct{}, status.QueueCounts](Prefix + "ask.load")
	AskJobProgress = Question[string, status.JobProgress](Prefix + "ask.place")
	AskBalances    = Question[work.Owner, budget.Balances](Prefix + "ask.accounts")
	AskCancel      = Question[status.Cancel, status.CancelProgress](Prefix + "ask.cancelling")
	// AskActivity says what an unfinished job is doing, for an operator.
	AskActivity = Question[string, status.Activity](Prefix + "ask.activity")
	// AskOutlook forecasts a batch, also between two of its jobs.
	AskOutlook = Question[status.BatchName, status.Outlook](Prefix + "ask.outlook")
	// AskQueued counts the queued jobs that a selector matches.
	AskQueued = Question[work.Selector, int](Prefix + "ask.queued")
	// AskUnfinished names a caller's async jobs that have not finished.
	AskUnfinished = Question[status.UnfinishedQuery, status.Unfinished](Prefix + "ask.unfinished")
	// AskUnconfirmedCancel is the first release's AskCancel. It answers how many jobs are cancelled, before that is stored.
	AskUnconfirmedCancel = Question[work.Selector, int](Prefix + "ask.cancel")
)

// Questions that workers answer.
const (
	// AskRunning is answered only by the worker that runs the job.
	AskRunning = Question[string, bool](Prefix + "ask.running")
	// AskListing lists the models of the providers, whose keys only workers hold.
	AskListing = Question[struct{}, []api.ListedModel](Prefix + "ask.listing")
	// AskModels is AskListing with names alone, which is all that a process of the first release asks and answers.
	AskModels = Question[struct{}, []string](Prefix + "ask.models")
)

// Grants is where a worker receives its grants.
func Grants(worker string) Inbox[attempt.Grant] {
	return Inbox[attempt.Grant](Prefix + "grant." + worker)
}

// Prefetches is where a worker hears of a large job that it is likely to be granted next.
func Prefetches(worker string) Inbox[string] { return Inbox[string](Prefix + "prefetch." + worker) }

// Stops is where a worker hears that an attempt is no longer wanted.
func Stops(worker string) Inbox[attempt.ID] {
	return Inbox[attempt.ID](Prefix + "stop." + worker)
}

// Finishes is where those who wait for a job's stored result hear that it is there.
func Finishes(job string) Topic[Finish] { return Topic[Finish](Prefix + "done." + job) }

// Finish names the lists of finished jobs that a job has joined, for those who wait on them.
type Finish struct {
	OwnerList string `json:"owner_list,omitempty"`
	KeyList   string `json:"key_list,omitempty"`
}

// replyPrefix starts the subjects on which one ingress receives its jobs' answers. A job's id completes it.
func replyPrefix(ingress string) string { return Prefix + "reply." + ingress + "." }
