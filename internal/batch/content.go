package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

const (
	// ChunkBytes is the most of a file that one reader or writer has in memory.
	// With its subject and headers it fits the server's smallest buffer, of 256 KB. The next is four times that.
	ChunkBytes = 255 << 10
	// TransferBytes is about the memory that an upload or a download takes: a chunk, and its copy on the wire.
	TransferBytes = 2 * ChunkBytes
	// chunkLifetime only clears away what no record names. It is well above the life of any batch and its results.
	chunkLifetime = 3 * Keep
)

// ErrLost says that the store no longer has a part of a file.
var ErrLost = errors.New("a part of the file is gone from the store")

// Content says where a file's bytes are.
type Content struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	Parts []Part `json:"parts,omitempty"`
}

// A Part is the numbered chunks that one Writer added. Each has its own, so none can overwrite its successor's.
type Part struct {
	Name   string `json:"name"`
	Chunks int    `json:"chunks"`
}

// NewContent returns the Content of an empty file.
func NewContent() Content { return Content{Name: randomText(idLength)} }

func (c Content) subject(part Part, chunk int) string {
	return contentSubject + c.Name + "." + part.Name + "." + strconv.Itoa(chunk)
}

// A Writer adds to a Content. What it has written counts once a record has the Content that Flush returns.
type Writer struct {
	store   *Store
	before  Content
	part    Part
	written int64
	pending []byte
	limit   int // of a chunk
}

// Append returns a Writer that goes on after a Content.
func (s *Store) Append(to Content) *Writer {
	limit := ChunkBytes
	if payload := int(s.conn.NATS.MaxPayload() / 2); payload > 0 {
		limit = min(limit, payload)
	}
	return &Writer{store: s, before: to, part: Part{Name: randomText(8)}, limit: limit}
}

// Write stores each chunk as it fills.
func (w *Writer) Write(ctx context.Context, data []byte) error {
	for len(data) > 0 {
		n := min(len(data), w.limit-len(w.pending))
		w.pending, data = append(w.pending, data[:n]...), data[n:]
		if len(w.pending) < w.limit {
			break
		}
		if err := w.storeChunk(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Flush stores what is pending, and returns the Content with all that has been written.
func (w *Writer) Flush(ctx context.Context) (Content, error) {
	if len(w.pending) > 0 {
		if err := w.storeChunk(ctx); err != nil {
			return Content{}, err
		}
	}
	content := w.before
	if w.written > 0 {
		content.Parts, content.Bytes = append(slices.Clone(content.Parts), w.part), content.Bytes+w.written
	}
	return content, nil
}

func (w *Writer) storeChunk(ctx context.Context) error {
	subject := w.before.subject(w.part, w.part.Chunks)
	// A try that is repeated stores the same bytes again, and only one copy is read.
	err := broker.Retry(ctx, func(ctx context.Context) error {
		_, err := w.store.conn.BulkJS.Publish(ctx, subject, w.pending, broker.TTL(chunkLifetime))
		return err
	})
	if err != nil {
		return fmt.Errorf("store a file: %w", err)
	}
	w.part.Chunks, w.written, w.pending = w.part.Chunks+1, w.written+int64(len(w.pending)), w.pending[:0]
	return nil
}

// A Reader reads a Content, one chunk at a time.
type Reader struct {
	store   *Store
	content Content
	// part and chunk say which is next.
	part, chunk int
}

// Read returns a Reader at the start of a Content.
func (s *Store) Read(content Content) *Reader { return &Reader{store: s, content: content} }

// Next returns the next chunk, or io.EOF, or ErrLost.
func (r *Reader) Next(ctx context.Context) (chunk []byte, err error) {
	if r.part == len(r.content.Parts) {
		return nil, io.EOF
	}
	part := r.content.Parts[r.part]
	err = broker.Retry(ctx, func(ctx context.Context) error {
		msg, err := r.store.contents.GetLastMsgForSubject(ctx, r.content.subject(part, r.chunk))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return broker.Final(ErrLost)
		}
		if err == nil {
			chunk = msg.Data
		}
		return err
	})
	if errors.Is(err, ErrLost) {
		r.store.noteIfLost(ctx, r.content)
	}
	if err != nil {
		return nil, err
	}
	r.chunk++
	if r.chunk == part.Chunks {
		r.part, r.chunk = r.part+1, 0
	}
	return chunk, nil
}

// Bytes returns the rest of the content as an io.Reader, which works until ctx ends.
func (r *Reader) Bytes(ctx context.Context) io.Reader {
	return &byteReader{next: func() ([]byte, error) { return r.Next(ctx) }}
}

type byteReader struct {
	next   func() ([]byte, error)
	unread []byte
}

func (r *byteReader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		r.unread, err = r.next()
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, err
}

func (s *Store) purge(ctx context.Context, content Content) error {
	return broker.Retry(ctx, func(ctx context.Context) error {
		return s.contents.Purge(ctx, jetstream.WithPurgeSubject(contentSubject+content.Name+".>"))
	})
}

// LostChunks returns how often this process has found a part of a file gone that should have been there.
func (s *Store) LostChunks() uint64 { return s.lostChunks.Load() }

// noteIfLost takes a content of which a chunk was not found. That is no loss if its file was deleted while it was being read.
func (s *Store) noteIfLost(ctx context.Context, content Content) {
	index, err := s.Current(ctx)
	if err != nil {
		return
	}
	inputs := index.inputs()
	for _, file := range index.filesWhere(func(f *File) bool { return f.Content.Name == content.Name && (f.State == Ready || inputs[f.ID]) }) {
		s.log.Error("the store has lost a part of a file", "file", file.ID, "key", file.Key)
		s.lostChunks.Add(1)
	}
}
