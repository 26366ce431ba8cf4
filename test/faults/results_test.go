package faults

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func wantStatus(t *testing.T, reply proc.Reply, status int) {
	t.Helper()
	if reply.Status != status {
		t.Errorf("got %v, want %d", reply, status)
	}
}

func TestOneKeysResultsRefuseOnlyItsKeptJobs(t *testing.T) {
	t.Parallel()
	_, url := nodetest.Provider(t, simulator.Config{Tokens: 1, TokenBytes: 50_000})
	r := &rig{t: t, copies: 1, policy: proc.PolicyFile(t, policyWith("",
		"queue: {max_bytes: 500KB}\nkeys: [{name: batch, key: batch-secret, tier: vip}, {name: shop, key: shop-secret}]"), url)}
	first := r.serve("ingress")
	r.nats = first.NATSURL
	as := func(s *proc.Sluice, key string) proc.Caller {
		return s.Caller().With("Authorization", "Bearer "+key+"-secret")
	}
	hoard := submit(t, as(first, "batch"), "small", 20) // whose answers come to twice max_bytes
	second := r.serve(everyRole)
	wantSuccess(t, as(first, "batch"), hoard)

	chat := proc.Chat("m", "more")
	check := func(sluice *proc.Sluice) {
		t.Helper()
		batch, shop := as(sluice, "batch"), as(sluice, "shop")
		for _, kept := range []proc.Caller{batch.Async(), batch.With("Idempotency-Key", "k")} {
			if reply := kept.Post(t.Context(), chat); reply.Field("error.code") != "queue_full" || !strings.Contains(reply.Field("error.message"), "/result") {
				t.Errorf("got %v, want queue_full and how to free room", reply)
			}
		}
		wantAnswer(t, batch.Post(t.Context(), chat))
		wantAnswer(t, shop.Post(t.Context(), chat))
		wantSuccess(t, shop, submit(t, shop, "other key", 1))
	}
	second.Restart() // so that it has measured the store
	check(second)
	first.Restart()
	check(first)

	batch := as(first, "batch")
	for _, id := range hoard[2:] {
		wantStatus(t, batch.Delete(t.Context(), "/v1/jobs/"+id+"/result"), http.StatusOK)
	}
	wantSuccess(t, batch, submit(t, as(second, "batch"), "room again", 1), hoard[:2])
	if listed := batch.Get(t.Context(), "/v1/jobs").Field("data.#"); listed != "3" {
		t.Errorf("%s jobs are listed, want 3", listed)
	}
}

func TestOnlyDeletingAResultRemovesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	sluice, ctx := r.serve(everyRole), t.Context()
	caller, chat := sluice.Caller().With("Idempotency-Key", "once"), proc.Chat("m", "held")
	id := caller.Submit(t, chat)
	overNATS := client.New(proc.JetStream(t, sluice.NATSURL).Conn())
	if refusal, ok := errors.AsType[*client.Error](overNATS.DeleteResult(ctx, id)); !ok || refusal.Code != "job_not_finished" {
		t.Errorf("deleting an unfinished job gave %v", refusal)
	}
	r.release()
	wantSuccess(t, caller, []string{id})
	wantStatus(t, caller.Delete(ctx, "/v1/jobs/"+id), http.StatusOK) // a cancellation that is too late
	wantStatus(t, caller.With("X-User-Id", "other").Delete(ctx, "/v1/jobs/"+id+"/result"), http.StatusNotFound)
	wantSuccess(t, caller, []string{id})

	must(t, overNATS.DeleteResult(ctx, id))
	sluice.Restart()
	wantStatus(t, caller.Delete(ctx, "/v1/jobs/"+id+"/result"), http.StatusOK)
	wantStatus(t, caller.Get(ctx, "/v1/jobs/"+id), http.StatusNotFound)
	wantStatus(t, caller.Post(ctx, chat), http.StatusUnprocessableEntity)
	r.wantCalls("held", 1)
}

// The archive's results are old, and were stored to last for fifty years.
func TestLowerKeepResultsRemovesStoredResults(t *testing.T) {
	t.Parallel()
	dir, m := unpack(t, "testdata/format1.zip")
	env := newRig(t, "", "queue: {keep_results: 5m}").env(everyRole)
	env["SLUICE_DATA_DIR"] = dir
	sluice := proc.Serve(t, env)
	as := func(user string) proc.Caller {
		return sluice.Caller().With("Authorization", "Bearer "+m.Secret).With("X-User-Id", user)
	}
	young := submit(t, as("ann"), "young", 1)
	for id, user := range map[string]string{m.Finished: "ann", m.Cancelled: pausedUser.User} {
		proc.Await(t, "an old result to go", func() bool { return as(user).Get(t.Context(), "/v1/jobs/"+id).Status == http.StatusNotFound })
	}
	wantSuccess(t, as("ann"), young)
	wantStatus(t, as(pausedUser.User).Get(t.Context(), "/v1/jobs/"+m.Queued[0]), http.StatusOK)
	if list := as("ann").Get(t.Context(), "/v1/jobs"); list.Field("data.#.id") != fmt.Sprintf("[%q]", young[0]) {
		t.Errorf("the list is %v", list)
	}
}
