package issued

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/work"
)

func TestFind(t *testing.T) {
	conn, ctx := brokertest.Connect(t, brokertest.Start(t)), t.Context()
	open := func() *Records {
		records, err := Open(ctx, conn)
		if err != nil {
			t.Fatal(err)
		}
		return records
	}
	worker, ingress := open(), open()
	refs := []work.StateRef{{Kind: work.ResponseState, ID: "resp.> *"}, {Kind: work.EncryptedState, ID: "old"}}
	record := func(origin Origin) Origin {
		if err := worker.Record(ctx, origin, refs[:1]); err != nil {
			t.Fatal(err)
		}
		return origin
	}
	want := func(key string, origin Origin) {
		t.Helper()
		if got, err := ingress.Find(ctx, key, refs); err != nil || !slices.Equal(got, []Origin{origin, {}}) {
			t.Errorf("%s found %v (%v), want %v", key, got, err, origin)
		}
	}
	want("web", Origin{})
	webs := record(Origin{Provider: "a", Key: "web"})
	want("ops", webs)
	opss := record(Origin{Provider: "b", Key: "ops"}) // the same id, given twice
	want("web", webs)
	want("ops", opss)

	sent := conn.NATS.Stats().OutMsgs
	want("web", webs)
	if more := conn.NATS.Stats().OutMsgs - sent; more > 0 {
		t.Errorf("a repeated lookup sent %d messages", more)
	}
}
