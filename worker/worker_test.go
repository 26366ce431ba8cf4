package worker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/bus/bustest"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
)

func TestAGrantIsAnsweredStoredAndReported(t *testing.T) {
	f := start(t)
	grant, _ := f.startCall(t)
	heartbeat := f.heartbeats.Until(t, func(h attempt.Heartbeat) bool { return len(h.Running) > 0 })
	equal(t, "running", heartbeat.Running[0], attempt.Running{Attempt: grant.Attempt, Job: grant.Job})

	f.answer()
	f.wantOutcome(t, grant, attempt.Answered)
	if piece := f.replies.Next(t).Piece; !piece.Last || !strings.Contains(string(piece.Data), f.provider.Text()) {
		t.Errorf("the caller got %s", piece.Data)
	}
	if result := f.result(t, grant.Job); result == nil || result.JobStatus != work.Succeeded || result.By != grant.Attempt.String() {
		t.Errorf("the stored result is %+v", result)
	}
}

func TestAStaleGrantIsGivenBack(t *testing.T) {
	f := start(t)
	f.answer()
	grant := f.newGrant(t, 1)
	grant.SendBy = time.Nanosecond
	f.send(t, grant)
	f.wantOutcome(t, grant, attempt.Returned)
	equal(t, "calls", len(f.calls), 0)
	equal(t, "result", f.result(t, grant.Job), nil)
}

func TestAnEarlierDispatchersGrantIsGivenBack(t *testing.T) {
	f := start(t)
	f.answer()
	check(t, bus.RollCalls.Publish(f.bus, 5))
	f.heartbeats.Until(t, func(h attempt.Heartbeat) bool { return h.Epoch == 5 })

	earlier, current := f.newGrant(t, 4), f.newGrant(t, 5)
	f.send(t, earlier)
	f.wantOutcome(t, earlier, attempt.Returned)
	f.send(t, current)
	f.wantOutcome(t, current, attempt.Answered)
	equal(t, "calls", len(f.calls), 1)
}

func TestAFinishedJobIsNotSent(t *testing.T) {
	f := start(t)
	f.answer()
	grant, _ := f.startCall(t)
	f.wantOutcome(t, grant, attempt.Answered)
	grant.Attempt.N++
	f.send(t, grant)
	f.wantOutcome(t, grant, attempt.Stopped)
	equal(t, "further calls", len(f.calls), 0)
}

func TestStoppingHangsUpOnOneCall(t *testing.T) {
	for name, stop := range map[string]func(*bus.Bus, attempt.Grant) error{
		"by the dispatcher": func(b *bus.Bus, grant attempt.Grant) error { return bus.Stops("w").Send(b, grant.Attempt) },
		"by a withdrawal":   func(b *bus.Bus, grant attempt.Grant) error { return bus.Withdrawals.Publish(b, grant.Job) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			unwanted, call := f.startCall(t)
			other, _ := f.startCall(t)
			check(t, stop(f.bus, unwanted))
			f.wantOutcome(t, unwanted, attempt.Stopped)
			select {
			case <-call.Done():
			case <-time.After(bustest.WaitTimeout):
				t.Error("the provider is still working on the call")
			}
			f.answer()
			f.wantOutcome(t, other, attempt.Answered)
		})
	}
}

func TestDrainFinishesCallsAndTakesNoMore(t *testing.T) {
	f := start(t)
	running, _ := f.startCall(t)
	background(t, f.worker.Drain)
	f.heartbeats.Until(t, func(h attempt.Heartbeat) bool { return h.Slots == 0 })

	late := f.newGrant(t, 1)
	f.send(t, late)
	f.wantOutcome(t, late, attempt.Returned)
	f.answer()
	f.wantOutcome(t, running, attempt.Answered)
}

func TestADrainOutOfTimeLeavesTheJobForAnotherWorker(t *testing.T) {
	f := start(t)
	grant, _ := f.startCall(t)
	over, cancel := context.WithCancel(t.Context())
	cancel()
	f.worker.Drain(over)
	f.wantOutcome(t, grant, attempt.Interrupted)
	equal(t, "result", f.result(t, grant.Job), nil)
}

func TestAHoldIsSettled(t *testing.T) {
	for _, c := range []struct {
		verdict attempt.Verdict
		sendBy  time.Duration
		spent   string
	}{
		{attempt.Answered, time.Hour, "0.000120"}, // 100 tokens at $1 a million, and 10 at $2
		{attempt.Returned, time.Nanosecond, "0.000000"},
	} {
		t.Run(string(c.verdict), func(t *testing.T) {
			f := start(t)
			f.answer()
			settled := make(bustest.Feed[work.Owner], 16)
			follower := f.spend.Follow(f.policy, func(o work.Owner) { settled <- o })
			background(t, func(ctx context.Context) { _ = follower.Run(ctx) }) // it ends with the test

			grant, today := f.newGrant(t, 1), time.Now()
			grant.Hold, grant.SendBy = 1_000_000, c.sendBy
			<-f.spend.Write(spend.Entry{Kind: spend.Hold, Attempt: grant.Attempt, Owner: owner, Model: "chat", At: today, Amount: grant.Hold})
			f.send(t, grant)
			f.wantOutcome(t, grant, c.verdict)

			equal(t, "whose hold was settled", settled.Next(t), owner)
			balance := follower.Balances(today, owner).User
			equal(t, "held", balance.Held, 0)
			equal(t, "dollars spent", fmt.Sprintf("%f", balance.Spent.USD()), c.spent)
		})
	}
}
