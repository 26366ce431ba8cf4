package roster

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

var start = time.Unix(1000, 0)

func id(n uint64) attempt.ID { return attempt.ID{Epoch: 1, N: n} }

// pool returns a roster whose workers, named a, b and so on, have so many slots. Their clocks read 0 at start.
func pool(slots ...int) *Roster {
	r := New()
	for i, n := range slots {
		r.Hear(start, attempt.Heartbeat{Worker: string(rune('a' + i)), Slots: n, Epoch: 1})
	}
	return r
}

func heartbeat(r *Roster, worker string, at time.Duration, running ...attempt.Running) (missing []*Attempt, unknown []attempt.Running) {
	return r.Hear(start.Add(at), attempt.Heartbeat{Worker: worker, Clock: at, Slots: 4, Epoch: 1, Running: running})
}

func TestAssignSharesBySlotsUntilAllAreTaken(t *testing.T) {
	r, given := pool(2, 6), map[string]int{}
	for n := range uint64(8) {
		given[r.Assign(start, id(n), fmt.Sprint(n), "").Worker]++
		if n == 3 && (given["a"] != 1 || given["b"] != 3) {
			t.Errorf("half the slots went %v, want 1 and 3", given)
		}
	}
	if a := r.Assign(start, id(9), "one too many", "a"); a != nil || r.Slots(start) != 8 {
		t.Errorf("a pool of %d slots took a ninth call: %v", r.Slots(start), a)
	}
}

func TestAssignPrefersTheWorkerThatHasTheBody(t *testing.T) {
	r := pool(4, 4)
	for n := range uint64(4) {
		if a := r.Assign(start, id(n), fmt.Sprint(n), "b"); a.Worker != "b" {
			t.Errorf("call %d went to %s", n, a.Worker)
		}
	}
}

func TestASilentWorkerGetsNoGrantsAndThenLosesItsOwn(t *testing.T) {
	r := pool(4)
	a := r.Assign(start, id(1), "job", "")
	heartbeat(r, "a", 0, attempt.Running{Attempt: a.ID, Job: "job", SentContent: true})
	if quiet := start.Add(quietAfter); r.Assign(quiet, id(2), "next", "") != nil || r.Slots(quiet) != 1 {
		t.Error("a quiet worker is granted more than it runs")
	}
	if lost := r.RemoveDead(start); len(lost) != 0 {
		t.Errorf("lost %v too soon", lost)
	}
	if lost := r.RemoveDead(start.Add(1)); len(lost) != 1 || !lost[0].SentContent || r.For("job") != nil {
		t.Errorf("lost %v, want the one attempt, which has spoken", lost)
	}
	if _, unknown := heartbeat(r, "a", time.Minute, attempt.Running{Attempt: a.ID, Job: "job"}); len(unknown) != 1 || r.End("job", a.ID) != nil {
		t.Error("a thawed worker's attempt counts again")
	}
}

func TestAnAttemptIsMissingEveryThreeHeartbeatsPastItsDeadline(t *testing.T) {
	r := pool(4)
	r.Assign(start, id(1), "waiting for its hold", "")
	sent := r.Assign(start, id(2), "sent", "")
	r.MarkSent(sent, start.Add(1500*time.Millisecond))
	for n, want := range []int{0, 0, 0, 0, 1, 0, 0, 1} {
		if missing, _ := heartbeat(r, "a", time.Duration(n)*time.Second); len(missing) != want || want == 1 && missing[0] != sent {
			t.Errorf("at second %d, %v are missing", n, missing)
		}
	}
}

func TestALateHeartbeatDoesNotMoveDeadlines(t *testing.T) {
	r := pool(4)
	r.Hear(start.Add(time.Second), attempt.Heartbeat{Worker: "a", Slots: 4, Clock: 100 * time.Millisecond})
	sendBy := r.MarkSent(r.Assign(start, id(1), "job", ""), start.Add(2*time.Second))
	if sendBy > 2*time.Second || sendBy < 2*time.Second-drift {
		t.Errorf("the deadline is %s on the worker's clock, want 2s or just before", sendBy)
	}
}

func TestANewTermLearnsFromTheWorkers(t *testing.T) {
	r, call := pool(4, 4), attempt.Running{Attempt: id(1), Job: "job"}
	r.Assign(start, call.Attempt, call.Job, "a")
	r.Reset()
	_, unknown := r.Hear(start, attempt.Heartbeat{Worker: "a", Epoch: 2, Running: []attempt.Running{call}})
	if len(unknown) != 1 || r.AllKnow(2) {
		t.Fatalf("%v are unknown, and b has yet to answer", unknown)
	}
	r.Adopt("a", call)
	r.Leave("a") // not while it has a call
	r.Leave("b")
	if !r.AllKnow(2) || !r.Attempts()[call.Attempt] || r.End("job", id(2)) != nil || r.End("job", call.Attempt) == nil {
		t.Error("the adopted call is not the one under way")
	}
}
