// Package ingress is where callers come in. It knows who is calling, takes a
// token from their bucket, stores the job, and relays what arrives on the job's
// reply subject. HTTP and NATS are two thin doors to the same operations.
//
// It needs neither a dispatcher nor a worker to accept a job.
package ingress

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/ingress/internal/bucket"
	"github.com/sluice/sluice/ingress/internal/mailbox"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

var errShutdown = errors.New("ingress is shutting down")

// Config is what an Ingress works with.
type Config struct {
	ID       string
	Listener net.Listener // for the HTTP door, with TLS already on it
	Conn     *broker.Conn
	Jobs     *store.Jobs
	Control  *control.Control
	Metrics  *metrics.Metrics
	Log      *slog.Logger
}

// Ingress is the ingress role of one process.
type Ingress struct {
	cfg     Config
	buckets *bucket.Buckets
	room    *room
	office  *mailbox.Office
	traffic traffic
	// They are apart so that neither can wait on the other.
	requestMemory, answerMemory memory
	listed                      listedModels
	subs                        bus.Subscriptions
	http                        *httpDoors
	nats                        *natsDoors
	// storeErrors keeps an outage from logging once for each caller.
	storeErrors rate.Sometimes

	// callers ends when the drain runs out of time, and life a little later, when the last cancellations have been tried.
	callers, life       context.Context
	endCallers, endLife context.CancelCauseFunc
	draining            atomic.Bool
	loops               sync.WaitGroup
	cancellations       background
}

// Start opens both doors.
func Start(ctx context.Context, cfg Config) (_ *Ingress, err error) {
	in := &Ingress{cfg: cfg, office: mailbox.NewOffice(), room: newRoom(cfg.Conn, cfg.Jobs)}
	in.storeErrors.Interval = 5 * time.Second
	if in.buckets, err = bucket.Open(ctx, cfg.Conn); err != nil {
		return nil, err
	}
	in.life, in.endLife = context.WithCancelCause(context.Background())
	in.callers, in.endCallers = context.WithCancelCause(in.life)
	in.subs.Add(cfg.Conn.Bus.SubscribeReplies(cfg.ID, in.office.Deliver))
	in.subs.Add(bus.QueueCounts.Subscribe(cfg.Conn.Bus, in.room.hear))
	in.room.refresh(ctx)
	if in.nats, err = in.openNATS(); err != nil {
		in.subs.Close()
		return nil, err
	}
	in.loops.Go(func() { in.buckets.Run(in.life) })
	in.loops.Go(func() { in.room.run(in.life) })
	in.http = in.openHTTP()
	return in, nil
}

// Drain takes no more calls, and waits for those that it has until ctx ends. Callers still waiting then get a 503.
func (in *Ingress) Drain(ctx context.Context) {
	in.draining.Store(true)
	defer context.AfterFunc(ctx, func() { in.endCallers(errShutdown) })()
	var doors sync.WaitGroup
	doors.Go(func() { in.http.close(ctx) })
	doors.Go(in.nats.close)
	doors.Wait()
	in.cancellations.wait(lastWords)
	in.endLife(errShutdown)
	in.loops.Wait()
	in.subs.Close()
}

// Traffic returns what has been offered since the last call.
func (in *Ingress) Traffic() status.Traffic { return in.traffic.take() }
