package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Run is a plan under way.
type Run struct {
	plan    Plan
	request request
	pool    *pool
	tally   *tally
	began   time.Time
	sent    atomic.Int64
	done    chan struct{}
	report  Report
}

// Start checks a plan and begins to send it. Ending ctx hangs up on the open calls and ends the run.
func Start(ctx context.Context, plan Plan) (*Run, error) {
	plan = plan.withDefaults()
	if err := plan.check(); err != nil {
		return nil, err
	}
	endpoint, err := plan.endpoint()
	if err != nil {
		return nil, err
	}
	r := &Run{plan: plan, request: newRequest(plan, endpoint), pool: newPool(endpoint), tally: newTally(plan.Key), done: make(chan struct{})}
	r.began = time.Now()
	go func() {
		defer close(r.done)
		defer r.pool.close()
		if plan.Connections > 0 {
			r.sendBackToBack(ctx)
		} else {
			r.sendOnSchedule(ctx)
		}
		r.report = r.tally.report(time.Since(r.began))
	}()
	return r, nil
}

// Done is closed when the last call has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the report once the last call has ended.
func (r *Run) Wait() Report {
	<-r.done
	return r.report
}

// Progress is a run's calls so far.
type Progress struct{ Open, Succeeded, Failed int }

// Progress may be called at any time.
func (r *Run) Progress() Progress {
	succeeded, failed := r.tally.counts()
	return Progress{Open: int(r.sent.Load()) - succeeded - failed, Succeeded: succeeded, Failed: failed}
}

// sendOnSchedule is an open loop: calls leave when due, however slow the answers are. Each is timed from when it
// was due, so that a stall counts against every call that it delayed (which avoids coordinated omission).
func (r *Run) sendOnSchedule(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	open := make(chan struct{}, r.plan.MaxOpen)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for number := range r.plan.total() {
		due := r.began.Add(r.plan.due(number))
		if wait := time.Until(due); wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		r.sent.Add(1)
		select {
		case open <- struct{}{}:
			calls.Go(func() {
				r.tally.lag.Record(time.Since(due))
				r.call(ctx, number, due)
				<-open
			})
		default:
			r.tally.add(result{code: NotSent, message: "--max-open calls were already waiting"}, due)
		}
	}
}

// sendBackToBack is a closed loop: each connection sends its next call when its last has ended.
func (r *Run) sendBackToBack(ctx context.Context) {
	var (
		callers sync.WaitGroup
		taken   atomic.Int64
	)
	total := r.plan.total()
	for range r.plan.Connections {
		callers.Go(func() {
			for ctx.Err() == nil {
				number, now := int(taken.Add(1))-1, time.Now()
				if number >= total || r.plan.Duration > 0 && now.Sub(r.began) >= r.plan.Duration {
					return
				}
				r.sent.Add(1)
				r.call(ctx, number, now)
			}
		})
	}
	callers.Wait()
}
