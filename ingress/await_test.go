package ingress

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/store"
)

func TestAWaitEndsByItsNoticeOrWithoutIt(t *testing.T) {
	for name, lose := range map[string]func(*Ingress, *finishWatch){
		"the recheck never comes": func(_ *Ingress, watch *finishWatch) { watch.recheck.Stop() },
		"the notice is lost":      func(in *Ingress, _ *finishWatch) { in.subs.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, ann := withoutTransport(t, shopPolicy)
			job := admit(t, in, ann, asyncHello(), "").Job
			watch, stop := in.watchFinish(job.ID)
			lose(in, watch)
			check(t, in.cancel(t.Context(), job, store.ResultOf(deleted)))
			if got, problem := in.await(t.Context(), watch, job, time.Minute, nil); problem != nil || got.Result == nil {
				t.Errorf("the wait ended with %+v and problem %+v", got, problem)
			}
			stop()
			if len(in.finishes.byName) != 0 {
				t.Error("the watch was left behind")
			}
		})
	}
}
