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

	"github.com/sluice/sluice/ingress/internal/batchrun"
	"github.com/sluice/sluice/ingress/internal/bucket"
	"github.com/sluice/sluice/ingress/internal/capacity"
	"github.com/sluice/sluice/ingress/internal/replies"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/memory"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/internal/usage"
)

// shutdownGrace is how long a stopping ingress gives its last errors and cancellations to get out.
const shutdownGrace = 2 * time.Second

var errShutdown = errors.New("ingress is shutting down")

// Config is what an Ingress needs from its process.
type Config struct {
	ID       string
	Listener net.Listener // for the HTTP transport, with TLS already on it
	Conn     *broker.Conn
	Jobs     *store.Jobs
	Batches  *batch.Store
	Spend    *spend.Writer
	Issued   *issued.Records
	Requests *requestlog.Log
	Tracer   *tracing.Tracer
	Control  *control.Control
	Metrics  *metrics.Metrics
	Log      *slog.Logger
}

// Ingress is the ingress role of one process.
type Ingress struct {
	cfg  Config
	http *httpServer
	nats *natsService

	buckets  *bucket.Buckets
	capacity *capacity.Tracker
	monitor  *queueMonitor
	router   *replies.Router
	finishes finishWatches
	rechecks recheckPace
	traffic  traffic
	models   modelCache
	usage    *usage.Reader
	runners  *batchrun.Runners
	// Requests and stored answers have separate limits, so that a flood of one cannot hold up the other.
	requestMemory, answerMemory *bodyMemory
	batchMemory                 *bodyMemory
	// storeErrors keeps an outage from logging once for each caller.
	storeErrors rate.Sometimes
	// storeFailed is set by a failure of the store, until CheckStore has written to it.
	storeFailed atomic.Bool

	// serving is the parent of every caller's context. It ends when a drain runs out of time.
	serving     context.Context
	stopServing context.CancelCauseFunc
	// alive ends a little later, once the jobs of the callers who were cut off have been cancelled.
	alive    context.Context
	endAlive context.CancelCauseFunc

	accepting     context.Context // ends when a drain begins
	beginDrain    context.CancelFunc
	subs          bus.Subscriptions
	loops         sync.WaitGroup
	cancellations taskGroup

	unknownTiers rate.Sometimes
}

// Start returns an Ingress that serves HTTP and NATS.
func Start(ctx context.Context, cfg Config) (*Ingress, error) {
	in, err := open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	in.nats, err = in.startNATS()
	if err != nil {
		in.close()
		return nil, err
	}
	in.http = in.startHTTP()
	return in, nil
}

// open returns an Ingress that can admit jobs and receive their replies, and has no transport yet.
func open(ctx context.Context, cfg Config) (*Ingress, error) {
	buckets, err := bucket.Open(ctx, cfg.Conn)
	if err != nil {
		return nil, err
	}
	in := &Ingress{
		unknownTiers: rate.Sometimes{Interval: time.Minute},
		cfg:          cfg, buckets: buckets, capacity: &capacity.Tracker{}, router: replies.NewRouter(memory.Replies.Bytes()),
		finishes:      finishWatches{byName: map[string][]*finishWatch{}},
		requestMemory: newBodyMemory(memory.Requests.Bytes()), answerMemory: newBodyMemory(memory.StoredAnswers.Bytes()),
		batchMemory: newBodyMemory(memory.Batches.Bytes()),
		usage:       usage.NewReader(cfg.Spend),
		storeErrors: rate.Sometimes{Interval: 5 * time.Second},
	}
	in.monitor = &queueMonitor{conn: cfg.Conn, jobs: cfg.Jobs, batches: cfg.Batches, control: cfg.Control, capacity: in.capacity}
	in.runners = batchrun.New(batchrun.Config{ID: cfg.ID, Clock: &cfg.Conn.Clock, Batches: cfg.Batches, Jobs: cfg.Jobs, Queue: batchQueue{in}, Log: cfg.Log})
	in.alive, in.endAlive = context.WithCancelCause(context.Background())
	in.serving, in.stopServing = context.WithCancelCause(in.alive)
	in.accepting, in.beginDrain = context.WithCancel(in.alive)

	in.subs.Add(cfg.Conn.Bus.SubscribeReplies(cfg.ID, in.router.Deliver))
	in.subs.Add(cfg.Conn.Bus.SubscribeFinishes(func(job string, finish bus.Finish) {
		in.finishes.notify(job, finish)
		in.runners.Finished(job)
	}))
	in.subs.Add(bus.ProcessStatuses.Subscribe(cfg.Conn.Bus, in.runners.Heard))
	in.subs.Add(bus.QueueCounts.Subscribe(cfg.Conn.Bus, in.monitor.setCounts))
	if err := in.subs.Err; err != nil {
		in.close()
		return nil, err
	}
	in.monitor.refreshWithin(ctx, firstRefreshTimeout)
	in.loops.Go(func() { in.buckets.Run(in.alive) })
	in.loops.Go(func() { in.monitor.run(in.alive) })
	in.loops.Go(func() { in.runners.Run(in.accepting) })
	return in, nil
}

// Drain takes no more calls, and waits for those that it has until ctx ends. Callers still waiting then get a 503.
func (in *Ingress) Drain(ctx context.Context) {
	in.beginDrain()
	stop := context.AfterFunc(ctx, func() { in.stopServing(errShutdown) })
	defer stop()
	var transports sync.WaitGroup
	transports.Go(func() { in.http.close(ctx) })
	transports.Go(in.nats.close)
	transports.Wait()
	in.close()
}

// close undoes open.
func (in *Ingress) close() {
	in.cancellations.wait(shutdownGrace)
	in.endAlive(errShutdown)
	in.loops.Wait()
	in.subs.Close()
}

// Traffic returns the requests counted since it was last called.
func (in *Ingress) Traffic() status.Traffic { return in.traffic.take() }
