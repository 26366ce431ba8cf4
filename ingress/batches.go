package ingress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/batchfile"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxBatchRequestBytes = 64 << 10
	maxOpenBatches       = 1000 // of one key
	usualBatchesListed   = 20
	maxBatchesListed     = 100
	// The limits on metadata are OpenAI's, in characters.
	maxMetadataPairs, maxMetadataName, maxMetadataValue = 16, 64, 512
)

// batchRequest is the body of a call that makes a batch.
type batchRequest struct {
	InputFileID        string            `json:"input_file_id"`
	Endpoint           string            `json:"endpoint"`
	CompletionWindow   string            `json:"completion_window"`
	Metadata           map[string]string `json:"metadata"`
	OutputExpiresAfter *struct {
		Anchor  string `json:"anchor"`
		Seconds int64  `json:"seconds"`
	} `json:"output_expires_after"`
}

func (in *Ingress) createBatch(ctx context.Context, x *exchange) *apierror.Problem {
	body, release, problem := x.transport.readBody(ctx, maxBatchRequestBytes, in.requestMemory.of(x.identity.owner.Key))
	if problem != nil && problem.Code == apierror.RequestTooLarge {
		return apierror.Newf(apierror.RequestTooLarge, "The request is larger than %d bytes. Upload the lines as a file, and name it in input_file_id.", maxBatchRequestBytes)
	}
	if problem != nil {
		return problem
	}
	defer release()
	b, problem := newBatch(x, body, in.cfg.Conn.Clock.Now())
	if problem != nil {
		return problem
	}
	stored, problem := in.findBatch(ctx, b.Owner, b.ID) // a repeat needs neither the file nor room
	if problem != nil && problem.Code == apierror.NotFound {
		stored, problem = in.storeBatch(ctx, x, b)
	}
	switch {
	case problem != nil:
		return problem
	case stored.Digest != b.Digest:
		return apierror.Newf(apierror.IdempotencyConflict, "This Idempotency-Key was used for another batch. Send the same body, or use a new key.")
	case !stored.Created.Equal(b.Created):
		x.transport.header().Set("Idempotent-Replayed", "true")
	}
	return sendJSON(x, http.StatusOK, viewBatch(stored))
}

// newBatch checks the call that makes a batch. Of the batch's input, it sets only the id.
func newBatch(x *exchange, body []byte, now time.Time) (*batch.Batch, *apierror.Problem) {
	var request batchRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, badBatchRequest(err)
	}
	if request.InputFileID == "" {
		return nil, apierror.Newf(apierror.InvalidRequest, "input_file_id is missing. Upload the file with POST /v1/files, and give its id.")
	}
	endpoint, err := batchfile.ParseEndpoint(request.Endpoint)
	if err != nil {
		return nil, apierror.Newf(apierror.InvalidRequest, "endpoint %v.", err)
	}
	window, err := policy.ParseDuration(request.CompletionWindow)
	if err != nil || window < time.Second || window > batch.Keep {
		return nil, apierror.Newf(apierror.InvalidRequest, `completion_window must be a time from 1s to 30d, such as "24h", not %.40q.`, request.CompletionWindow)
	}
	headers := parseRequest(endpoint, x.requestHeader, nil)
	owner, digest := x.caller.batchOwner(), sha256.Sum256(body)
	b := &batch.Batch{
		Owner: owner, ID: batch.NewID(owner, headers.IdempotencyKey), Digest: hex.EncodeToString(digest[:16]),
		Endpoint: endpoint, Input: batch.File{ID: request.InputFileID}, Metadata: request.Metadata, Forward: headers.Forward,
		Created: now, Window: request.CompletionWindow, Expires: now.Add(min(window, x.caller.Policy.Queue.MaxWaitAsync)), KeepOutput: batch.Keep,
	}
	if x.caller.User != "" {
		b.User = store.UserID(x.caller.User)
	}
	if x.caller.Tier != "" {
		b.Tier = store.UserID(x.caller.Tier)
	}
	b.Deadline = b.Expires
	if !headers.Deadline.IsZero() && headers.Deadline.Before(b.Expires) {
		b.Deadline = headers.Deadline
	}
	problem := cmp.Or(headers.badHeader, checkIdempotencyKey(headers.IdempotencyKey), checkForward(b.Forward), checkMetadata(b.Metadata))
	if after := request.OutputExpiresAfter; after != nil && problem == nil {
		b.KeepOutput, problem = fileLifetime("output_expires_after", after.Seconds)
		problem = cmp.Or(checkAnchor("output_expires_after", after.Anchor), problem)
	}
	return b, problem
}

func badBatchRequest(err error) *apierror.Problem {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return apierror.Newf(apierror.InvalidRequest, "%.100s cannot take a JSON %.40s.", wrong.Field, wrong.Value)
	}
	return apierror.Newf(apierror.InvalidRequest, "The body must be a JSON object with input_file_id, endpoint and completion_window.")
}

func checkMetadata(metadata map[string]string) *apierror.Problem {
	for name, value := range metadata {
		if len(metadata) > maxMetadataPairs || utf8.RuneCountInString(name) > maxMetadataName || utf8.RuneCountInString(value) > maxMetadataValue {
			return apierror.Newf(apierror.InvalidRequest,
				"metadata may have %d pairs, with names of %d characters and values of %d.", maxMetadataPairs, maxMetadataName, maxMetadataValue)
		}
	}
	return nil
}

