package batch

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker/brokertest"
)

var night = Owner{Key: "night"}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t *testing.T) *Store {
	s := must(Open(t.Context(), brokertest.Connect(t, brokertest.Start(t)), slog.New(slog.DiscardHandler)))
	var following sync.WaitGroup
	following.Go(func() { _ = s.Follow(t.Context()) })
	t.Cleanup(following.Wait)
	return s
}

func write(ctx context.Context, s *Store, to Content, text string) Content {
	w := s.Append(to)
	check(w.Write(ctx, []byte(text)))
	return must(w.Flush(ctx))
}

func read(ctx context.Context, s *Store, content Content) (string, error) {
	text, err := io.ReadAll(s.Read(content).Bytes(ctx))
	return string(text), err
}

func put(ctx context.Context, s *Store, state FileState, lifetime time.Duration) File {
	now := time.Now()
	file := File{Owner: night, ID: NewFileID(now), State: state, Expires: now.Add(lifetime), Content: write(ctx, s, NewContent(), "text")}
	check(s.PutFile(ctx, file))
	return file
}

func TestAReplacedWriterCannotTouchItsSuccessorsOutput(t *testing.T) {
	s, ctx := open(t), t.Context()
	long := strings.Repeat("x", ChunkBytes+1)
	recorded := write(ctx, s, NewContent(), long)
	successors := write(ctx, s, recorded, "kept")
	write(ctx, s, recorded, "late")
	if got := must(read(ctx, s, successors)); got != long+"kept" {
		t.Errorf("the content ends in %q", strings.TrimLeft(got, "x"))
	}
}

func TestAnExpiredFileGoesOnceNoBatchNeedsIt(t *testing.T) {
	s, ctx := open(t), t.Context()
	unused, input, lasting := put(ctx, s, Ready, time.Hour), put(ctx, s, Ready, time.Hour), put(ctx, s, Ready, Keep)
	b := must(s.Create(ctx, Batch{Owner: night, ID: NewID(night, ""), Input: input}))
	wantAfterSweep := func(files int64, gone File) {
		t.Helper()
		must(s.Current(ctx))
		check(s.Sweep(ctx, time.Now().Add(2*time.Hour), func(Owner) bool { return false }))
		if got, want := must(s.Current(ctx)).BytesByKey()[night.Key], files*lasting.room(); got != want {
			t.Errorf("the key's files take %d bytes, want %d", got, want)
		}
		if _, err := read(ctx, s, gone.Content); !errors.Is(err, ErrLost) || s.LostChunks() > 0 {
			t.Errorf("reading a removed file: %v, with %d losses noted", err, s.LostChunks())
		}
	}
	wantAfterSweep(2, unused)
	must(s.Update(ctx, night, b.ID, func(b *Batch) error {
		b.Reach(Completed, time.Now())
		return nil
	}))
	wantAfterSweep(1, input)
}

func TestASweepByAnOldIndexSparesAnUploadThatHasFinished(t *testing.T) {
	s, ctx := open(t), t.Context()
	stale := put(ctx, s, Uploading, -time.Minute)
	finished := stale
	finished.State, finished.Expires = Ready, time.Now().Add(Keep)
	check(s.PutFile(ctx, finished))
	check(s.deleteIf(ctx, &stale, func(f *File) bool { return time.Now().After(f.Expires) }))
	if _, err := s.File(ctx, night, stale.ID); err != nil {
		t.Error(err)
	}
}

func TestAChunkThatIsGoneIsNotedAsALoss(t *testing.T) {
	s, ctx := open(t), t.Context()
	file := put(ctx, s, Ready, Keep)
	check(s.purge(ctx, file.Content))
	if _, err := read(ctx, s, file.Content); !errors.Is(err, ErrLost) || s.LostChunks() != 1 {
		t.Errorf("got %v, with %d losses noted", err, s.LostChunks())
	}
}
