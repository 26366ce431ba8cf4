package worker

import (
	"bytes"
	"net/http"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

// mostKeptStream bounds the copy of an idempotent stream that is stored for repeats.
const mostKeptStream = 64 << 20

// reply carries one attempt's answer to the caller and to the store.
type reply struct {
	*call

	head   work.AnswerHead
	writer *bus.ReplyWriter

	kept     []byte
	overflow bool
}

func (c *call) newReply() *reply {
	r := &reply{call: c, head: work.AnswerHead{Model: c.grant.Model, Attempts: c.grant.Number, Waited: c.grant.Waited}}
	firstSeq := 0
	if c.grant.Resume != nil {
		firstSeq = c.grant.Resume.NextSeq
		c.spoke.Store(true)
	}
	r.writer = c.cfg.Conn.Bus.NewReplyWriter(c.job.ReplyTo, c.job.ID, c.grant.Attempt, firstSeq)
	return r
}

// stream passes events on as the provider sends them.
func (r *reply) stream(events []byte) error {
	piece := bus.Piece{Data: bytes.Clone(events)} // the receiver may keep it
	if !r.head.Streamed {
		r.head.Status, r.head.Streamed = http.StatusOK, true
		r.spoke.Store(true)
		piece.Head = &r.head
	}
	if r.job.Kept() && !r.overflow {
		if r.kept = append(r.kept, events...); len(r.kept) > mostKeptStream {
			r.kept, r.overflow = nil, true
		}
	}
	r.publish(piece)
	return nil
}

func (r *reply) publish(piece bus.Piece) {
	if r.job.ReplyTo != "" {
		_ = r.writer.Send(piece) // ingress finds the gap
	}
}

// finish records the result and ends the reply.
func (r *reply) finish(result provider.Report, cost policy.Money) error {
	last, answer := bus.Piece{Last: true}, r.kept
	if !r.head.Streamed {
		r.head.Status, r.head.ContentType = result.Status, result.ContentType
		last.Head, last.Data, answer = &r.head, result.Body, result.Body
	}
	end := store.Result{AnswerHead: r.head, JobStatus: work.Succeeded, Cost: r.grant.Spent + cost, By: r.grant.Attempt.String()}
	if result.Verdict == attempt.Refused {
		end.JobStatus = work.Failed
	}
	// On a cluster a plain answer is stored too, for a caller whose node dies with the reply on it.
	end.HasAnswer = r.job.Kept() && !r.overflow || r.cfg.Conn.Replicas > 1 && !r.head.Streamed

	// Where others can fetch the result, the caller must get the one that was recorded. Elsewhere it need not wait.
	if !r.job.Kept() {
		r.publish(last)
	}
	won, err := r.cfg.Jobs.Finish(r.life, r.job, end, answer, r.policy().Queue.KeepResults)
	if r.job.Kept() && won {
		r.publish(last)
	}
	return err
}
