package tick

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestTicksFallOnWholeMultiples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		midnight := time.Now()
		for _, c := range []struct{ work, want time.Duration }{
			{70 * time.Millisecond, 200 * time.Millisecond},
			{0, 400 * time.Millisecond},
			{450 * time.Millisecond, time.Second},
			{200*time.Millisecond - time.Microsecond, 1400 * time.Millisecond},
		} {
			time.Sleep(c.work)
			if ticked := Wait(t.Context(), 200*time.Millisecond); !ticked || time.Since(midnight) != c.want {
				t.Errorf("after %s of work: got %t at %s, want a tick at %s", c.work, ticked, time.Since(midnight), c.want)
			}
		}
		ended, end := context.WithCancel(t.Context())
		end()
		if Wait(ended, time.Second) {
			t.Error("a tick came after the context had ended")
		}
	})
}
