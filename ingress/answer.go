package ingress

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/ingress/internal/replies"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/store"
)

// keepAlive sends something that keeps proxies and SDKs from giving up on a silent stream.
func (x *exchange) keepAlive() error {
	return x.transport.keepAlive(x.dialect.KeepAlive(x.requestHeader.Get("User-Agent"), x.streamStarted))
}

// deliver sends a chunk of a reply. It returns the problem that ended the job, if the caller
// has yet to be told of it, and an error if the caller could not be written to.
func (x *exchange) deliver(chunk replies.Chunk) (*apierror.Problem, error) {
	head := chunk.Head
	if !x.streamStarted {
		if head.Model != "" {
			x.transport.header().Set("Sluice-Model", head.Model)
		}
		if head.RequestID != "" {
			x.setRequestID(head.RequestID)
		}
		if head.Provider != "" {
			x.transport.header().Set("Sluice-Provider", head.Provider)
		}
		if head.LeftOut != "" {
			x.transport.header().Set("Sluice-Left-Out", head.LeftOut)
		}
		if !head.Streamed {
			x.transport.header().Set("Sluice-Cost-Usd", strconv.FormatFloat(head.Cost.USD(), 'f', -1, 64))
		}
		x.transport.header().Set("Sluice-Attempts", strconv.Itoa(head.Attempts))
		x.transport.header().Set("Sluice-Queue-Ms", strconv.FormatInt(head.Waited.Milliseconds(), 10))
	}
	switch {
	case head.Problem != nil:
		if len(chunk.Data) > 0 {
			return head.Problem, x.transport.stream(chunk.Data, false)
		}
		return head.Problem, nil
	case head.Streamed:
		x.streamStarted = true
		return nil, x.transport.stream(chunk.Data, chunk.Last)
	case !chunk.Last:
		return nil, nil
	}
	x.transport.header().Set("Content-Type", cmp.Or(head.ContentType, jsonType))
	if head.Status < http.StatusMultipleChoices {
		x.transport.send(head.Status, chunk.Data)
		return nil, nil
	}
	x.forbidRetry()
	if x.wantsStream && dialect.NeedsEvent(x.endpoint, chunk.Data) {
		_ = x.transport.keepAlive(nil) // which opens the stream; a caller who has gone needs nothing more
	}
	x.transport.fail(head.Status, chunk.Data, func() sse.Event { return x.dialect.RefusalEvent(head.Status, chunk.Data) })
	return nil, nil
}

// replay answers from a finished record.
func (in *Ingress) replay(ctx context.Context, x *exchange, job *store.Record) *apierror.Problem {
	chunk := replies.Chunk{Head: job.Result.AnswerHead, Last: true}
	if job.Result.Problem == nil {
		if !job.Result.HasAnswer {
			return answerLost()
		}
		body, problem := in.storedAnswer(ctx, x, job)
		if problem != nil {
			return problem
		}
		chunk.Data = body
	}
	problem, _ := x.deliver(chunk) // a caller who has gone needs nothing more
	return problem
}

func answerLost() *apierror.Problem {
	return apierror.Newf(apierror.StoreUnavailable,
		"The job finished, but its answer was lost on the way here. Send it again; with an Idempotency-Key, answers are stored.").After(time.Second)
}
