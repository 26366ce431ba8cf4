package chaos

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// A call is what the provider's own log says of one.
type call struct {
	message     string
	began, end  time.Time
	answered    bool
	inputTokens int // one for each 4 bytes
}

// calls returns the provider's log so far, in order of arrival.
func (s *system) calls() []*call {
	data, err := os.ReadFile(s.providerLog)
	if err != nil {
		s.t.Fatal(err)
	}
	for line := range bytes.Lines(data[s.logRead : bytes.LastIndexByte(data, '\n')+1]) {
		var entry simulator.LogEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			s.t.Fatal(err)
		}
		s.logRead += len(line)
		if entry.Event == "call" {
			c := &call{message: entry.Message, began: time.Unix(0, entry.Time)}
			s.logged, s.byNumber[entry.Number] = append(s.logged, c), c
		} else {
			c := s.byNumber[entry.Number]
			c.end, c.answered = time.Unix(0, entry.Time), entry.Outcome == simulator.Answered
			c.inputTokens = entry.InputTokens
		}
	}
	return s.logged
}

// spend returns each key's dollars, once no hold is left open.
func (s *system) spend() map[string]float64 {
	ingress := s.roles["ingress"][0]
	caller := ingress.Caller().With("Authorization", "Bearer open-secret")
	proc.Await(s.t, "every hold to be settled", func() bool {
		return caller.Get(s.t.Context(), "/v1/quota").Field(`budgets.#(scope=="system").held_usd`) == "0"
	})
	operator, err := admin.NewClient(ingress.AdminURL, "")
	if err != nil {
		s.t.Fatal(err)
	}
	usage, err := operator.Usage(s.t.Context(), []string{"key"}, "", "")
	if err != nil {
		s.t.Fatal(err)
	}
	dollars := map[string]float64{}
	for _, row := range usage.Rows {
		dollars[row.Key] += row.CostUSD
	}
	return dollars
}

// audit holds the callers' records against the provider's log.
type audit struct {
	t     *testing.T
	plan  plan
	jobs  []job
	lines []job // of batches
	calls []*call
}

func (a audit) arrivals() (times []time.Time) {
	for _, c := range a.calls {
		times = append(times, c.began)
	}
	return times
}

func (a audit) callsByMessage() map[string][]*call {
	calls := map[string][]*call{}
	for _, c := range a.calls {
		calls[c.message] = append(calls[c.message], c)
	}
	return calls
}

func (a audit) oneResultEach(finished []client.Job) {
	results, calls, succeeded := map[string][]client.Job{}, a.callsByMessage(), 0
	for _, result := range finished {
		results[result.ID] = append(results[result.ID], result)
	}
	if len(results) != len(a.jobs) {
		a.t.Errorf("%d jobs were accepted and %d have results", len(a.jobs), len(results))
	}
	for _, j := range a.jobs {
		switch now := results[j.id]; {
		case len(now) != 1:
			a.t.Errorf("%s has %d results", j.message, len(now))
		case !bytes.Equal(now[0].Result.Body, j.first.Result.Body):
			a.t.Errorf("the result of %s changed from %s to %s", j.message, j.first.Result.Body, now[0].Result.Body)
		case j.key == "capped" && j.first.Status == client.Cancelled:
		case j.first.Status != client.Succeeded:
			a.t.Errorf("%s is %s: %s", j.message, j.first.Status, j.first.Result.Body)
		case !slices.ContainsFunc(calls[j.message], func(c *call) bool { return c.answered }):
			a.t.Errorf("%s succeeded, but the provider never answered it", j.message)
		case slices.ContainsFunc(calls[j.message], func(c *call) bool { return c.answered && c.inputTokens < j.documentBytes/4 }):
			a.t.Errorf("%s reached the provider without all of its %d bytes", j.message, j.documentBytes)
		default:
			succeeded++
		}
	}
	a.t.Logf("%d jobs accepted: %d succeeded, and the rest were over their budget", len(a.jobs), succeeded)
}

// repeatsAreBounded blames each call that was made again on a fault that it was running at.
func (a audit) repeatsAreBounded(outages []outage) {
	repeats := make([]int, len(outages))
	for message, calls := range a.callsByMessage() {
		for _, c := range calls[:len(calls)-1] {
			blamed := -1
			for i, o := range outages {
				if o.mayLose(c) && (blamed < 0 || c.end.After(o.from)) {
					blamed = i
				}
			}
			if blamed < 0 {
				a.t.Errorf("%s was sent again, though its call at %s met no fault that could lose it", message, c.began.Format("15:04:05.000"))
				continue
			}
			repeats[blamed]++
		}
	}
	for i, n := range repeats {
		if n > concurrency {
			a.t.Errorf("%v repeated %d calls, though only %d can run at once", outages[i], n, concurrency)
		} else if n > 0 {
			a.t.Logf("%v repeated %d calls", outages[i], n)
		}
	}
}

// mayLose reports whether a call was running at an outage that could lose it.
func (o outage) mayLose(c *call) bool {
	// A call runs for a moment after the provider's answer, until that is stored,
	// and a grant can still reach a process for a moment after a fault has struck.
	const margin = 2 * time.Second
	return o.mayRepeat() && c.began.Before(o.to.Add(margin)) && c.end.After(o.from.Add(-margin))
}

// mayRepeat reports whether a fault can part a worker from the rest. No other may repeat a call.
func (f fault) mayRepeat() bool {
	switch f.target {
	case "ingress", "dispatcher", standby:
		return false
	case "worker":
		return f.action != term
	default:
		return true
	}
}

func (a audit) budgetHeld(recorded map[string]float64, outages []outage) {
	billed, atFaults, calls := map[string]float64{}, map[string]float64{}, a.callsByMessage()
	for _, j := range slices.Concat(a.jobs, a.lines) {
		for _, c := range calls[j.message] {
			if c.answered {
				billed[j.key]++
			}
			if c.answered && slices.ContainsFunc(outages, func(o outage) bool { return o.mayLose(c) }) {
				atFaults[j.key]++
			}
		}
	}
	for _, key := range keys {
		a.t.Logf("key %s: the provider billed $%v, and Sluice recorded $%v", key, billed[key], recorded[key])
		// A lost call is charged by estimate, from nothing up to its hold. Only those running at a fault can be lost.
		running := float64(concurrency * len(a.plan.faults))
		if recorded[key] < billed[key]-min(atFaults[key], running) {
			a.t.Errorf("key %s was billed more than Sluice recorded, beyond the $%v of its calls at faults", key, atFaults[key])
		}
		if recorded[key] > billed[key]+running {
			a.t.Errorf("key %s was charged for more than the faults explain", key)
		}
	}
	if budget := float64(a.plan.cappedBudget()); recorded["capped"] > budget || billed["capped"] == 0 {
		a.t.Errorf("key capped spent $%v of a budget of $%v", recorded["capped"], budget)
	}
}
