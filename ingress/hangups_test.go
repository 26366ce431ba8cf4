package ingress

import (
	"strconv"
	"testing"
	"time"
)

func TestHangUpMayOvertakeItsCall(t *testing.T) {
	h := newHangUps()
	now := time.Now()
	h.record(now, "early")
	for _, c := range []struct {
		id        string
		after     time.Duration
		cancelled bool
	}{{"early", time.Second, true}, {"other", time.Second, false}, {"early", earlyHangUpLifetime, false}} {
		ctx, done := h.watch(t.Context(), now.Add(c.after), c.id)
		if got := ctx.Err() != nil; got != c.cancelled {
			t.Errorf("call %q, %s after the hang-up: cancelled is %t", c.id, c.after, got)
		}
		done()
	}
}

func TestHangUpFindsTheLatestCallOfAnID(t *testing.T) {
	h := newHangUps()
	_, firstDone := h.watch(t.Context(), time.Now(), "id")
	second, secondDone := h.watch(t.Context(), time.Now(), "id")
	firstDone()
	h.record(time.Now(), "id")
	if second.Err() == nil {
		t.Error("the call goes on")
	}
	secondDone()
	if len(h.calls) != 0 {
		t.Errorf("%d calls are still watched", len(h.calls))
	}
}

func TestStrayHangUpsAreBounded(t *testing.T) {
	h := newHangUps()
	for i := range 5 * maxEarlyHangUps {
		h.record(time.Now(), strconv.Itoa(i))
	}
	if kept := h.early.Len(); kept > maxEarlyHangUps {
		t.Errorf("%d are kept", kept)
	}
}
