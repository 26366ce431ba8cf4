package batch

import (
	"bytes"
	"context"
	"fmt"
	"time"
)

const (
	filePrefix = "file-"
	// tombstoneLifetime outlasts every retry of an earlier write, which would otherwise bring the file back.
	tombstoneLifetime = 5 * time.Minute
	// recordBytes is what a file counts for besides its content, so that empty ones are not free.
	recordBytes = 1024
)

// A Purpose says what a file is for.
type Purpose string

// The purposes.
const (
	Input  Purpose = "batch"
	Output Purpose = "batch_output"
)

// FileState is how far a file's life has come.
type FileState string

// The states of a file.
const (
	Uploading FileState = "uploading" // it takes room, and expires soon if its upload stops
	Ready     FileState = "ready"
	Deleted   FileState = "deleted" // its content stays until no batch needs it
	Removed   FileState = "removed" // its content is gone
)

// File is the record of an uploaded file, or of a batch's results.
type File struct {
	Owner

	ID      string    `json:"id"`
	State   FileState `json:"state"`
	Name    string    `json:"name"`
	Purpose Purpose   `json:"purpose"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	Content Content   `json:"content"`
	// LongestLine tells how much memory it takes to read an uploaded file.
	LongestLine int64 `json:"longest_line,omitempty"`
}

// A LineMeter finds the longest line of a file that passes in pieces. The zero value is ready.
type LineMeter struct{ longest, current int64 }

// Add takes the next piece.
func (m *LineMeter) Add(piece []byte) {
	for line := range bytes.Lines(piece) {
		m.current += int64(len(line))
		m.longest = max(m.longest, m.current)
		if line[len(line)-1] == '\n' {
			m.current = 0
		}
	}
}

// Longest returns the length of the longest line so far.
func (m *LineMeter) Longest() int64 { return m.longest }

// NewFileID returns an id that sorts by age. So a list can go on after a file that has been deleted since.
func NewFileID(created time.Time) string {
	const timeDigits = 14
	return fmt.Sprintf("%s%0*x%s", filePrefix, timeDigits, created.UnixMicro(), randomText(idLength-timeDigits))
}

// ValidFileID reports whether id could be a file's.
func ValidFileID(id string) bool { return validID(id, filePrefix) }

// Visible reports whether the file's owner can see it.
func (f *File) Visible(now time.Time) bool { return f.State == Ready && now.Before(f.Expires) }

// File returns a file that its owner can see, or ErrNotFound.
func (s *Store) File(ctx context.Context, owner Owner, id string) (*File, error) {
	if !ValidFileID(id) {
		return nil, ErrNotFound
	}
	r, err := s.get(ctx, subjectOf(owner, id))
	switch {
	case err != nil:
		return nil, err
	case r.File == nil || !r.File.Visible(s.conn.Clock.Now()):
		return nil, ErrNotFound
	}
	return r.File, nil
}

// PutFile stores a new file's record, or replaces that of an upload. A file that is ready stays as it is.
// It returns ErrNotFound if the file has been given up meanwhile.
func (s *Store) PutFile(ctx context.Context, file File) error {
	_, err := s.change(ctx, subjectOf(file.Owner, file.ID), func(r *record) error {
		switch {
		case r.File == nil || r.File.State == Uploading:
			r.File = &file
			return nil
		case r.File.State == Ready:
			return errUnchanged
		default:
			return ErrNotFound
		}
	})
	return err
}

// DeleteFile hides a file at once, and frees its room unless a batch is still reading it. Then [Store.Sweep] does so later.
func (s *Store) DeleteFile(ctx context.Context, file *File) error {
	return s.deleteIf(ctx, file, func(*File) bool { return true })
}

// deleteIf goes by the file as it is stored, since the caller's copy may be out of date.
func (s *Store) deleteIf(ctx context.Context, file *File, unwanted func(*File) bool) error {
	subject := subjectOf(file.Owner, file.ID)
	r, err := s.change(ctx, subject, func(r *record) error {
		if r.File == nil || r.File.State == Deleted || r.File.State == Removed || !unwanted(r.File) {
			return errUnchanged
		}
		r.File.State = Deleted
		return nil
	})
	if err != nil || r.File == nil || r.File.State != Deleted {
		return err
	}
	index, err := s.Current(ctx)
	if err != nil || index.inputs()[file.ID] {
		return err
	}
	if err := s.purge(ctx, r.File.Content); err != nil {
		return err
	}
	_, err = s.change(ctx, subject, func(r *record) error {
		if r.File == nil || r.File.State == Removed {
			return errUnchanged
		}
		r.File.State = Removed
		return nil
	})
	return err
}

// Sweep frees the room of files that have expired, were deleted while in use, or whose key is revoked.
// Any number of processes may run it at once.
func (s *Store) Sweep(ctx context.Context, now time.Time, revoked func(Owner) bool) error {
	index := s.Recent()
	index.forgetEndedBefore(now.Add(-Keep))
	inputs := index.inputs()
	unwanted := func(f *File) bool {
		return (f.State == Deleted || !now.Before(f.Expires) || revoked(f.Owner)) && !inputs[f.ID]
	}
	for _, file := range index.filesWhere(unwanted) {
		if err := s.deleteIf(ctx, file, unwanted); err != nil {
			return err
		}
	}
	return nil
}
