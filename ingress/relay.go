package ingress

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/ingress/internal/mailbox"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// A silent job's record is looked at after firstLook, then ever less often: its reply may have been lost.
	firstLook   = 3 * time.Second
	longestLook = 15 * time.Second
	// replyGrace is how long a reply may trail the finished record.
	replyGrace = time.Second
	// endGrace covers an SDK that hangs up at the final event, just before the piece that ends the reply.
	endGrace = 100 * time.Millisecond
)

// waiter is a caller who waits for a job's reply.
type waiter struct {
	*exchange

	in       *Ingress
	job      *store.Record
	deadline time.Time // of the job's wait in the queue

	lookEvery time.Duration
	storeDown time.Time // since when the looks have failed
	finished  bool      // the last look found a finished record
}

// relay passes a job's reply to its caller, and cancels the job if the caller goes.
func (in *Ingress) relay(ctx context.Context, x *exchange, job *store.Record, box *mailbox.Box) *wire.Problem {
	w := &waiter{exchange: x, in: in, job: job, deadline: time.Now().Add(job.MaxWait), lookEvery: firstLook}
	heard, written := time.Now(), time.Now()
	lookAt := heard.Add(min(firstLook, job.MaxWait))
	timer := time.NewTimer(min(time.Until(lookAt), x.policy.Queue.Keepalive))
	defer timer.Stop()
	for {
		select {
		case <-box.Arrived():
			mail := box.Take()
			problem, err := x.deliver(mail)
			if mail.Last {
				return problem
			}
			if err != nil {
				return w.hangUp(ctx, box)
			}
			heard = time.Now()
			written = heard
		case now := <-timer.C:
			if !now.Before(lookAt) {
				if lookAt = heard.Add(firstLook); !w.spoke || !now.Before(lookAt) {
					again, problem := w.look(ctx)
					if again == 0 {
						return problem
					}
					lookAt = time.Now().Add(again)
				}
			}
			if now.Sub(written) >= x.policy.Queue.Keepalive {
				if written = now; job.Stream && x.fill() != nil {
					return w.hangUp(ctx, box)
				}
			}
			timer.Reset(min(time.Until(lookAt), x.policy.Queue.Keepalive-time.Since(written)))
		case <-ctx.Done():
			return w.hangUp(ctx, box)
		}
	}
}

// fill sends something that keeps proxies and SDKs from giving up on a silent stream.
func (x *exchange) fill() error {
	return x.keepAlive(x.dialect.KeepAlive(x.request.Get("User-Agent"), x.spoke))
}

// deliver sends what has arrived. It returns a problem that the caller has yet to be told of.
func (x *exchange) deliver(mail mailbox.Mail) (*wire.Problem, error) {
	head := mail.Head
	if !x.spoke {
		if head.Model != "" {
			x.header().Set("Sluice-Model", head.Model)
		}
		x.header().Set("Sluice-Attempts", strconv.Itoa(head.Attempts))
		x.header().Set("Sluice-Queue-Ms", strconv.FormatInt(head.Waited.Milliseconds(), 10))
	}
	switch {
	case head.Problem != nil:
		if len(mail.Data) > 0 {
			return head.Problem, x.stream(mail.Data, false)
		}
		return head.Problem, nil
	case head.Streamed:
		x.spoke = true
		return nil, x.stream(mail.Data, mail.Last)
	case !mail.Last:
		return nil, nil
	}
	if x.header().Set("Content-Type", jsonType); head.ContentType != "" {
		x.header().Set("Content-Type", head.ContentType)
	}
	if head.Status < http.StatusMultipleChoices {
		x.send(head.Status, mail.Data)
		return nil, nil
	}
	x.forbidRetry()
	x.fail(head.Status, mail.Data, func() sse.Event { return x.dialect.RefusalEvent(head.Status, mail.Data) })
	return nil, nil
}

// look checks on a silent job. It returns when to look again, or 0 if the wait is over.
func (w *waiter) look(ctx context.Context) (again time.Duration, problem *wire.Problem) {
	lookCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	job, err := w.in.cfg.Jobs.Get(lookCtx, w.job.ID)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return 0, answerLost()
	case err != nil && w.storeDown.IsZero():
		w.storeDown = time.Now()
		return time.Second, nil
	case err != nil && time.Since(w.storeDown) < storePatience:
		return time.Second, nil
	case err != nil:
		w.in.abandon(w.job)
		return 0, w.in.storeDown(err)
	case job.End != nil && !w.finished:
		w.finished = true
		return replyGrace, nil
	case job.End != nil && w.spoke && job.End.Problem == nil:
		return 0, answerLost()
	case job.End != nil:
		return 0, w.in.replay(ctx, w.exchange, job)
	}
	w.storeDown = time.Time{}
	w.lookEvery = min(2*w.lookEvery, longestLook)
	if left := time.Until(w.deadline); left > 0 {
		return min(w.lookEvery, left), nil
	}
	if w.in.room.hasDispatcher() { // which ends the wait, if the job is still queued
		return min(w.lookEvery, time.Since(w.deadline)+time.Second), nil
	}
	w.expire(ctx, job)
	return time.Second, nil
}

// expire ends a job that has outwaited max_wait with no dispatcher to do so, unless a worker has it.
func (w *waiter) expire(ctx context.Context, job *store.Record) {
	askCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if running, _ := wire.AskRunning.Ask(askCtx, w.in.cfg.Conn.NATS, job.ID); running || w.spoke {
		return
	}
	end := store.Ending(wire.Problemf(wire.QueueTimeout,
		"The job waited %s (max_wait) and no dispatcher is active. Try again, or send Prefer: respond-async to let it wait longer.",
		job.MaxWait).After(5 * time.Second))
	end.Waited = job.MaxWait
	storeCtx, cancel := w.in.storeContext(ctx, 0)
	defer cancel()
	// The result comes back as a reply, and a failure is tried again at the next look.
	_, _ = w.in.cfg.Jobs.Withdraw(storeCtx, job, end, nil, w.policy.Queue.KeepResults)
}

func answerLost() *wire.Problem {
	return wire.Problemf(wire.StoreUnavailable,
		"The job finished, but its answer was lost on the way here. Send it again; with an Idempotency-Key, answers are stored.").After(time.Second)
}

// replay answers from a finished record.
func (in *Ingress) replay(ctx context.Context, x *exchange, job *store.Record) *wire.Problem {
	mail := mailbox.Mail{Head: job.End.Head, Last: true}
	if job.End.Problem == nil {
		var problem *wire.Problem
		if !job.End.HasAnswer {
			return answerLost()
		}
		if mail.Data, problem = in.storedAnswer(ctx, job); problem != nil {
			return problem
		}
	}
	problem, _ := x.deliver(mail) // a caller who has gone needs nothing more
	return problem
}

func (w *waiter) hangUp(ctx context.Context, box *mailbox.Box) *wire.Problem {
	if !w.spoke || !endsSoon(box) {
		w.in.abandon(w.job)
	}
	return gone(ctx)
}

func endsSoon(box *mailbox.Box) bool {
	for grace := time.After(endGrace); ; {
		select {
		case <-box.Arrived():
			if box.Take().Last {
				return true
			}
		case <-grace:
			return false
		}
	}
}

// gone is what to say to a caller whose context has ended, in case they still listen.
func gone(ctx context.Context) *wire.Problem {
	if errors.Is(context.Cause(ctx), errShutdown) {
		return wire.Problemf(wire.StoreUnavailable, "This Sluice process is shutting down. Send the request again.").After(time.Second)
	}
	return hungUp
}
