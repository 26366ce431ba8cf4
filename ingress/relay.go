package ingress

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/ingress/internal/replies"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/store"
)

// endGrace covers an SDK that hangs up at the final event, just before the piece that ends the reply.
const endGrace = 100 * time.Millisecond

// waiter is a caller who waits for a job's reply.
type waiter struct {
	in       *Ingress
	exchange *exchange
	job      *store.Record
	buffer   *replies.Buffer
	deadline time.Time // of the job's wait in the queue

	checkInterval time.Duration
	failingSince  time.Time // zero unless the last check failed
	finished      bool      // a check has found the finished record
}

// relay passes a job's reply to its caller, and cancels the job if the caller goes.
func (in *Ingress) relay(ctx context.Context, x *exchange, job *store.Record, buffer *replies.Buffer) *apierror.Problem {
	w := &waiter{exchange: x, in: in, job: job, buffer: buffer, deadline: time.Now().Add(job.MaxWait), checkInterval: firstCheck}
	silence := in.rechecks.newTimer(min(firstCheck, job.MaxWait))
	defer silence.Stop()
	keepaliveEvery := x.caller.Policy.Queue.Keepalive
	untilKeepalive := func() time.Duration { return together(time.Now(), keepaliveEvery, keepaliveEvery/16) }
	keepalive := time.NewTimer(untilKeepalive())
	defer keepalive.Stop()
	for {
		select {
		case <-buffer.Arrived():
			chunk := buffer.Take()
			problem, err := x.deliver(chunk)
			if chunk.Last {
				return problem
			}
			if err != nil {
				return w.hangUp(ctx)
			}
			silence.dueIn(firstCheck)
			keepalive.Reset(keepaliveEvery)
		case <-silence.C:
			if silence.waitsForTurn(w.maxCheckDelay()) {
				continue
			}
			again, problem := w.checkRecord(ctx)
			if again == 0 {
				return problem
			}
			silence.dueIn(again)
		case <-keepalive.C:
			if !job.Stream {
				continue
			}
			if err := x.keepAlive(); err != nil {
				return w.hangUp(ctx)
			}
			keepalive.Reset(untilKeepalive())
		case <-ctx.Done():
			return w.hangUp(ctx)
		}
	}
}

// hangUp cancels the job of a caller who has gone, unless its stream was about to end anyway.
func (w *waiter) hangUp(ctx context.Context) *apierror.Problem {
	if !w.exchange.streamStarted || !endsSoon(w.buffer) {
		w.in.abandon(w.job, w.buffer.Take().Head)
	}
	return whyEnded(ctx)
}

// endsSoon waits at most endGrace for the end of a reply, and discards what arrives.
func endsSoon(buffer *replies.Buffer) bool {
	for grace := time.After(endGrace); ; {
		select {
		case <-buffer.Arrived():
			if buffer.Take().Last {
				return true
			}
		case <-grace:
			return false
		}
	}
}

// whyEnded says why a caller's context has ended, in case the caller still listens.
func whyEnded(ctx context.Context) *apierror.Problem {
	if errors.Is(context.Cause(ctx), errShutdown) {
		return apierror.Newf(apierror.StoreUnavailable, "This Sluice process is shutting down. Send the request again.").After(time.Second)
	}
	return hungUp
}
