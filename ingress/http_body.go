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
	// A sender may pause for sendTimeout, and after that must average minSendRate bytes a second.
	sendTimeout    = 10 * time.Second
	minSendRate    = 16 << 10
	discardTimeout = 5 * time.Second
)

// readBody reserves memory only once a body has proved large, so a sender cannot take any by just claiming a length.
func (t *httpTransport) readBody(ctx context.Context, maxBytes int64, share keyShare) (body []byte, release func(), problem *apierror.Problem) {
	if encoding := t.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, nil, apierror.Newf(apierror.InvalidRequest, "The body is compressed (Content-Encoding: %.20s). Send it as plain JSON.", encoding)
	}
	size := t.r.ContentLength
	if size > maxBytes {
		return nil, nil, tooLarge(maxBytes)
	}
	if size < 0 { // chunked: one byte more than is allowed tells that there is too much
		size = maxBytes + 1
	}
	release = func() {}
	maxSmall := share.memory.maxSmall
	body, problem = t.readUpTo(nil, min(size, maxSmall))
	if problem == nil && int64(len(body)) == maxSmall && size > maxSmall {
		_ = t.control.SetReadDeadline(time.Time{}) // the wait is not the sender's fault
		release, problem = share.take(ctx, size, memoryTimeout)
		if problem != nil {
			return nil, nil, problem
		}
		body, problem = t.readUpTo(body, size)
	}
	if problem == nil && int64(len(body)) > maxBytes {
		problem = tooLarge(maxBytes)
	}
	if problem != nil {
		release()
		return nil, nil, problem
	}
	_ = t.control.SetReadDeadline(time.Time{}) // or it would pass for a hang-up while the job waits
	t.unread = false
	return body, release, nil
}

// discardBody lets a refused sender finish. Many clients read no answer until
// they have, and would report a broken connection in place of the refusal.
func (t *httpTransport) discardBody() {
	_ = t.control.Flush() // the connection is about to close, whatever fails here
	_ = t.control.SetReadDeadline(time.Now().Add(discardTimeout))
	_, _ = io.Copy(io.Discard, t.r.Body)
}

// readUpTo appends to body until it has size bytes or the request ends.
func (t *httpTransport) readUpTo(body []byte, size int64) ([]byte, *apierror.Problem) {
	if t.r.ContentLength >= 0 {
		body = slices.Grow(body, int(size)-len(body))
	}
	began, had := time.Now(), len(body)
	for int64(len(body)) < size {
		t.expectMore(began, len(body)-had)
		if len(body) == cap(body) {
			body = slices.Grow(body, 4096)
		}
		n, err := t.r.Body.Read(body[len(body):min(int64(cap(body)), size)])
		body = body[:len(body)+n]
		switch {
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, tooSlow()
		case err != nil:
			return nil, apierror.Newf(apierror.InvalidRequest, "The request body broke off: %v.", err)
		}
	}
	return body, nil
}

// expectMore sets the time by which a sender must send more, who has sent so many bytes since it began.
func (t *httpTransport) expectMore(began time.Time, sent int) {
	earned := time.Duration(sent) * time.Second / minSendRate
	_ = t.control.SetReadDeadline(began.Add(sendTimeout + min(earned, time.Since(began)))) // our own server supports it
}

func tooSlow() *apierror.Problem {
	return apierror.Newf(apierror.RequestTimeout,
		"The request body arrived too slowly. Send it with no pause of %s, at %d KB a second or more.", sendTimeout, minSendRate>>10)
}
