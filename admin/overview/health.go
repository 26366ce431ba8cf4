package overview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// poorSuccess is the success rate below which a model is worth a warning, even with its breaker closed.
const poorSuccess = 0.9

// healthFindings says what is down: the worst of it, and then the rest.
// A process that has only just started has not yet heard everyone, and draws no conclusion from silence.
func healthFindings(s Status, local Local, queueFull float64, justStarted bool) (worst Finding, rest []Finding) {
	stored := storeTrouble(local)
	if !local.Connected && local.StoreError != nil {
		return stored[0], stored[1:]
	}
	if !local.Connected {
		return Finding{Level: Critical, Title: "NATS is out of reach",
			Detail: "This process cannot see the others or store a job. It keeps trying to reconnect."}, stored
	}
	missing := missingRoles(s)
	if justStarted && len(missing) > 0 {
		return Finding{Level: Unknown, Title: "Listening…", Detail: "This process has only just started."}, stored
	}
	found := slices.Concat(stored, missing, modelTrouble(s.Models), parkedJobs(s.Parked), fullQueue(queueFull), processTrouble(s.Processes))
	if len(found) == 0 {
		return Finding{Level: OK, Title: "Nothing is down", Detail: "No model is failing, and every process is heard."}, []Finding{}
	}
	all := slices.Concat(atLevel(found, Critical), atLevel(found, Warning))
	return all[0], all[1:]
}

func atLevel(found []Finding, level Level) []Finding {
	return slices.DeleteFunc(slices.Clone(found), func(f Finding) bool { return f.Level != level })
}

func storeTrouble(local Local) []Finding {
	found := []Finding{}
	if local.StoreError != nil {
		found = append(found, Finding{Level: Critical, Title: "No job can be stored",
			Detail: "Callers get 503, because " + human.Truncate(local.StoreError.Error(), 400) + "."})
	}
	for _, loss := range slices.Backward(local.Losses) {
		found = append(found, Finding{Level: Critical, Title: "The store has lost " + loss.What,
			Detail: sentences(loss.Text, "Found at "+loss.Found.Format(time.RFC3339)+".", "`sluice dismiss` ends this notice.")})
	}
	return found
}

func fullQueue(refusedEachSecond float64) []Finding {
	if refusedEachSecond == 0 {
		return nil
	}
	return []Finding{{Level: Warning, Title: "Calls are refused for want of room",
		Detail: "Each second " + human.Rate(refusedEachSecond) + " get queue_full. The queue, a key’s part of it or an ingress is at its limit."}}
}

func missingRoles(s Status) (found []Finding) {
	runs := func(role string) bool {
		return slices.ContainsFunc(s.Processes, func(p Process) bool { return p.State == Up && slices.Contains(p.Roles, role) })
	}
	if s.Queue == nil {
		found = append(found, Finding{Level: Critical, Title: "No dispatcher is heard",
			Detail: "Jobs are stored, but none leaves. A standby takes over within seconds; if there is none, start a process with the dispatcher role."})
	}
	if !runs("worker") {
		found = append(found, Finding{Level: Critical, Title: "No worker is heard",
			Detail: "Jobs wait until a process with the worker role is started."})
	}
	if !runs("ingress") {
		found = append(found, Finding{Level: Critical, Title: "No ingress is heard",
			Detail: "Callers have nothing to connect to until a process with the ingress role is started."})
	}
	return found
}

func ownerNames(owners []work.Owner) string {
	var names []string
	for _, owner := range owners {
		switch {
		case owner.User != "":
			names = append(names, "user "+human.Quote(owner.User))
		case owner.Key != "":
			names = append(names, "key "+human.Quote(owner.Key))
		default:
			names = append(names, "callers with no key")
		}
	}
	return strings.Join(names, " and ")
}

func modelTrouble(models []Model) (found []Finding) {
	for _, m := range models {
		// While a pool can serve, its members' findings say all that there is to say.
		whole, troubled := trouble("Model "+human.Quote(m.Name), m.Condition, "fall back or wait")
		if troubled && (m.Members == nil || m.Breaker != status.Closed || m.ThrottledFor > 0 || m.SilentFor > 0) {
			found = append(found, whole)
		} else {
			found = append(found, memberTrouble(m)...)
		}
	}
	return found
}

// trouble says what is wrong with a model or a member, if anything is. Meanwhile is what its jobs do while it is down.
func trouble(name string, c Condition, meanwhile string) (_ Finding, troubled bool) {
	lastError := ""
	if c.LastError != "" {
		lastError = "Last error: " + human.Truncate(c.LastError, 160)
	}
	switch {
	case c.Breaker == status.Open && len(c.OpenOnlyFor) > 0:
		return Finding{Level: Critical, Title: name + " is down",
			Detail: sentences("So far only "+ownerNames(c.OpenOnlyFor)+" saw it fail. Their jobs "+meanwhile+"; others still try it.", lastError)}, true
	case c.Breaker == status.Open:
		return Finding{Level: Critical, Title: name + " is down",
			Detail: sentences("Its breaker is open for another "+human.Seconds(c.OpenFor)+", so its jobs "+meanwhile+".", lastError)}, true
	case c.Breaker == status.HalfOpen:
		return Finding{Level: Warning, Title: name + " was down, and is on trial",
			Detail: sentences("Its breaker lets a few calls through to see whether it is back.", lastError)}, true
	case c.SilentFor > 0:
		return Finding{Level: Warning, Title: name + " has gone silent",
			Detail: "Its provider has said nothing for " + human.Seconds(c.SilentFor) + ", with " + human.Count(c.Unanswered, "call") +
				" unanswered. It stays in use until calls time out, or you pause it."}, true
	case c.ThrottledFor > 0:
		return Finding{Level: Warning, Title: name + " is throttled",
			Detail: "Its provider asks to wait for another " + human.Seconds(c.ThrottledFor) + "."}, true
	case c.SuccessRate != nil && *c.SuccessRate < poorSuccess:
		return Finding{Level: Warning, Title: name + " failed " + human.Percent(1-*c.SuccessRate) + " of its recent calls",
			Detail: sentences("It is still in use, and failed calls are retried or fall back.", lastError)}, true
	}
	return Finding{}, false
}

func processTrouble(processes []Process) (found []Finding) {
	for _, p := range processes {
		name := fmt.Sprintf("Process %d on %s", p.PID, human.Escape(p.Host))
		switch {
		case p.State == Silent:
			found = append(found, Finding{Level: Warning, Title: name + " has gone silent",
				Detail: "It ran " + human.Escape(strings.Join(p.Roles, ", ")) + ", and did not shut down in order: it was killed, froze or lost NATS."})
		case p.PolicyError != "":
			found = append(found, Finding{Level: Warning, Title: name + " refused its policy file",
				Detail: "The old policy stays in force. " + human.Truncate(strings.Join(strings.Fields(p.PolicyError), " "), 400)})
		case p.PolicyDiffers:
			found = append(found, Finding{Level: Warning, Title: name + " has a different policy",
				Detail: "Give every process the same policy file."})
		}
	}
	return found
}
