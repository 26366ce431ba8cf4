package ingress

import (
	"strconv"
	"testing"
	"time"
)

func TestHangUpMayOvertakeItsCall(t *testing.T) {
	var h hangUps
	now := time.Now()
	h.hear(now, "early")
	for _, c := range []struct {
		id        string
		after     time.Duration
		cancelled bool
	}{{"early", time.Second, true}, {"other", time.Second, false}, {"early", hangUpMemory, false}} {
		ctx, done := h.watch(t.Context(), now.Add(c.after), c.id)
		if got := ctx.Err() != nil; got != c.cancelled {
			t.Errorf("call %q, %s after the hang-up: cancelled is %t", c.id, c.after, got)
		}
		done()
	}
}

func TestHangUpFindsTheLatestCallOfAnID(t *testing.T) {
	var h hangUps
	_, firstDone := h.watch(t.Context(), time.Now(), "id")
	second, secondDone := h.watch(t.Context(), time.Now(), "id")
	firstDone()
	if h.hear(time.Now(), "id"); second.Err() == nil {
		t.Error("the call goes on")
	}
	if secondDone(); len(h.calls) != 0 {
		t.Errorf("%d calls are still watched", len(h.calls))
	}
}

func TestStrayHangUpsAreBounded(t *testing.T) {
	var h hangUps
	for i := range 5 * mostHangUps {
		h.hear(time.Now(), strconv.Itoa(i))
	}
	if kept := len(h.young) + len(h.older); kept > 2*mostHangUps {
		t.Errorf("%d are kept", kept)
	}
}
