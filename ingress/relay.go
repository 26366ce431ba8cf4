package ingress

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/ingress/internal/mailbox"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/store"
)

// endGrace covers an SDK that hangs up at the final event, just before the piece that ends the reply.
const endGrace = 100 * time.Millisecond

// relay passes a job's reply to its caller, and cancels the job if the caller goes.
func (in *Ingress) relay(ctx context.Context, x *exchange, job *store.Record, box *mailbox.Box) *apierror.Problem {
	w := &waiter{exchange: x, in: in, job: job, box: box, deadline: time.Now().Add(job.MaxWait), lookEvery: firstLook}
	silence := time.NewTimer(min(firstLook, job.MaxWait))
	defer silence.Stop()
	keepalive := time.NewTicker(x.policy.Queue.Keepalive)
	defer keepalive.Stop()
	for {
		select {
		case <-box.Arrived():
			mail := box.Take()
			problem, err := x.deliver(mail)
			if mail.Last {
				return problem
			}
			if err != nil {
				return w.hangUp(ctx)
			}
			silence.Reset(firstLook)
			keepalive.Reset(x.policy.Queue.Keepalive)
		case <-silence.C:
			again, problem := w.look(ctx)
			if again == 0 {
				return problem
			}
			silence.Reset(again)
		case <-keepalive.C:
			if job.Stream && x.fill() != nil {
				return w.hangUp(ctx)
			}
		case <-ctx.Done():
			return w.hangUp(ctx)
		}
	}
}

// fill sends something that keeps proxies and SDKs from giving up on a silent stream.
func (x *exchange) fill() error {
	return x.keepAlive(x.dialect.KeepAlive(x.request.Get("User-Agent"), x.spoke))
}

// deliver sends what has arrived. It returns a problem that the caller has yet to be told of.
func (x *exchange) deliver(mail mailbox.Mail) (*apierror.Problem, error) {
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

// replay answers from a finished record.
func (in *Ingress) replay(ctx context.Context, x *exchange, job *store.Record) *apierror.Problem {
	mail := mailbox.Mail{Head: job.Result.AnswerHead, Last: true}
	if job.Result.Problem == nil {
		var problem *apierror.Problem
		if !job.Result.HasAnswer {
			return answerLost()
		}
		if mail.Data, problem = in.storedAnswer(ctx, x, job); problem != nil {
			return problem
		}
	}
	problem, _ := x.deliver(mail) // a caller who has gone needs nothing more
	return problem
}

func (w *waiter) hangUp(ctx context.Context) *apierror.Problem {
	if !w.spoke || !endsSoon(w.box) {
		w.in.abandon(w.job, w.box.Take().Head)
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
func gone(ctx context.Context) *apierror.Problem {
	if errors.Is(context.Cause(ctx), errShutdown) {
		return apierror.Newf(apierror.StoreUnavailable, "This Sluice process is shutting down. Send the request again.").After(time.Second)
	}
	return hungUp
}
