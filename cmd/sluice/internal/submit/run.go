// Package submit runs a file of requests as async jobs over Sluice's HTTP API,
// and shows jobs to people.
//
// Two things keep a run from paying twice. A request that the output already
// answers is not sent. Any other is sent under an idempotency key made from its
// content, so it joins the job of an earlier run if there is one.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/batchfile"
	"github.com/sluice/sluice/pkg/client"
)

// The bounds of Options.Parallel.
const (
	DefaultParallel = 256
	MaxParallel     = 4096
)

const (
	// At most maxSending requests, and about sendingBytes of them, are in memory
	// on their way to the gateway.
	maxSending   = 16
	sendingBytes = 16 << 20
)

// Options say what to run. Only Input is required.
type Options struct {
	Input       string
	Output      string // default NAME.results.jsonl beside the input
	Endpoint    string // for lines that name none; default chat
	Run         string // a different name makes every line a new request
	Parallel    int    // jobs in the gateway at once
	RetryFailed bool
	Background  bool
	Deadline    time.Time // zero for none; it implies Background
	Progress    io.Writer // gets a bar if it is a terminal and otherwise lines, and the reasons for failures and waits
}

// Summary describes the output of a finished run.
type Summary struct {
	Output    string  `json:"output"`
	Requests  int     `json:"requests"`
	Succeeded int     `json:"succeeded"`
	Failed    int     `json:"failed"`
	Kept      int     `json:"kept"`      // results that earlier runs had written
	SetAside  int     `json:"set_aside"` // results of requests that are no longer in the input
	CostUSD   float64 `json:"cost_usd"`  // of all the results in the output

	// The results that are not Kept are either of these.
	Replayed   int     `json:"replayed"` // of jobs that an earlier run had made, which cost nothing more
	New        int     `json:"new"`
	NewCostUSD float64 `json:"new_cost_usd"` // what this run has added to the bill
}

type run struct {
	Options

	gateway     *Gateway
	output      *output
	progress    *progress
	sent        sentJobs
	brake       *brake
	sending     *semaphore.Weighted // bytes of requests on their way to the gateway
	everReached atomic.Bool         // whether the gateway has answered at all
}

// Run gets a result for every request of the input. A request that fails is
// counted in the summary, and is not an error. After an error, run it again to go on.
func Run(ctx context.Context, gateway *Gateway, options Options) (Summary, error) {
	if err := options.complete(); err != nil {
		return Summary{}, err
	}
	items, err := checkInput(ctx, options)
	if err != nil {
		return Summary{}, err
	}
	output, err := openOutput(options.Output)
	if err != nil {
		return Summary{}, err
	}
	defer output.close()
	defer gateway.http.CloseIdleConnections()

	r := &run{Options: options, gateway: gateway, output: output, brake: newBrake(), sending: semaphore.NewWeighted(sendingBytes)}
	summary := Summary{Output: options.Output, Requests: len(items)}
	for _, it := range items {
		if r.nextTry(it) == 0 {
			summary.Kept++
		}
	}
	due := len(items) - summary.Kept
	r.progress = newProgress(options, due, time.Now())
	err = r.sendAll(ctx, items, due)
	r.progress.close()
	if ctx.Err() != nil {
		return Summary{}, errors.New("interrupted: jobs already sent go on running; run the same command again to collect them and send the rest")
	}
	if err != nil {
		return Summary{}, err
	}
	for _, it := range items {
		e, _ := output.find(it.id)
		summary.CostUSD += e.costUSD
		if e.failed {
			summary.Failed++
		}
	}
	summary.Replayed, summary.New, summary.NewCostUSD = r.progress.replayed, due-r.progress.replayed, r.progress.costUSD
	summary.Succeeded = summary.Requests - summary.Failed
	summary.SetAside, err = output.finish(items)
	return summary, err
}

// complete fills in the defaults, and checks the options.
func (o *Options) complete() error {
	o.Output = cmp.Or(o.Output, strings.TrimSuffix(o.Input, filepath.Ext(o.Input))+".results.jsonl")
	o.Parallel = cmp.Or(o.Parallel, DefaultParallel)
	o.Background = o.Background || !o.Deadline.IsZero()
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	if o.Parallel < 1 || o.Parallel > MaxParallel {
		return fmt.Errorf("--parallel must be from 1 to %d", MaxParallel)
	}
	input, err := os.Stat(o.Input)
	if err != nil {
		return err
	}
	if !input.Mode().IsRegular() {
		return fmt.Errorf("%s must be a regular file, since it is read twice: once to check it and once to send it", o.Input)
	}
	if output, err := os.Stat(o.Output); err == nil && os.SameFile(input, output) {
		return errors.New("--out is the input itself: choose another file")
	}
	endpoint, err := batchfile.ParseEndpoint(cmp.Or(o.Endpoint, string(api.Chat)))
	if err != nil {
		return fmt.Errorf("--endpoint %w", err)
	}
	o.Endpoint = string(endpoint)
	return nil
}

