package batch

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const batchPrefix = "batch_"

// Status is how far a batch has come, in OpenAI's words.
type Status string

// The statuses. The last four are final.
const (
	Validating Status = "validating"
	InProgress Status = "in_progress"
	Finalizing Status = "finalizing"
	Cancelling Status = "cancelling"
	Completed  Status = "completed"
	Failed     Status = "failed"
	Expired    Status = "expired"
	Cancelled  Status = "cancelled"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s == Completed || s == Failed || s == Expired || s == Cancelled }

// Batch is the record of a batch: what was asked for, and how far that has come.
type Batch struct {
	Owner

	ID       string       `json:"id"`
	Endpoint api.Endpoint `json:"endpoint"`
	Input    File         `json:"input"` // as it was when the batch was made
	// User, Tier and Forward are from the headers of the call that made the batch, and hold for every line.
	User     string            `json:"user,omitempty"`
	Tier     string            `json:"tier,omitempty"`
	Forward  []store.Header    `json:"forward,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Digest tells a repeat of that call from another one under the same idempotency key.
	Digest     string        `json:"digest"`
	Created    time.Time     `json:"created"`
	Window     string        `json:"window"` // as the caller wrote it
	Deadline   time.Time     `json:"deadline"`
	Expires    time.Time     `json:"expires"`
	KeepOutput time.Duration `json:"keep_output"`

	Status Status `json:"status"`
	// Reached has the time at which the batch came to each status after the first.
	Reached map[Status]time.Time `json:"reached,omitempty"`
	// Total and Model are known once the file has been checked. Model stays empty if the lines name several.
	Total  int     `json:"total,omitempty"`
	Model  string  `json:"model,omitempty"`
	Faults []Fault `json:"faults,omitempty"` // why it failed
	// LastQueued is the job of a line that is in the queue. What it waits for, the batch does.
	LastQueued string `json:"last_queued,omitempty"`
	// Stalled says why lines cannot enter the queue, if none is in it.
	Stalled  string   `json:"stalled,omitempty"`
	Progress Progress `json:"progress"`

	// Runner is the process that runs the batch. Claim is new each time that one takes it up, and only its holder may record progress.
	Runner string `json:"runner,omitempty"`
	Claim  string `json:"claim,omitempty"`
	// Closed says that the batch has ended, its end has been announced, and nothing is left to do.
	Closed bool `json:"closed,omitempty"`
}

// A Fault is a reason why a batch's file was refused.
type Fault struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"` // 0 if it is not about one line
}

// Progress says which lines have ended, and where their results are. The two are stored together, so each line ends once.
// Lines are counted here from 0, without the blank ones.
type Progress struct {
	// Every line before Next has ended, except those in Open.
	Next int   `json:"next,omitempty"`
	Open []int `json:"open,omitempty"`
	// Copied are the lines that ended last. Their jobs' results may be still to delete.
	Copied []int `json:"copied,omitempty"`

	Successes Results `json:"successes"`
	Failures  Results `json:"failures"`
	// Unsent counts the failures that are only for the batch's having been cancelled, or having expired.
	Unsent int          `json:"unsent,omitempty"`
	Usage  work.Usage   `json:"usage"`
	Cost   policy.Money `json:"cost,omitempty"`
}

// Ended returns how many lines have ended.
func (p Progress) Ended() int { return p.Successes.Lines + p.Failures.Lines }

// Results are the lines of the output file, or of the error file.
type Results struct {
	Lines   int     `json:"lines,omitempty"`
	Content Content `json:"content"`
	// FileID is set once the last line has ended, unless there are none. The file exists by the time that the batch has ended.
	FileID string `json:"file_id,omitempty"`
}

// NewID returns a new batch's id. With an idempotency key, every repeat gets the same.
func NewID(owner Owner, idempotencyKey string) string {
	if idempotencyKey == "" {
		return batchPrefix + randomText(idLength)
	}
	return batchPrefix + owner.hash(idempotencyKey)
}

// JobID returns the id of a line's job. No key's name has a control character, so no caller's idempotency key leads to it.
func (b *Batch) JobID(line int) string {
	return store.IdempotentID(work.Owner{Key: "\x00", User: b.ID}, fmt.Sprint(b.Created.UnixMicro(), ".", line))
}

// Reach gives the batch a status, unless it has had that one.
func (b *Batch) Reach(status Status, now time.Time) {
	if b.Reached == nil {
		b.Reached = map[Status]time.Time{}
	}
	if b.Reached[status].IsZero() {
		b.Status, b.Reached[status] = status, now
	}
}

// Ended returns when the batch ended, or the zero time.
func (b *Batch) Ended() time.Time {
	if !b.Status.Ended() {
		return time.Time{}
	}
	return b.Reached[b.Status]
}

// Create stores a new batch. It returns the batch that has the id, which is an earlier one if the id was taken.
func (s *Store) Create(ctx context.Context, b Batch) (*Batch, error) {
	b.Status = Validating
	b.Progress = Progress{Successes: Results{Content: NewContent()}, Failures: Results{Content: NewContent()}}
	r, err := s.change(ctx, subjectOf(b.Owner, b.ID), func(r *record) error {
		if r.Batch != nil {
			return errUnchanged
		}
		r.Batch = &b
		return nil
	})
	return r.Batch, err
}

// Batch returns one of an owner's batches, or ErrNotFound.
func (s *Store) Batch(ctx context.Context, owner Owner, id string) (*Batch, error) {
	return s.Update(ctx, owner, id, func(*Batch) error { return errUnchanged })
}

// Update edits a batch, and returns it as it is then stored. An error from edit leaves it as it was.
// Edit may be called again, even on its own result.
func (s *Store) Update(ctx context.Context, owner Owner, id string, edit func(*Batch) error) (*Batch, error) {
	if !validID(id, batchPrefix) {
		return nil, ErrNotFound
	}
	r, err := s.change(ctx, subjectOf(owner, id), func(r *record) error {
		if r.Batch == nil {
			return ErrNotFound
		}
		return edit(r.Batch)
	})
	if err != nil {
		return nil, err
	}
	return r.Batch, nil
}

// Cancel has a batch that is validating or in progress wind down. It leaves any other as it is.
func (s *Store) Cancel(ctx context.Context, owner Owner, id string) (*Batch, error) {
	return s.Update(ctx, owner, id, func(b *Batch) error {
		if b.Status != Validating && b.Status != InProgress {
			return errUnchanged
		}
		b.Reach(Cancelling, s.conn.Clock.Now())
		return nil
	})
}
