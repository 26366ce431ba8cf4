package ingress

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
)

const (
	maxFileBytes = 200 << 20
	// maxFormBytes bounds what an upload has besides its file.
	maxFormBytes  = 64 << 10
	maxFieldBytes = 1024
	// maxRecordsPerKey bounds a key's files and batches together, since every process has their records in memory.
	maxRecordsPerKey = 100_000
	minFileLifetime  = time.Hour
	// An upload claims room in advance, by claimStep if it has not said how long it is. A claim that is not renewed lapses.
	claimStep     = 4 << 20
	claimLifetime = 2 * time.Minute
)

var fileTooLarge = apierror.Newf(apierror.RequestTooLarge, "A file may have 200 MB (%d bytes). Split it, and make a batch of each part.", maxFileBytes)

// An upload is a file on its way from a caller to the store.
type upload struct {
	in     *Ingress
	x      *exchange
	file   batch.File
	keep   time.Duration
	length int64 // of the whole request, or -1

	received  bool // the form's file has been read
	claimed   int64
	claimedAt time.Time // zero until the file has a record
}

func (in *Ingress) uploadFile(ctx context.Context, x *exchange, t *httpTransport) *apierror.Problem {
	if t.r.ContentLength > maxFileBytes+maxFormBytes {
		return fileTooLarge
	}
	now := in.cfg.Conn.Clock.Now()
	u := &upload{in: in, x: x, keep: batch.Keep, length: t.r.ContentLength, file: batch.File{
		Owner: x.caller.batchOwner(), ID: batch.NewFileID(now), Created: now, Content: batch.NewContent(),
	}}
	release, problem := in.requestMemory.of(u.file.Key).take(ctx, batch.TransferBytes, memoryTimeout)
	if problem != nil {
		return problem
	}
	defer release()
	problem = t.readForm(maxFileBytes+maxFormBytes, func(part *multipart.Part) *apierror.Problem { return u.readPart(ctx, part) })
	if problem == nil {
		problem = u.complete(ctx)
	}
	if problem != nil {
		u.abandon()
		return problem
	}
	return sendJSON(x, http.StatusOK, viewFile(&u.file))
}

// readPart takes the form's parts in any order, and passes over those that it does not know.
func (u *upload) readPart(ctx context.Context, part *multipart.Part) (problem *apierror.Problem) {
	if part.FormName() == "file" {
		return u.readFile(ctx, part)
	}
	text, err := io.ReadAll(io.LimitReader(part, maxFieldBytes))
	if err != nil {
		return formProblem(err)
	}
	switch value := string(text); part.FormName() {
	case "purpose":
		u.file.Purpose = batch.Purpose(value)
		return checkPurpose(u.file.Purpose)
	case "expires_after[anchor]", "expires_after.anchor":
		return checkAnchor("expires_after", value)
	case "expires_after[seconds]", "expires_after.seconds":
		seconds, _ := strconv.ParseInt(value, 10, 64) // what is no number is out of range too
		u.keep, problem = fileLifetime("expires_after", seconds)
	}
	return problem
}

func checkPurpose(purpose batch.Purpose) *apierror.Problem {
	if purpose != batch.Input {
		return apierror.Newf(apierror.InvalidRequest, `purpose must be "batch", not %.40q. Sluice keeps files for its batches, and passes none to a provider.`, purpose)
	}
	return nil
}

func checkAnchor(field, anchor string) *apierror.Problem {
	if anchor != "" && anchor != "created_at" {
		return apierror.Newf(apierror.InvalidRequest, `%s.anchor must be "created_at", not %.40q.`, field, anchor)
	}
	return nil
}

