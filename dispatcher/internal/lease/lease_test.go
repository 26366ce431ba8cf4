package lease

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
)

func open(t *testing.T, server *broker.Server, holder string) *Bucket {
	t.Helper()
	b, err := Open(t.Context(), brokertest.Connect(t, server), holder)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestALeaseLapsesBeforeAnotherBegins(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	first := open(t, server, "first").Acquire(t.Context())
	first.renew(t.Context())
	second := open(t, server, "second").Acquire(t.Context())
	if first.Valid() || first.Epoch != 1 || second.Epoch <= first.Epoch {
		t.Errorf("lease %d began while lease %d had valid=%t", second.Epoch, first.Epoch, first.Valid())
	}

	first.renew(t.Context())
	first.Release()
	entry, err := second.bucket.kv.Get(t.Context(), key)
	if first.Valid() || second.Valid() && (err != nil || string(entry.Value()) != "second") {
		t.Errorf("the old holder took the lease back or freed it: %v, %v", entry, err)
	}
}

func TestAKeptLeaseIsTakenOnlyAfterRelease(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	standby, held := open(t, server, "standby"), open(t, server, "active").Acquire(t.Context())
	ctx, cancel := context.WithTimeout(t.Context(), ttl+time.Second)
	defer cancel()
	kept := make(chan struct{})
	go func() {
		defer close(kept)
		held.Keep(ctx)
	}()
	taken := standby.Acquire(ctx)
	if taken != nil && held.Valid() {
		t.Error("two hold the lease")
	}
	<-kept
	held.Release()
	if taken == nil {
		if entry, err := standby.kv.Get(t.Context(), key); err == nil {
			t.Errorf("%s still has the lease", entry.Value())
		}
	}
}

func TestALeaseOutlivesARenewalWhoseAnswerWasLost(t *testing.T) {
	t.Parallel()
	held := open(t, brokertest.Start(t), "active").Acquire(t.Context())
	unheard, err := held.bucket.kv.Put(t.Context(), key, []byte("active"))
	if err != nil {
		t.Fatal(err)
	}
	for held.revision <= unheard && held.Valid() {
		held.renew(t.Context())
	}
	if held.revision <= unheard {
		t.Error("no later renewal got through")
	}
}

func TestKeepGivesUpWhenNATSIsGone(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	held := open(t, server, "active").Acquire(t.Context())
	server.Stop()
	held.Keep(t.Context())
	if held.Valid() {
		t.Error("Keep returned with the lease still valid")
	}
}
