package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/backup"
	"github.com/sluice/sluice/internal/broker"
)

// Backups is what the routes for backup and restore need.
type Backups struct {
	// Connect makes a connection of the route's own. Bulk data on it delays no heartbeat, and it outlasts the Server.
	Connect func() (*broker.Conn, error)
	// UploadDir holds a backup while it is checked and restored.
	UploadDir string
}

var errNoBackups = apierror.Newf(apierror.InvalidRequest, "only `sluice serve` makes and restores backups")

func (s *Server) backup(w http.ResponseWriter, r *http.Request) {
	if s.cfg.Backups == nil {
		writeProblem(w, errNoBackups)
		return
	}
	out := &download{response: w}
	conn, err := s.cfg.Backups.Connect()
	if err == nil {
		defer conn.Close()
		err = backup.Write(r.Context(), conn, out)
	}
	if err == nil {
		s.cfg.Log.Info("a backup was taken")
		return
	}
	s.cfg.Log.Warn("a backup failed", "error", err)
	if out.begun {
		panic(http.ErrAbortHandler) // a broken connection, so that the part is not taken for the whole
	}
	writeProblem(w, apierror.Newf(apierror.StoreUnavailable, "%v", err))
}

// A download is a response that becomes a file with its first byte.
type download struct {
	response http.ResponseWriter
	begun    bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.response.Header().Set("Content-Type", "application/octet-stream")
	}
	return d.response.Write(data)
}

func (s *Server) restore(w http.ResponseWriter, r *http.Request) {
	if s.cfg.Backups == nil {
		writeProblem(w, errNoBackups)
		return
	}
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Time{}) // an upload takes as long as it is large
	upload, err := receive(s.cfg.Backups.UploadDir, r.Body)
	if err != nil {
		writeProblem(w, apierror.Newf(apierror.StoreUnavailable, "cannot keep the upload in SLUICE_DATA_DIR: %v", err))
		return
	}
	defer discard(upload)
	// A restore stops this very server, which closes every connection that it still has.
	caller, _, err := controller.Hijack()
	if err != nil {
		writeProblem(w, apierror.Newf(apierror.InvalidRequest, "a restore needs HTTP/1.1: %v", err))
		return
	}
	defer caller.Close()
	summary, problem := s.restoreFrom(context.WithoutCancel(r.Context()), upload, r.URL.Query().Get("replace") == "true")
	if problem != nil {
		s.cfg.Log.Warn("a restore failed", "error", problem.Message)
		answerHijacked(caller, problem.HTTPStatus(), errorBody{problem})
		return
	}
	s.cfg.Log.Info("a backup was restored", "taken", summary.Taken, "jobs", summary.Jobs)
	answerHijacked(caller, http.StatusOK, summary)
}

func (s *Server) restoreFrom(ctx context.Context, upload *os.File, replace bool) (backup.Summary, *apierror.Problem) {
	file, err := backup.Open(upload)
	if err != nil {
		return backup.Summary{}, apierror.Newf(apierror.InvalidRequest, "%v", err)
	}
	conn, err := s.cfg.Backups.Connect()
	if err == nil {
		defer conn.Close()
		err = file.Restore(ctx, conn, replace)
	}
	switch {
	case errors.Is(err, backup.ErrNotEmpty):
		return backup.Summary{}, apierror.Newf(apierror.InvalidRequest, "%v", err)
	case err != nil:
		return backup.Summary{}, apierror.Newf(apierror.StoreUnavailable, "%v", err)
	}
	return file.Summary, nil
}

func receive(dir string, body io.Reader) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "upload")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // where an open file can lose its name, not even a crash leaves it behind
	if _, err := io.Copy(file, body); err != nil {
		discard(file)
		return nil, err
	}
	return file, nil
}

func discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}

func answerHijacked[Body any](caller net.Conn, status int, body Body) {
	data, _ := json.Marshal(body) // it is one of two plain structs
	response := http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true, Header: http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(data)), Body: io.NopCloser(bytes.NewReader(data)),
	}
	_ = response.Write(caller) // the caller hung up
}

// Backup writes a backup of the store.
func (c *Client) Backup(ctx context.Context, out io.Writer) error {
	response, err := c.open(ctx, http.MethodGet, "backup", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the backup broke off (the log of %s may say why): %w", c.base, err)
	}
	return nil
}

// Restore makes the store what a backup holds, and returns once the process serves it.
func (c *Client) Restore(ctx context.Context, file io.Reader, replace bool) error {
	if _, err := sendLong[backup.Summary](ctx, c, http.MethodPost, fmt.Sprint("restore?replace=", replace), file); err != nil {
		return err
	}
	// The port is open by now, and holds the request until the process has started again.
	if _, err := sendLong[KeyList](ctx, c, http.MethodGet, "keys", nil); err != nil {
		return fmt.Errorf("the backup is restored, but Sluice did not start on it; its log says why: %w", err)
	}
	return nil
}

// Listening reports whether anything takes connections at the client's address.
func (c *Client) Listening(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.open(ctx, http.MethodGet, "", nil) //nolint:bodyclose // there is no such route, so there is no response
	failure, ok := errors.AsType[*net.OpError](err)
	return !ok || failure.Op != "dial"
}

func (c *Client) String() string { return c.base }
