package bus_test

import (
	"testing"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/bus/bustest"
	"github.com/sluice/sluice/internal/work"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnInboxSkipsNATSOnlyWithinAProcess(t *testing.T) {
	nc := brokertest.Connect(t, brokertest.Start(t)).NATS
	here, natsOnly := bus.New(nc), bus.NewNATSOnly(nc)
	for _, c := range []struct {
		name         string
		from, to     *bus.Bus
		natsMessages uint64
	}{
		{"one-process", here, here, 0},
		{"two-processes", bus.New(nc), here, 1},
		{"nats-only", natsOnly, natsOnly, 1},
	} {
		inbox, sent := bus.Stops(c.name), attempt.ID{Epoch: 3, N: 7}
		received := bustest.Listen(t, c.to, inbox.Subscribe)
		before := nc.Stats().OutMsgs
		check(t, inbox.Send(c.from, sent))
		if got, published := received.Next(t), nc.Stats().OutMsgs-before; got != sent || published != c.natsMessages {
			t.Errorf("%s: got %v by %d NATS messages, want %v by %d", c.name, got, published, sent, c.natsMessages)
		}
	}
}

func TestAClosedInboxGetsNothing(t *testing.T) {
	b := brokertest.Connect(t, brokertest.Start(t)).Bus
	sub, err := bus.Stops("worker").Subscribe(b, func(attempt.ID) { t.Error("a message was delivered") })
	check(t, err)
	check(t, sub.Unsubscribe())
	check(t, bus.Stops("worker").Send(b, attempt.ID{}))
}

func TestLaterSendersDoNotOvertakePiecesInNATS(t *testing.T) {
	nc := brokertest.Connect(t, brokertest.Start(t)).NATS
	here, elsewhere := bus.New(nc), bus.New(nc)
	// The first piece holds the subscription up, so the second is still in NATS when the others are sent.
	release, arrived := make(chan struct{}), make(bustest.Feed[string], 4)
	_, err := here.SubscribeReplies("ingress", func(reply bus.Reply) {
		if string(reply.Piece.Data) == "a" {
			<-release
		}
		arrived <- string(reply.Piece.Data)
	})
	check(t, err)

	first := elsewhere.NewReplyWriter("ingress", "job", attempt.ID{Epoch: 1, N: 1}, 0)
	check(t, first.Send(bus.Piece{Data: []byte("a")}))
	check(t, first.Send(bus.Piece{Data: []byte("b")}))
	continued := here.NewReplyWriter("ingress", "job", attempt.ID{Epoch: 1, N: 2}, first.NextSeq())
	check(t, continued.Send(bus.Piece{Data: []byte("c")}))
	check(t, here.EndReply("ingress", "job", &work.AnswerHead{}, []byte("d")))
	close(release)

	if got := arrived.Next(t) + arrived.Next(t) + arrived.Next(t) + arrived.Next(t); got != "abcd" {
		t.Errorf("the pieces came as %q", got)
	}
}

func TestANewReplySkipsNATSWithinAProcess(t *testing.T) {
	conn := brokertest.Connect(t, brokertest.Start(t))
	replies := bustest.Replies(t, conn.Bus, "ingress")
	before := conn.NATS.Stats().OutMsgs
	w := conn.Bus.NewReplyWriter("ingress", "job", attempt.ID{Epoch: 1, N: 1}, 0)
	for seq := range 2 {
		check(t, w.Send(bus.Piece{}))
		if got := replies.Next(t); got.Job != "job" || got.Piece.Seq != seq || got.Piece.From.N != 1 {
			t.Errorf("piece %d came as %+v", seq, got)
		}
	}
	if published := conn.NATS.Stats().OutMsgs - before; published != 0 {
		t.Errorf("%d messages went through NATS", published)
	}
}

func TestALeaderTopicSkipsNATSOnlyWhileThisProcessLeads(t *testing.T) {
	nc := brokertest.Connect(t, brokertest.Start(t)).NATS
	here, led := bus.New(nc), make(bustest.Feed[attempt.Outcome], 4)
	published := bustest.Listen(t, bus.New(nc), bus.Outcomes.Subscribe)

	resign := bus.Outcomes.Lead(here, func(outcome attempt.Outcome) { led <- outcome })
	check(t, bus.Outcomes.Send(here, attempt.Outcome{Job: "during"}))
	resign()
	check(t, bus.Outcomes.Send(here, attempt.Outcome{Job: "after"}))
	if local, remote := led.Next(t).Job, published.Next(t).Job; local != "during" || remote != "after" {
		t.Errorf("the leader got %q and the others %q, want during and after", local, remote)
	}
}
