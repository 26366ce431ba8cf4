package provider

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// maxKeptRequest is the largest request that may stay in memory for as long as its call lasts.
	maxKeptRequest = 8 << 10
	// resendWindow is how long after sending a request the transport may find that the connection was closing, and send it again.
	resendWindow = time.Second
)

// An upload is a request's body that can leave memory once it is sent. A call may go on for minutes after that.
type upload struct {
	data atomic.Pointer[[]byte]
	sent func()
}

// attach makes data the body of a request.
func (u *upload) attach(request *http.Request, data []byte) {
	u.data.Store(&data)
	request.ContentLength = int64(len(data))
	request.GetBody = func() (io.ReadCloser, error) {
		data := u.data.Load()
		if data == nil {
			return nil, errors.New("the connection closed after the request was sent")
		}
		if len(*data) <= maxKeptRequest {
			return io.NopCloser(bytes.NewReader(*data)), nil // which the transport writes together with the headers
		}
		return io.NopCloser(&forgetfulReader{*data}), nil
	}
	request.Body, _ = request.GetBody() // it has just been stored
}

// forget lets a large body go. It may be called more than once, and concurrently.
func (u *upload) forget() {
	if u.isLarge() && u.data.Swap(nil) != nil && u.sent != nil {
		u.sent()
	}
}

func (u *upload) isLarge() bool {
	data := u.data.Load()
	return data != nil && len(*data) > maxKeptRequest
}

// forgetSoon is for a body that has been written, and whose answer may be long in coming.
func (u *upload) forgetSoon() {
	if u.isLarge() {
		time.AfterFunc(resendWindow, u.forget)
	}
}

// requestBody returns the request, for the rare error that comes late and must be compared with it.
func (c *Call) requestBody() []byte {
	if data := c.upload.data.Load(); data != nil {
		return *data
	}
	if c.spec.Reload == nil {
		return nil
	}
	return c.spec.Reload()
}

// forgetfulReader reads bytes, and keeps no hold on them afterwards.
type forgetfulReader struct{ rest []byte }

func (r *forgetfulReader) Read(p []byte) (int, error) {
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	if len(r.rest) > 0 {
		return n, nil
	}
	r.rest = nil
	return n, io.EOF
}
