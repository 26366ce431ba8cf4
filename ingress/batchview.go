package ingress

import (
	"time"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/status"
)

// batchView is OpenAI's batch object. What does not apply yet is null, as there.
type batchView struct {
	ID               string            `json:"id"`
	Object           string            `json:"object"`
	Endpoint         string            `json:"endpoint"`
	Model            *string           `json:"model"`
	InputFileID      string            `json:"input_file_id"`
	CompletionWindow string            `json:"completion_window"`
	Status           batch.Status      `json:"status"`
	Errors           *faultList        `json:"errors"`
	OutputFileID     *string           `json:"output_file_id"`
	ErrorFileID      *string           `json:"error_file_id"`
	CreatedAt        int64             `json:"created_at"`
	InProgressAt     *int64            `json:"in_progress_at"`
	ExpiresAt        int64             `json:"expires_at"`
	FinalizingAt     *int64            `json:"finalizing_at"`
	CompletedAt      *int64            `json:"completed_at"`
	FailedAt         *int64            `json:"failed_at"`
	ExpiredAt        *int64            `json:"expired_at"`
	CancellingAt     *int64            `json:"cancelling_at"`
	CancelledAt      *int64            `json:"cancelled_at"`
	RequestCounts    requestCounts     `json:"request_counts"`
	Usage            batchUsage        `json:"usage"`
	Metadata         map[string]string `json:"metadata"`

	// The rest is Sluice's own, and is named as in a job.
	Cost           float64     `json:"cost_usd"`
	Deadline       int64       `json:"deadline"`
	ExpectedFinish int64       `json:"expected_finish,omitempty"`
	DeadlineAtRisk bool        `json:"deadline_at_risk,omitempty"`
	WaitingFor     status.Wait `json:"waiting_for,omitempty"`
	Stalled        string      `json:"stalled,omitempty"`
}

type faultList struct {
	Object string      `json:"object"`
	Data   []faultView `json:"data"`
}

type faultView struct {
	Code    string  `json:"code"`
	Message string  `json:"message"`
	Param   *string `json:"param"`
	Line    *int    `json:"line"`
}

type requestCounts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
}

type batchUsage struct {
	Input        int64 `json:"input_tokens"`
	Output       int64 `json:"output_tokens"`
	Total        int64 `json:"total_tokens"`
	InputDetails struct {
		Cached int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int64 `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

func viewBatch(b *batch.Batch) batchView {
	reached := func(s batch.Status) *int64 {
		if at, ok := b.Reached[s]; ok {
			return new(at.Unix())
		}
		return nil
	}
	p := b.Progress
	view := batchView{
		ID: b.ID, Object: "batch", Endpoint: b.Endpoint.Spec().Path, Model: nullIfZero(b.Model), InputFileID: b.Input.ID,
		CompletionWindow: b.Window, Status: b.Status, Metadata: b.Metadata,
		CreatedAt: b.Created.Unix(), ExpiresAt: b.Expires.Unix(), InProgressAt: reached(batch.InProgress), FinalizingAt: reached(batch.Finalizing),
		CompletedAt: reached(batch.Completed), FailedAt: reached(batch.Failed), ExpiredAt: reached(batch.Expired),
		CancellingAt: reached(batch.Cancelling), CancelledAt: reached(batch.Cancelled),
		RequestCounts: requestCounts{b.Total, p.Successes.Lines, p.Failures.Lines},
		Usage:         batchUsage{Input: p.Usage.Input, Output: p.Usage.Output, Total: p.Usage.Input + p.Usage.Output},
		Cost:          p.Cost.USD(), Deadline: b.Deadline.Unix(), Stalled: b.Stalled,
	}
	view.Usage.InputDetails.Cached, view.Usage.OutputDetails.Reasoning = p.Usage.Cached, p.Usage.Reasoning
	if b.Status.Ended() {
		view.OutputFileID, view.ErrorFileID = nullIfZero(p.Successes.FileID), nullIfZero(p.Failures.FileID)
	}
	if len(b.Faults) > 0 {
		view.Errors = &faultList{Object: "list"}
	}
	for _, fault := range b.Faults {
		view.Errors.Data = append(view.Errors.Data, faultView{Code: fault.Code, Message: fault.Message, Line: nullIfZero(fault.Line)})
	}
	return view
}

func (v *batchView) addForecast(outlook status.Outlook, now time.Time) {
	v.DeadlineAtRisk = outlook.AtRisk
	if outlook.FinishIn >= 0 {
		v.ExpectedFinish = now.Add(outlook.FinishIn).Round(time.Second).Unix()
	}
	// Under a rate the few lines in the queue pass through it, and their short waits say nothing of the batch's.
	if outlook.HeldTo != nil && (v.WaitingFor == "" || v.WaitingFor == status.WaitPace) {
		v.WaitingFor = status.WaitRate
	}
}

func nullIfZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
