package deploy

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/test/proc"
)

func TestCancelledJobsStayCancelledThroughACrash(t *testing.T) {
	t.Parallel()
	provider, env := keylessPolicy(t)
	s := proc.Serve(t, env)
	shop := caller(s, createKey(t, s, "shop"))
	sluice(t, at(s), "pause", "key", "shop")
	jobs := make([]string, 1500)
	var submitting errgroup.Group
	submitting.SetLimit(16)
	for i := range jobs {
		submitting.Go(func() error {
			reply := shop.Async().Post(t.Context(), proc.Chat("simulated", fmt.Sprint(i)))
			jobs[i] = reply.Field("id")
			if reply.Status != http.StatusAccepted {
				return fmt.Errorf("submit: %v", reply)
			}
			return nil
		})
	}
	check(t, submitting.Wait())

	reply := s.Operator().Do(t.Context(), http.MethodPost, "/admin/v1/pause", `{"key": "shop", "cancel": true}`)
	s.Restart()
	if reply.Field("cancelled") != fmt.Sprint(len(jobs)) {
		t.Errorf("got %v, want %d cancelled", reply, len(jobs))
	}
	sluice(t, at(s), "resume", "key", "shop")
	shop.Result(t, shop.Submit(t, proc.Chat("simulated", "the last in the queue")))
	if sent := provider.Stats().Received - 1; sent != 0 {
		t.Fatalf("%d cancelled jobs were sent", sent)
	}
	for i := 0; i < len(jobs); i += 100 {
		if job := shop.Result(t, jobs[i]); job.Status != "cancelled" {
			t.Errorf("job %d is %s", i, job.Status)
		}
	}
}
