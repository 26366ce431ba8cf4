package worker

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

// maxKeptStream bounds the copy of an idempotent stream that is stored for repeats.
const maxKeptStream = 64 << 20

// reply carries one attempt's answer to the caller and to the store.
type reply struct {
	attempt *runningAttempt
	call    *provider.Call
	head    work.AnswerHead
	writer  *bus.ReplyWriter

	state       dialect.StateWatcher
	storeIsSlow bool // recordIssued has waited in vain once

	kept     []byte // a copy of the stream, if its job is one whose answer is stored
	overflow bool   // the stream outgrew maxKeptStream, and no copy is stored
}

func (a *runningAttempt) newReply(call *provider.Call) *reply {
	r := &reply{attempt: a, call: call, head: work.AnswerHead{Model: a.grant.Model, Provider: a.target.Provider.Name, Attempts: a.grant.Number, Waited: a.grant.Waited}}
	r.head.LeftOut = strings.Join(call.LeftOut(), ", ")
	if !call.Translated() { // the ids that a translation makes up name nothing at the provider
		r.state = dialect.WatchState(a.job.Endpoint, a.job.StoresAnswer)
	}
	firstSeq := 0
	if a.grant.Resume != nil {
		firstSeq = a.grant.Resume.NextSeq
		a.sentContent.Store(true)
	}
	r.writer = a.worker.cfg.Conn.Bus.NewReplyWriter(a.job.ReplyTo, a.job.ID, a.grant.Attempt, firstSeq)
	return r
}

// stream passes events on as the provider sends them.
func (r *reply) stream(ctx context.Context, events []byte) error {
	r.recordIssued(r.state.InEvents(events))
	piece := bus.Piece{Data: bytes.Clone(events)} // the receiver may keep it
	if !r.head.Streamed {
		r.head.Status, r.head.Streamed, r.head.RequestID = http.StatusOK, true, r.call.RequestID()
		r.attempt.sentContent.Store(true)
		piece.Head = &r.head
	}
	if r.attempt.job.Kept() && !r.overflow {
		if err := r.attempt.answerMemory.Grow(ctx, len(events)); err != nil {
			return err
		}
		r.kept = append(r.kept, events...)
		if len(r.kept) > maxKeptStream {
			r.kept, r.overflow = nil, true
		}
	}
	r.publish(piece)
	return nil
}

func (r *reply) publish(piece bus.Piece) {
	if r.attempt.job.ReplyTo != "" {
		_ = r.writer.Send(piece) // ingress finds the gap
	}
}

// finish records the result and ends the reply.
func (r *reply) finish(response provider.Report, cost policy.Money) error {
	w, job, grant := r.attempt.worker, r.attempt.job, r.attempt.grant
	last, answer := bus.Piece{Last: true}, r.kept
	if !r.head.Streamed {
		r.recordIssued(r.state.InAnswer(response.Body))
		r.head.Status, r.head.ContentType, r.head.RequestID = response.Status, response.ContentType, r.call.RequestID()
		r.head.Cost = grant.Spent + cost
		last.Head, last.Data, answer = &r.head, response.Body, response.Body
	}
	result := store.Result{AnswerHead: r.head, JobStatus: work.Succeeded, By: grant.Attempt.String(), Step: r.attempt.step}
	result.Cost = grant.Spent + cost
	if response.Verdict == attempt.Refused {
		result.JobStatus = work.Failed
	}
	// On a cluster a plain answer is stored too, for a caller whose node dies with the reply on it.
	result.HasAnswer = job.Kept() && !r.overflow || w.cfg.Conn.Replicas > 1 && !r.head.Streamed

	// Where others can fetch the result, the caller must get the one that was recorded. Elsewhere it need not wait.
	if !job.Kept() {
		r.publish(last)
	}
	won, err := w.cfg.Jobs.Finish(w.life, job, result, answer, w.policy().Queue.KeepResults)
	r.attempt.endedJob = won
	if job.Kept() && won {
		r.publish(last)
	}
	if !won && err == nil {
		r.attempt.addCostToResult(cost)
	}
	return err
}