// storeBatch returns the batch that has the id, which is an earlier one if a repeat of the call got there first.
func (in *Ingress) storeBatch(ctx context.Context, x *exchange, b *batch.Batch) (*batch.Batch, *apierror.Problem) {
	input, problem := in.findFile(ctx, x.caller, b.Input.ID)
	if problem != nil {
		return nil, problem
	}
	if input.Purpose != batch.Input {
		return nil, apierror.Newf(apierror.InvalidRequest, `The file %s has a batch's results. input_file_id must name one of the purpose "batch".`, input.ID)
	}
	b.Input = *input
	if problem := in.checkNewBatch(ctx, x); problem != nil {
		return nil, problem
	}
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	stored, err := in.cfg.Batches.Create(storeCtx, *b)
	if err != nil && x.requestHeader.Get("Idempotency-Key") == "" {
		in.cancelBatchLater(b)
	}
	return stored, in.batchStoreProblem(ctx, err)
}

func (in *Ingress) checkNewBatch(ctx context.Context, x *exchange) *apierror.Problem {
	if err := in.cfg.Conn.CheckDiskSpace(); err != nil {
		return in.storeUnavailable(err)
	}
	if problem := cmp.Or(in.checkBlocks(&store.Record{Job: work.Job{Owner: x.identity.owner}}), in.checkRoom(ctx, x)); problem != nil {
		return problem
	}
	others := func(b *batch.Batch) bool { return b.Key != x.identity.owner.Key }
	if len(slices.DeleteFunc(in.cfg.Batches.Recent().Open(), others)) >= maxOpenBatches {
		return apierror.Newf(apierror.QueueFull, "This key has %d unfinished batches, the most that it may. Try again when some have ended.", maxOpenBatches).After(time.Minute)
	}
	return nil
}

// cancelBatchLater is for a batch whose caller was told that it failed, and will make another. Its write may have succeeded.
func (in *Ingress) cancelBatchLater(b *batch.Batch) {
	in.cancellations.start(maxCancellations, func() {
		ctx, cancel := context.WithTimeout(in.alive, cancelTimeout)
		defer cancel()
		_, _ = in.cfg.Batches.Cancel(ctx, b.Owner, b.ID) // mostly there is none
	})
}

func (in *Ingress) getBatch(ctx context.Context, x *exchange) *apierror.Problem {
	b, problem := in.findBatch(ctx, x.caller.batchOwner(), x.args.ID)
	if problem != nil {
		return problem
	}
	view := viewBatch(b)
	if b.Status == batch.InProgress {
		if b.LastQueued != "" {
			view.WaitingFor = in.progress(ctx, b.LastQueued).WaitingFor
		}
		view.addForecast(in.outlook(ctx, b), in.cfg.Conn.Clock.Now())
	}
	return sendJSON(x, http.StatusOK, view)
}

// outlook asks the dispatcher for a batch's forecast. Without an answer the finish cannot be told.
func (in *Ingress) outlook(ctx context.Context, b *batch.Batch) status.Outlook {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	outlook, err := bus.AskOutlook.Ask(ctx, in.cfg.Conn.Bus, status.BatchName{Key: b.Key, Batch: b.ID})
	if err != nil {
		return status.Outlook{FinishIn: -1}
	}
	return outlook
}

func (in *Ingress) cancelBatch(ctx context.Context, x *exchange) *apierror.Problem {
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	b, err := in.cfg.Batches.Cancel(storeCtx, x.caller.batchOwner(), x.args.ID)
	switch {
	case errors.Is(err, batch.ErrNotFound):
		return batchNotFound(x.args.ID)
	case err != nil:
		return in.batchStoreProblem(ctx, err)
	case b.Status != batch.Cancelling && b.Status != batch.Cancelled: // not a 409, which SDKs would repeat
		return apierror.Newf(apierror.InvalidRequest, "The batch's status is %s, so there is nothing left to cancel.", b.Status)
	}
	return sendJSON(x, http.StatusOK, viewBatch(b))
}

func (in *Ingress) listBatches(ctx context.Context, x *exchange) *apierror.Problem {
	limit, problem := pageSize(x.args.Limit, usualBatchesListed, maxBatchesListed)
	if problem != nil {
		return problem
	}
	index, problem := in.currentIndex(ctx)
	if problem != nil {
		return problem
	}
	owner := x.caller.batchOwner()
	batches := index.Batches(func(b *batch.Batch) bool { return b.Owner == owner })
	if after := x.args.After; after != "" {
		i := slices.IndexFunc(batches, func(b *batch.Batch) bool { return b.ID == after })
		if i < 0 {
			return batchNotFound(after)
		}
		batches = batches[i+1:]
	}
	page := newListView[batchView](len(batches) > limit)
	for _, listed := range batches[:min(limit, len(batches))] {
		switch b, problem := in.findBatch(ctx, owner, listed.ID); { // the index lacks its metadata
		case problem == nil:
			page.add(b.ID, viewBatch(b))
		case problem.Code != apierror.NotFound:
			return problem
		}
	}
	return sendJSON(x, http.StatusOK, page)
}

func (in *Ingress) findBatch(ctx context.Context, owner batch.Owner, id string) (*batch.Batch, *apierror.Problem) {
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	b, err := in.cfg.Batches.Batch(storeCtx, owner, id)
	if errors.Is(err, batch.ErrNotFound) {
		return nil, batchNotFound(id)
	}
	return b, in.batchStoreProblem(ctx, err)
}

func batchNotFound(id string) *apierror.Problem {
	return apierror.Newf(apierror.NotFound, "You have no batch %.60q. Ask with the key that made it; a batch is kept for 30 days after it ends.", id)
}