// nextTry returns which try of a request is due, or 0 if the output has its result.
func (r *run) nextTry(it item) int {
	e, found := r.output.find(it.id)
	if found && (!e.failed || !r.RetryFailed) {
		return 0
	}
	return e.try + 1
}

func (r *run) sendAll(ctx context.Context, items []item, due int) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Parallel + 1)      // one more for feed
	watcher.Go(func() { r.watch(ctx) }) // which ends with the group
	group.Go(func() error { return r.feed(ctx, group, items, due) })
	return group.Wait()
}

// feed reads the input again and starts a goroutine for each request that is due.
func (r *run) feed(ctx context.Context, group *errgroup.Group, items []item, due int) error {
	batch := fmt.Sprintf("submit-%.6x", digestOf(items[0].id[:], items[len(items)-1].id[:])) // the same when a run is resumed
	changed := fmt.Errorf("%s changed while it was being sent: run the same command again", r.Input)
	file, err := os.Open(r.Input)
	if err != nil {
		return err
	}
	defer file.Close()
	for l, err := range batchfile.Lines(file) {
		if err != nil {
			return err
		}
		if len(items) == 0 {
			return changed
		}
		it := items[0]
		items = items[1:]
		try := r.nextTry(it)
		if try == 0 {
			continue
		}
		parsed, fault := batchfile.Parse(l.Text, api.Endpoint(r.Endpoint))
		req := requestOf(parsed)
		if fault != nil || req.content() != it.content {
			return changed
		}
		if err := r.sending.Acquire(ctx, req.sendingCost()); err != nil {
			return err
		}
		due--
		header := r.headerOf(it, try, batch, due)
		group.Go(func() error { return r.runRequest(ctx, it, &req, try, header) })
	}
	if len(items) > 0 {
		return changed
	}
	return nil
}

// sendingCost is what a request takes of sendingBytes. Its floor makes the one semaphore keep to maxSending too.
func (r request) sendingCost() int64 {
	return int64(min(max(len(r.body), sendingBytes/maxSending), sendingBytes))
}

// headerOf returns the headers of one try of a request, after which so many of its batch remain to be sent.
func (r *run) headerOf(it item, try int, batch string, remaining int) http.Header {
	header := nats.Header{}
	client.WithIdempotencyKey(fmt.Sprintf("batch-%x-%d", it.id, try))(header)
	client.WithBatch(batch, remaining)(header)
	if r.Background {
		client.WithBackground()(header)
	}
	if !r.Deadline.IsZero() {
		client.WithDeadline(r.Deadline)(header)
	}
	return http.Header(header)
}

// runRequest submits one request, waits for its job to finish, and adds the result to the output.
func (r *run) runRequest(ctx context.Context, it item, req *request, try int, header http.Header) error {
	gateway := r.gateway.asOwnerOf(*req)
	job, replayed, err := r.send(ctx, gateway, *req, header)
	r.sending.Release(req.sendingCost())
	req.body = nil // the wait may be long
	if err == nil {
		defer r.sent.add(it.line, sentJob{job.ID, gateway})()
	}
	// A repeated submission may report a finished job without its result, so ask at least once.
	for asked := false; err == nil && job.Result == nil && (!asked || !job.Done()); asked = true {
		id := job.ID
		job, err = r.retry(ctx, func() (*client.Job, error) { return gateway.Await(ctx, id, pollWait) })
	}

	var result *record
	if refusal, refused := errors.AsType[*refusedError](err); refused {
		result = recordOfRefusal(refusal)
	} else if err != nil {
		return err
	} else {
		result = recordOfJob(job)
	}
	result.CustomID, result.Sluice.Try = req.customID, try
	if err := r.output.add(it, result); err != nil {
		return err
	}
	r.progress.done(it.line, result, replayed)
	return nil
}

// send submits a request until it has a job, or is refused for good.
func (r *run) send(ctx context.Context, gateway *Gateway, req request, header http.Header) (job *client.Job, replayed bool, err error) {
	turn := turn{brake: r.brake}
	defer turn.end()
	defer r.progress.sent()
	var mayHaveMade bool
	job, err = r.retry(ctx, func() (job *client.Job, err error) {
		if err := turn.await(ctx); err != nil {
			return nil, err
		}
		job, replayed, err = gateway.submit(ctx, req, header)
		r.brake.note(err)
		// If the answer to an earlier call was lost, the job that is replayed may be this run's own.
		replayed, mayHaveMade = replayed && !mayHaveMade, mayHaveMade || outcomeUnknown(err)
		return job, err
	})
	return job, replayed, err
}
