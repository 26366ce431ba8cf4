// Package demo sends one spike straight at a simulated provider, and the same spike through Sluice.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sluice/sluice/cmd/sluice/internal/bench"
	"github.com/sluice/sluice/node"
)

const (
	// maxFlood is within the bucket of a keyless API's user, and within the demo's budget.
	maxFlood = 5000
	// There is one customer for so many of the flood's calls, up to maxCustomers.
	callsForEachCustomer = 10
	maxCustomers         = 40
	promptBytes          = 1024
)

// Options are what the demo is given.
type Options struct {
	// An empty address is the usual one, or a free port if that is taken.
	Listen, AdminListen, NATSListen string
	AdminToken                      string
	AllowAnonymous                  bool

	Flood int  // the spam bot's calls
	Exit  bool // return after the show, and not when the context ends

	Out, Errors io.Writer
}

// Run gives the show. Ending ctx is the usual way to stop it, and no error.
func Run(ctx context.Context, o Options) error {
	if o.Flood < 1 || o.Flood > maxFlood {
		return fmt.Errorf("--calls is %d: give 1 to %d, or use sluice bench for more", o.Flood, maxFlood)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dataDir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return fmt.Errorf("make a temporary store: %w", err)
	}
	defer os.RemoveAll(dataDir)
	provider, err := startProvider()
	if err != nil {
		return err
	}
	defer provider.stop()
	sluice, err := startSluice(ctx, o, provider.url, dataDir)
	if err != nil {
		return err
	}
	defer sluice.Stop()

	s := show{screen: screen{o.Out, stop}, flood: o.Flood, customers: min(maxCustomers, o.Flood/callsForEachCustomer+1)}
	if err := s.play(ctx, sluice, provider); ctx.Err() == nil && (err != nil || o.Exit) {
		return err
	}
	if ctx.Err() == nil {
		s.invite(sluice)
	}
	return sluice.Wait(ctx)
}

type show struct {
	screen

	flood, customers int
}

// outcome is what came of one spike.
type outcome struct {
	bot, customers bench.Report
	throttled      int64 // the provider's own count of its 429s
}

func (s show) play(ctx context.Context, sluice *node.Node, behind *provider) error {
	s.introduce(sluice)
	alone, err := startProvider() // one for each spike, so that both meet a rested provider
	if err != nil {
		return err
	}
	defer alone.stop()

	s.say("\n1. Straight at the provider\n")
	direct, err := s.spike(ctx, alone.url, alone)
	if err != nil {
		return err
	}
	s.say("\n2. The same spike through Sluice\n")
	if err := awaitFirstAnswer(ctx, reachable(sluice.APIURL)); err != nil {
		return err
	}
	queued, err := s.spike(ctx, reachable(sluice.APIURL), behind)
	if err != nil {
		return err
	}
	s.compare(direct, queued)
	return nil
}

// awaitFirstAnswer keeps the time that a new Sluice takes to start dispatching out of the figures.
func awaitFirstAnswer(ctx context.Context, url string) error {
	run, err := bench.Start(ctx, bench.Plan{URL: url, Connections: 1, Calls: 1, Timeout: time.Minute})
	if err != nil {
		return err
	}
	if report := run.Wait(); report.Succeeded == 0 {
		return fmt.Errorf("the first call through Sluice failed: %+v", report.Outcomes)
	}
	return nil
}

// spike sends a second of the bot's and the customers' calls, and draws the waiting ones until all have ended.
func (s show) spike(ctx context.Context, url string, p *provider) (outcome, error) {
	began := time.Now()
	send := func(calls, users int, name string) (*bench.Run, error) {
		return bench.Start(ctx, bench.Plan{
			URL: url, Rate: float64(calls), Calls: calls, Users: users, UserPrefix: name, PromptBytes: promptBytes,
		})
	}
	bot, err := send(s.flood, 1, "spam-bot")
	if err != nil {
		return outcome{}, err
	}
	customers, err := send(s.customers, s.customers, "customer")
	if err != nil {
		return outcome{}, err
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for _, run := range []*bench.Run{bot, customers} {
		for running := true; running; {
			select {
			case <-ticker.C:
				s.drawQueue(time.Since(began), bot.Progress(), customers.Progress())
			case <-run.Done():
				running = false
			}
		}
	}
	if ctx.Err() != nil {
		return outcome{}, ctx.Err()
	}
	s.drawQueue(time.Since(began), bot.Progress(), customers.Progress())
	return outcome{bot.Wait(), customers.Wait(), p.Stats().Throttled}, nil
}
