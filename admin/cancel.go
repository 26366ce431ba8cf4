package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
)

const (
	cancelPollEvery  = 50 * time.Millisecond
	cancelAskTimeout = 5 * time.Second
)

var errNoDispatcher = errors.New("no dispatcher answered to cancel its queued jobs: try again once one is up")

// cancelQueued cancels the queued jobs that a question selects, and returns how many they were once every one is stored.
// A long queue takes longer than a request is given, so it gives up only after that much time with no progress.
func (s *Server) cancelQueued(ctx context.Context, question status.Cancel) (cancelled int, err error) {
	ctx = context.WithoutCancel(ctx)
	unstored := 0
	for progressed := time.Now(); time.Since(progressed) < requestTimeout; time.Sleep(cancelPollEvery) {
		asking, stop := context.WithTimeout(ctx, cancelAskTimeout)
		progress, err := bus.AskCancel.Ask(asking, s.cfg.Conn.Bus, question)
		stop()
		if errors.Is(err, nats.ErrNoResponders) && question.Epoch == 0 {
			break
		}
		if err != nil {
			continue
		}
		cancelled, question.Epoch = max(cancelled, progress.Cancelled), progress.Epoch
		if progress.Unstored == 0 {
			return cancelled, nil
		}
		if progress.Unstored != unstored {
			unstored, progressed = progress.Unstored, time.Now()
		}
	}
	if question.Epoch == 0 {
		return 0, errNoDispatcher
	}
	return 0, fmt.Errorf("%s could not be stored: check `sluice status`, and cancel again before you resume", human.Count(unstored, "cancellation"))
}
