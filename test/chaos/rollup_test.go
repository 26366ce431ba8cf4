package chaos

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/test/proc"
)

// A queued record that was replaced without a tombstone comes back once its result
// has expired and the server has crashed, and the job is then paid for again.
func TestFinishedJobsStayFinishedOnEveryReplica(t *testing.T) {
	t.Parallel()
	const finished, queued = 300, 3
	cluster, ctx, quiet := proc.StartCluster(t), t.Context(), slog.New(slog.DiscardHandler)
	conn, err := broker.Connect(broker.ConnConfig{URL: cluster.URL(), Replicas: 3}, quiet)
	must(t, err)
	defer conn.Close()
	conn.JS = briefResults{conn.JS}
	jobs, err := store.Open(ctx, conn, metrics.New(), quiet)
	must(t, err)

	records := make([]*store.Record, queued+finished)
	for i := range records {
		records[i] = &store.Record{Job: work.Job{ID: store.NewID(), Endpoint: api.Chat, Model: "m"}}
		_, err := jobs.Put(ctx, records[i], []byte(proc.Chat("m", "hello")))
		must(t, err)
	}
	for _, job := range records[queued:] { // the queued ones keep the oldest block on disk
		_, err := jobs.Finish(ctx, job, store.Result{JobStatus: work.Succeeded}, nil, 0)
		must(t, err)
	}
	stored := func() int {
		size, err := jobs.Size(ctx)
		must(t, err)
		return size.Records
	}
	proc.Await(t, "the results to expire", func() bool { return stored() == queued })

	for _, node := range cluster {
		node.Kill()
	}
	for _, node := range cluster {
		node.Restart()
	}
	for _, node := range cluster {
		proc.Await(t, node.Name+" to lead", func() bool {
			if cluster.Leader(t, "SLUICE_JOBS") == node {
				return true
			}
			_, _ = conn.NATS.Request("$JS.API.STREAM.LEADER.STEPDOWN.SLUICE_JOBS", []byte(`{"placement":{"preferred":"`+node.Name+`"}}`), time.Second)
			return false
		})
		// A replica that was behind may still have results to expire. A queued record never does.
		proc.Await(t, "only the queued jobs to be on "+node.Name, func() bool { return stored() == queued })
	}
}

// briefResults shortens the lifetime of results, which the store keeps for five minutes at least.
type briefResults struct{ jetstream.JetStream }

func (js briefResults) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if msg.Header.Get("Sluice-Finished") != "" {
		opts = append(opts, jetstream.WithMsgTTL(time.Second))
	}
	return js.JetStream.PublishMsg(ctx, msg, opts...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