func fileLifetime(field string, seconds int64) (time.Duration, *apierror.Problem) {
	least, most := int64(minFileLifetime.Seconds()), int64(batch.Keep.Seconds())
	if seconds < least || seconds > most {
		return 0, apierror.Newf(apierror.InvalidRequest, "%s.seconds must be a whole number from %d to %d.", field, least, most)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (u *upload) readFile(ctx context.Context, part *multipart.Part) *apierror.Problem {
	switch {
	case u.received:
		return apierror.Newf(apierror.InvalidRequest, `The form has more than one "file". Upload each by itself.`)
	case len(part.FileName()) > maxFieldBytes:
		return apierror.Newf(apierror.InvalidRequest, "The file's name is longer than %d bytes.", maxFieldBytes)
	}
	u.received, u.file.Name = true, strings.ToValidUTF8(part.FileName(), "?")
	if problem := u.claim(ctx, max(0, u.length)); problem != nil {
		return problem
	}
	content := u.in.cfg.Batches.Append(u.file.Content)
	var lines batch.LineMeter
	var size int64
	for buffer, last := make([]byte, 64<<10), false; !last; {
		n, err := part.Read(buffer)
		size, last = size+int64(n), errors.Is(err, io.EOF)
		switch {
		case err != nil && !last:
			return formProblem(err)
		case size > maxFileBytes:
			return fileTooLarge
		}
		lines.Add(buffer[:n])
		if problem := u.renewClaim(ctx, size); problem != nil {
			return problem
		}
		if problem := u.store(ctx, func(ctx context.Context) error { return content.Write(ctx, buffer[:n]) }); problem != nil {
			return problem
		}
	}
	u.file.LongestLine = lines.Longest()
	return u.store(ctx, func(ctx context.Context) (err error) {
		flushed, err := content.Flush(ctx)
		if err == nil {
			u.file.Content = flushed
		}
		return err
	})
}

func (u *upload) renewClaim(ctx context.Context, size int64) *apierror.Problem {
	if size > u.claimed+claimStep || time.Since(u.claimedAt) > claimLifetime/4 {
		return u.claim(ctx, max(size, u.claimed))
	}
	return nil
}

// claim counts so many bytes against the key's room. It records them first, so that uploads at other processes see them.
func (u *upload) claim(ctx context.Context, bytes int64) *apierror.Problem {
	pending := u.file
	pending.State, pending.Content.Bytes, pending.Expires = batch.Uploading, bytes, u.in.cfg.Conn.Clock.Now().Add(claimLifetime)
	u.claimed, u.claimedAt = bytes, time.Now()
	if problem := u.put(ctx, pending); problem != nil {
		return problem
	}
	return u.in.checkRoom(ctx, u.x)
}

func (u *upload) complete(ctx context.Context) *apierror.Problem {
	if !u.received {
		return apierror.Newf(apierror.InvalidRequest, `The form has no "file".`)
	}
	problem := checkPurpose(u.file.Purpose)
	if problem == nil && u.file.Content.Bytes > u.claimed {
		problem = u.claim(ctx, u.file.Content.Bytes)
	}
	if problem != nil {
		return problem
	}
	u.file.State, u.file.Expires = batch.Ready, u.file.Created.Add(u.keep)
	return u.put(ctx, u.file)
}

func (u *upload) put(ctx context.Context, file batch.File) *apierror.Problem {
	return u.store(ctx, func(ctx context.Context) error { return u.in.cfg.Batches.PutFile(ctx, file) })
}

func (u *upload) store(ctx context.Context, write func(context.Context) error) *apierror.Problem {
	if err := u.in.cfg.Conn.CheckDiskSpace(); err != nil {
		return u.in.storeUnavailable(err)
	}
	storeCtx, cancel := u.in.storeContext(ctx, 0)
	defer cancel()
	err := write(storeCtx)
	if errors.Is(err, batch.ErrNotFound) {
		return apierror.Newf(apierror.RequestTimeout, "The upload stood still for so long that it was given up. Send it again.")
	}
	return u.in.batchStoreProblem(ctx, err)
}

// abandon frees the room of an upload that has failed, even if its caller has gone.
func (u *upload) abandon() {
	if u.claimedAt.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(u.in.serving, reconnectTimeout)
	defer cancel()
	_ = u.in.cfg.Batches.DeleteFile(ctx, &u.file) // failing that, its claim lapses
}

// checkRoom refuses a caller whose key has more files, batches and kept results than it may.
func (in *Ingress) checkRoom(ctx context.Context, x *exchange) *apierror.Problem {
	index, problem := in.currentIndex(ctx)
	if problem != nil {
		return problem
	}
	key := x.caller.batchOwner().Key
	in.capacity.SetFiles(index.BytesByKey())
	problem = in.capacity.CheckFiles(x.caller.Policy, key)
	if index.Records(key) > maxRecordsPerKey {
		problem = apierror.Newf(apierror.QueueFull,
			"This key has %d files and batches, the most that it may. Delete files (DELETE /v1/files/{id}), or wait for them to expire.", maxRecordsPerKey)
	}
	if problem != nil {
		x.forbidRetry() // room does not come by itself, and an SDK would send the whole file again
	}
	return problem
}
