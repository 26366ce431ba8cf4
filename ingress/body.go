package ingress

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
)

const (
	// A sender may pause for sendTimeout, and after that must average slowestSender bytes a second.
	sendTimeout   = 10 * time.Second
	slowestSender = 16 << 10
	discardFor    = 5 * time.Second
)

func tooLarge(most int64) *apierror.Problem {
	return apierror.Newf(apierror.RequestTooLarge, "The request body is larger than %d bytes. Send less, or raise queue.max_body.", most)
}

func (d *httpDoor) readBody(ctx context.Context, most int64, room allowance) (body []byte, release func(), problem *apierror.Problem) {
	if encoding := d.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, nil, apierror.Newf(apierror.InvalidRequest, "The body is compressed (Content-Encoding: %.20s). Send it as plain JSON.", encoding)
	}
	size := d.r.ContentLength
	if size > most {
		return nil, nil, tooLarge(most)
	}
	if size < 0 { // chunked: one byte more than is allowed tells that there is too much
		size = most + 1
	}
	release = func() {}
	body, problem = d.readUpTo(nil, min(size, smallBody))
	if problem == nil && len(body) == smallBody && size > smallBody {
		_ = d.control.SetReadDeadline(time.Time{}) // the wait is not the sender's fault
		if release, problem = room.take(ctx, size, memoryPatience); problem != nil {
			return nil, nil, problem
		}
		body, problem = d.readUpTo(body, size)
	}
	if problem == nil && int64(len(body)) > most {
		problem = tooLarge(most)
	}
	if problem != nil {
		release()
		return nil, nil, problem
	}
	_ = d.control.SetReadDeadline(time.Time{}) // or it would pass for a hang-up while the job waits
	d.unread = false
	return body, release, nil
}

// discardBody lets a refused sender finish. Many clients read no answer until
// they have, and would report a broken connection in place of the refusal.
func (d *httpDoor) discardBody() {
	_ = d.control.Flush() // the connection is about to close, whatever fails here
	_ = d.control.SetReadDeadline(time.Now().Add(discardFor))
	_, _ = io.Copy(io.Discard, d.r.Body)
}

// readUpTo appends to body until it has size bytes or the request ends.
func (d *httpDoor) readUpTo(body []byte, size int64) ([]byte, *apierror.Problem) {
	if d.r.ContentLength >= 0 {
		body = slices.Grow(body, int(size)-len(body))
	}
	began, had := time.Now(), len(body)
	for int64(len(body)) < size {
		earned := time.Duration(len(body)-had) * time.Second / slowestSender
		_ = d.control.SetReadDeadline(began.Add(sendTimeout + min(earned, time.Since(began)))) // our own server supports it
		if len(body) == cap(body) {
			body = slices.Grow(body, 4096)
		}
		n, err := d.r.Body.Read(body[len(body):min(int64(cap(body)), size)])
		body = body[:len(body)+n]
		switch {
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, apierror.Newf(apierror.RequestTimeout,
				"The request body arrived too slowly. Send it with no pause of %s, at %d KB a second or more.", sendTimeout, slowestSender>>10)
		case err != nil:
			return nil, apierror.Newf(apierror.InvalidRequest, "The request body broke off: %v.", err)
		}
	}
	return body, nil
}
