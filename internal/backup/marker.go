package backup

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/tick"
)

const (
	markerStream = "SLUICE_RESTORE"
	watchEvery   = 500 * time.Millisecond
	waitEvery    = 200 * time.Millisecond

	// Each of these has a subscriber for as long as a process is restoring, or has the store open.
	askRestoring = bus.Question[struct{}, struct{}](bus.Prefix + "ask.restoring")
	askUsing     = bus.Question[struct{}, struct{}](bus.Prefix + "ask.using")
)

// ErrRestoring tells a process to close the store and open it again.
var ErrRestoring = errors.New("a restore is replacing the store")

// A marker tells every process of the latest restore. It is the metadata of an empty stream, so it outlasts a crash.
type marker struct {
	id    string
	stage stage
}

type stage string

const (
	stopping stage = "stopping" // the store is as it was, and processes are to close it
	writing  stage = "writing"  // the store is not whole
	ended    stage = "ended"
)

// readMarker returns the zero marker if there was never a restore.
func readMarker(ctx context.Context, conn *broker.Conn) (marker, error) {
	info, err := streamInfo(ctx, conn, markerStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return marker{}, nil
	}
	if err != nil {
		return marker{}, err
	}
	return marker{info.Config.Metadata["id"], stage(info.Config.Metadata["stage"])}, nil
}

func (m marker) store(ctx context.Context, conn *broker.Conn, replicas int) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := conn.JS.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: markerStream, Subjects: []string{bus.Prefix + "restore"}, Replicas: replicas,
			Metadata: map[string]string{"id": m.id, "stage": string(m.stage)},
		})
		return err
	})
}

func answer(question bus.Question[struct{}, struct{}], conn *broker.Conn) (bus.Subscription, error) {
	return question.Serve(conn.Bus, func(struct{}) (struct{}, bool) { return struct{}{}, true })
}

// anyoneAnswers is false only on the server's word that nobody listens. A process that is frozen still counts.
func anyoneAnswers(ctx context.Context, question bus.Question[struct{}, struct{}], conn *broker.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := question.Ask(ctx, conn.Bus, struct{}{})
	return !errors.Is(err, nats.ErrNoResponders)
}

// A Use is a process's having the store open. No restore writes until its connection is closed.
type Use struct {
	conn   *broker.Conn
	marker marker
}

// BeginUse comes before a process opens the store. It waits out a restore that is running, which it tells onWait,
// and refuses what is left of one that died.
func BeginUse(ctx context.Context, conn *broker.Conn, onWait func()) (*Use, error) {
	for waited := false; ; waited = true {
		// Subscribed first: either a restore sees this process, or this process sees its marker.
		using, err := answer(askUsing, conn)
		if err != nil {
			return nil, err
		}
		m, err := readMarker(ctx, conn)
		if err != nil {
			return nil, err
		}
		if m.stage != writing && (m.stage != stopping || !anyoneAnswers(ctx, askRestoring, conn)) {
			return &Use{conn, m}, nil
		}
		_ = using.Unsubscribe() // fails only once the connection is closed
		if !waited {
			onWait()
		}
		for running := true; running; {
			running = broker.Sleep(ctx, waitEvery) && anyoneAnswers(ctx, askRestoring, conn)
		}
		latest, err := readMarker(ctx, conn)
		if err != nil {
			return nil, err
		}
		if latest.stage == writing && !anyoneAnswers(ctx, askRestoring, conn) {
			return nil, errors.New("a restore did not finish, so the store is not whole: run `sluice restore FILE` again, with this process's settings")
		}
	}
}

// Watch returns ErrRestoring once a restore has begun, even one that ended while this process was cut off.
func (u *Use) Watch(ctx context.Context) error {
	for tick.Wait(ctx, watchEvery) {
		if m, err := readMarker(ctx, u.conn); err == nil && m.id != "" && m != u.marker {
			return ErrRestoring
		}
	}
	return nil
}
