package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
)

const (
	// stopTimeout is how long running processes get to drain and close the store.
	stopTimeout = 2 * time.Minute
	// silence is how long no process may be heard. Each reports twice a second.
	silence = 1200 * time.Millisecond
)

// ErrNotEmpty refuses a restore that would delete something.
var ErrNotEmpty = errors.New("the store already has jobs, spend, keys or pauses, and a restore would delete them: " +
	"restore into an empty store, or take a backup of this one and add --replace")

// checkTarget finds most reasons to refuse before any process is disturbed.
func (f *File) checkTarget(ctx context.Context, conn *broker.Conn, replace bool) error {
	if err := checkServer(conn, f.largestMessage); err != nil {
		return err
	}
	if anyoneAnswers(ctx, askRestoring, conn) {
		return errors.New("another restore is running")
	}
	m, err := readMarker(ctx, conn)
	if err != nil || replace || m.stage == writing { // what a restore left half done is nobody's data
		return err
	}
	return checkEmpty(ctx, conn)
}

func checkEmpty(ctx context.Context, conn *broker.Conn) error {
	names, err := listStreams(ctx, conn)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !broker.IsPrimaryStream(name) {
			continue
		}
		info, err := streamInfo(ctx, conn, name)
		if err != nil {
			return err
		}
		if info.State.Msgs > 0 {
			return ErrNotEmpty
		}
	}
	return nil
}

// Restore makes the store what the file holds. Unless replace is set, the store must be empty.
//
// Processes that have the store open close it first, and open it again afterwards. If Restore is killed,
// the store is either as it was, or marked so that no process opens it until a restore has finished.
func (f *File) Restore(ctx context.Context, conn *broker.Conn, replace bool) error {
	if err := f.checkTarget(ctx, conn, replace); err != nil {
		return err
	}
	restoring, err := answer(askRestoring, conn)
	if err != nil {
		return err
	}
	defer restoring.Unsubscribe() //nolint:errcheck // it fails only once the connection is closed
	r := restore{conn: conn, id: rand.Text(), replicas: f.chooseReplicas(ctx, conn)}
	if err := r.claim(ctx, replace); err != nil {
		return err
	}
	if err := r.write(ctx, f); err != nil {
		return fmt.Errorf("%w; the store is not whole, and Sluice will not start on it until `sluice restore` has been run again", err)
	}
	return nil
}

// chooseReplicas keeps, on a cluster, as many copies as the settings, the backup or the store that it replaces have.
func (f *File) chooseReplicas(ctx context.Context, conn *broker.Conn) int {
	replicas := conn.Replicas
	if conn.NATS.ConnectedClusterName() == "" {
		return replicas
	}
	if info, err := streamInfo(ctx, conn, jobStream); err == nil {
		return max(replicas, info.Config.Replicas)
	}
	for _, s := range f.manifest.Streams {
		replicas = max(replicas, s.Config.Replicas)
	}
	return replicas
}

type restore struct {
	conn     *broker.Conn
	id       string
	replicas int
}

func (r restore) mark(ctx context.Context, stage stage) error {
	return marker{r.id, stage}.store(ctx, r.conn, r.replicas)
}

// claim has every process close the store. If it fails, they open it again as it was.
func (r restore) claim(ctx context.Context, replace bool) error {
	earlier, err := readMarker(ctx, r.conn)
	if err != nil {
		return err
	}
	stage := stopping
	if earlier.stage == writing {
		stage, replace = writing, true
	}
	if err := r.mark(ctx, stage); err != nil {
		return err
	}
	if err := r.awaitStopped(ctx); err != nil {
		return err
	}
	latest, err := readMarker(ctx, r.conn)
	switch {
	case err != nil:
		return err
	case latest.id != r.id:
		return errors.New("another restore is running")
	case replace:
		return nil
	}
	return checkEmpty(ctx, r.conn) // again, since a job may have come in while they stopped
}

// awaitStopped also listens for processes of the first release, which know nothing of restores.
func (r restore) awaitStopped(ctx context.Context) error {
	var heard atomic.Pointer[status.Process]
	statuses, err := bus.ProcessStatuses.Subscribe(r.conn.Bus, func(p status.Process) { heard.Store(&p) })
	if err != nil {
		return err
	}
	defer statuses.Unsubscribe() //nolint:errcheck // as above
	for deadline := time.Now().Add(stopTimeout); broker.Sleep(ctx, silence); {
		process, using := heard.Swap(nil), anyoneAnswers(ctx, askUsing, r.conn)
		if !using && (process == nil || process.Gone) {
			return nil
		}
		if time.Now().After(deadline) {
			name := "a process"
			if process != nil {
				name = fmt.Sprintf("process %d on %s", process.PID, process.Host)
			}
			return fmt.Errorf("%s still has the store open, and nothing was changed: stop it, and restore again", name)
		}
	}
	return ctx.Err()
}

func (r restore) write(ctx context.Context, f *File) error {
	if err := r.mark(ctx, writing); err != nil {
		return err
	}
	names, err := listStreams(ctx, r.conn)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := r.deleteStream(ctx, name); err != nil {
			return fmt.Errorf("delete %s: %w", name, err)
		}
	}
	for _, s := range f.manifest.Streams {
		if err := r.writeStream(ctx, f, s); err != nil {
			return fmt.Errorf("restore %s: %w", s.Config.Name, err)
		}
	}
	for _, s := range f.manifest.Streams {
		if err := r.awaitReplicas(ctx, s.Config.Name); err != nil {
			return fmt.Errorf("replicate %s: %w", s.Config.Name, err)
		}
	}
	return r.mark(ctx, ended)
}

func (r restore) deleteStream(ctx context.Context, name string) error {
	return retry(ctx, func(ctx context.Context) error {
		if err := r.conn.JS.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

// writeStream tries a few times, since an election ends an upload and leaves its stream half made.
func (r restore) writeStream(ctx context.Context, f *File, s *stream) error {
	const maxTries, pause = 5, 2 * time.Second
	for try := 1; ; try++ {
		err := upload(ctx, r.conn, f, s, r.replicas)
		if err == nil || try == maxTries || !broker.Sleep(ctx, pause) {
			return err
		}
		if err := r.deleteStream(ctx, s.Config.Name); err != nil {
			return err
		}
	}
}

// awaitReplicas waits until most nodes have a stream. An upload reaches only its leader, which the others then copy.
func (r restore) awaitReplicas(ctx context.Context, name string) error {
	for {
		info, err := streamInfo(ctx, r.conn, name)
		if err != nil || r.replicas == 1 {
			return err
		}
		current := slices.DeleteFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Lag > 0 })
		if len(current) >= r.replicas/2 {
			return nil
		}
		if !broker.Sleep(ctx, waitEvery) {
			return ctx.Err()
		}
	}
}
