package ingress

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
)

const maxFilesListed = 10_000

// fileView is OpenAI's file object.
type fileView struct {
	ID        string        `json:"id"`
	Object    string        `json:"object"`
	Bytes     int64         `json:"bytes"`
	CreatedAt int64         `json:"created_at"`
	ExpiresAt int64         `json:"expires_at"`
	Filename  string        `json:"filename"`
	Purpose   batch.Purpose `json:"purpose"`
	Status    string        `json:"status"`
}

func viewFile(f *batch.File) fileView {
	return fileView{
		ID: f.ID, Object: "file", Bytes: f.Content.Bytes, CreatedAt: f.Created.Unix(), ExpiresAt: f.Expires.Unix(),
		Filename: f.Name, Purpose: f.Purpose, Status: "processed",
	}
}

// listView is a page of one of OpenAI's lists. Its SDKs ask for the next by the last item's id.
type listView[T any] struct {
	Object  string  `json:"object"`
	Data    []T     `json:"data"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
	HasMore bool    `json:"has_more"`
}

func newListView[T any](hasMore bool) listView[T] {
	return listView[T]{Object: "list", Data: []T{}, HasMore: hasMore}
}

func (l *listView[T]) add(id string, item T) {
	if l.FirstID == nil {
		l.FirstID = &id
	}
	l.Data, l.LastID = append(l.Data, item), &id
}

// pageSize checks a list's limit.
func pageSize(asked, usual, most int) (int, *apierror.Problem) {
	switch {
	case asked == 0:
		return usual, nil
	case asked > most:
		return 0, apierror.Newf(apierror.InvalidRequest, "limit must be from 1 to %d, not %d.", most, asked)
	default:
		return asked, nil
	}
}

func (in *Ingress) listFiles(ctx context.Context, x *exchange, t *httpTransport) *apierror.Problem {
	query, after := t.r.URL.Query(), x.args.After
	order, purpose := query.Get("order"), batch.Purpose(query.Get("purpose"))
	limit, problem := pageSize(x.args.Limit, maxFilesListed, maxFilesListed)
	switch {
	case problem != nil:
		return problem
	case order != "" && order != "asc" && order != "desc":
		return apierror.Newf(apierror.InvalidRequest, `order must be "asc" or "desc", not %.40q.`, order)
	case after != "" && !batch.ValidFileID(after):
		return apierror.Newf(apierror.InvalidRequest, "after must be a file's id, not %.60q.", after)
	}
	index, problem := in.currentIndex(ctx)
	if problem != nil {
		return problem
	}
	files := slices.DeleteFunc(index.Files(x.caller.batchOwner(), in.cfg.Conn.Clock.Now()), func(f *batch.File) bool {
		listedEarlier := after != "" && (f.ID == after || f.ID < after == (order == "asc"))
		return listedEarlier || purpose != "" && f.Purpose != purpose
	})
	if order != "asc" {
		slices.Reverse(files)
	}
	page := newListView[fileView](len(files) > limit)
	for _, f := range files[:min(limit, len(files))] {
		page.add(f.ID, viewFile(f))
	}
	return sendJSON(x, http.StatusOK, page)
}

func (in *Ingress) getFile(ctx context.Context, x *exchange) *apierror.Problem {
	file, problem := in.findFile(ctx, x.caller, x.args.ID)
	if problem != nil {
		return problem
	}
	return sendJSON(x, http.StatusOK, viewFile(file))
}

func (in *Ingress) deleteFile(ctx context.Context, x *exchange) *apierror.Problem {
	file, problem := in.findFile(ctx, x.caller, x.args.ID)
	if problem != nil {
		return problem
	}
	storeCtx, cancel := in.storeContext(ctx, int(file.Content.Bytes))
	defer cancel()
	if err := in.cfg.Batches.DeleteFile(storeCtx, file); err != nil {
		return in.batchStoreProblem(ctx, err)
	}
	return sendJSON(x, http.StatusOK, deletedObject{ID: file.ID, Object: "file", Deleted: true})
}

// sendFile streams a file's content. A fault after the first chunk cuts the answer short of its Content-Length.
func (in *Ingress) sendFile(ctx context.Context, x *exchange, t *httpTransport) *apierror.Problem {
	file, problem := in.findFile(ctx, x.caller, x.args.ID)
	if problem != nil {
		return problem
	}
	release, problem := in.answerMemory.of(file.Key).take(ctx, min(file.Content.Bytes, batch.TransferBytes), memoryTimeout)
	if problem != nil {
		return problem
	}
	defer release()
	content := in.cfg.Batches.Read(file.Content)
	next := func() ([]byte, error) {
		ctx, cancel := in.storeContext(ctx, 0)
		defer cancel()
		return content.Next(ctx)
	}
	chunk, err := next()
	switch {
	case errors.Is(err, batch.ErrLost):
		return apierror.Newf(apierror.NotFound, "The content of the file %s is gone from Sluice's store.", file.ID)
	case err != nil && !errors.Is(err, io.EOF):
		return in.batchStoreProblem(ctx, err)
	}
	t.header().Set("Content-Type", "application/octet-stream")
	t.header().Set("X-Content-Type-Options", "nosniff")
	t.header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	t.header().Set("Content-Length", strconv.FormatInt(file.Content.Bytes, 10))
	for err == nil && t.write(chunk) == nil {
		chunk, err = next()
	}
	return nil
}

// findFile reports another key's file as not found, so that ids reveal nothing.
func (in *Ingress) findFile(ctx context.Context, caller Caller, id string) (*batch.File, *apierror.Problem) {
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	file, err := in.cfg.Batches.File(storeCtx, caller.batchOwner(), id)
	if errors.Is(err, batch.ErrNotFound) {
		return nil, apierror.Newf(apierror.NotFound, "You have no file %.60q. Ask with the key that made it; a file is kept until it expires or is deleted.", id)
	}
	return file, in.batchStoreProblem(ctx, err)
}

func (in *Ingress) currentIndex(ctx context.Context) (*batch.Index, *apierror.Problem) {
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	index, err := in.cfg.Batches.Current(storeCtx)
	return index, in.batchStoreProblem(ctx, err)
}

// batchStoreProblem puts an error of the store of files and batches into words for the caller.
func (in *Ingress) batchStoreProblem(ctx context.Context, err error) *apierror.Problem {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return whyEnded(ctx)
	default:
		return in.storeUnavailable(err)
	}
}
