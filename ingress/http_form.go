package ingress

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"time"

	"github.com/sluice/sluice/internal/apierror"
)

// readForm hands over the parts of a multipart form one by one, as they arrive.
func (t *httpTransport) readForm(maxBytes int64, take func(*multipart.Part) *apierror.Problem) *apierror.Problem {
	kind, parameters, err := mime.ParseMediaType(t.r.Header.Get("Content-Type"))
	if err != nil || kind != "multipart/form-data" || parameters["boundary"] == "" {
		return apierror.Newf(apierror.InvalidRequest, "Send the file as multipart/form-data, as `curl -F purpose=batch -F file=@NAME` does.")
	}
	body := http.MaxBytesReader(nil, io.NopCloser(&pacedBody{t: t, began: time.Now()}), maxBytes)
	for form := multipart.NewReader(body, parameters["boundary"]); ; {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a form that is cut short gives an error that wraps it
			break
		}
		if err != nil {
			return formProblem(err)
		}
		if problem := take(part); problem != nil {
			return problem
		}
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return formProblem(err)
	}
	_ = t.control.SetReadDeadline(time.Time{})
	t.unread = false
	return nil
}

// pacedBody is a request's body that fails if it comes too slowly.
type pacedBody struct {
	t     *httpTransport
	began time.Time
	read  int
}

func (b *pacedBody) Read(p []byte) (int, error) {
	b.t.expectMore(b.began, b.read)
	n, err := b.t.r.Body.Read(p)
	b.read += n
	return n, err
}

func formProblem(err error) *apierror.Problem {
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return fileTooLarge
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return tooSlow()
	}
	return apierror.Newf(apierror.InvalidRequest, "The form is broken, or broke off: %.200v.", err)
}
